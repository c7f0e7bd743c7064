//! From a tenant's settings to librdkafka's. Only these properties can be set: others load code or run commands.

use anyhow::Context as _;
use rdkafka::ClientConfig;
use spoor_process::Settings;
use spoor_settings::{KafkaInput, SaslMechanism};

pub fn client_config(input: &KafkaInput, secrets: &Settings) -> anyhow::Result<ClientConfig> {
    let protocol = match (input.plaintext, input.sasl.is_some()) {
        (false, false) => "ssl",
        (false, true) => "sasl_ssl",
        (true, false) => "plaintext",
        (true, true) => "sasl_plaintext",
    };
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", input.brokers.join(","))
        .set("security.protocol", protocol)
        .set("client.id", "spoor")
        .set("group.id", &input.group)
        .set("auto.offset.reset", if input.from_beginning { "earliest" } else { "latest" })
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        // A replica that dies hands its partitions over this soon.
        .set("session.timeout.ms", "10000")
        .set("heartbeat.interval.ms", "1000")
        .set("queued.max.messages.kbytes", "16384")
        .set("fetch.queue.backoff.ms", "10");
    let identity = input.identity.as_ref();
    for (property, secret) in [
        ("ssl.ca.location", input.ca.as_ref()),
        ("ssl.certificate.location", identity.map(|identity| &identity.certificate)),
        ("ssl.key.location", identity.map(|identity| &identity.key)),
    ] {
        if let Some(secret) = secret {
            config.set(property, secrets.secret_path(secret).to_string_lossy());
        }
    }
    if let Some(sasl) = &input.sasl {
        let path = secrets.secret_path(&sasl.password);
        let password = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mechanism = match sasl.mechanism {
            SaslMechanism::Plain => "PLAIN",
            SaslMechanism::ScramSha256 => "SCRAM-SHA-256",
            SaslMechanism::ScramSha512 => "SCRAM-SHA-512",
        };
        config
            .set("sasl.mechanism", mechanism)
            .set("sasl.username", &sasl.username)
            .set("sasl.password", spoor_text::unmarked(&password).trim_end_matches(['\r', '\n']));
    }
    Ok(config)
}
