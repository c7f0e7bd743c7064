//! From a tenant's settings to those of a librdkafka consumer.

use std::path::PathBuf;

use anyhow::Context as _;
use rdkafka::ClientConfig;
use spoor_kafka::Security;
use spoor_process::Settings;
use spoor_settings::{KafkaInput, SecretRef};

/// The files that [`client_config`] reads.
pub fn secret_files(input: &KafkaInput, secrets: &Settings) -> Vec<PathBuf> {
    let identity = input.identity.iter().flat_map(|identity| [&identity.certificate, &identity.key]);
    let password = input.sasl.iter().map(|sasl| &sasl.password);
    input.ca.iter().chain(identity).chain(password).map(|secret| secrets.secret_path(secret)).collect()
}

pub fn client_config(input: &KafkaInput, secrets: &Settings) -> anyhow::Result<ClientConfig> {
    let read_secret = |secret: &SecretRef| {
        let path = secrets.secret_path(secret);
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        anyhow::Ok(spoor_text::unmarked(&text).trim_end_matches(['\r', '\n']).to_owned())
    };
    let security = Security {
        tls: !input.plaintext,
        ca: input.ca.as_ref(),
        identity: input.identity.as_ref(),
        sasl: input.sasl.as_ref(),
    };
    let mut config = security.client_config(read_secret)?;
    config
        .set("bootstrap.servers", input.brokers.join(","))
        .set("group.id", &input.group)
        .set("auto.offset.reset", if input.from_beginning { "earliest" } else { "latest" })
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        // A replica that dies hands its partitions over this soon.
        .set("session.timeout.ms", "10000")
        .set("heartbeat.interval.ms", "1000")
        .set("queued.max.messages.kbytes", "16384")
        .set("fetch.queue.backoff.ms", "10");
    Ok(config)
}
