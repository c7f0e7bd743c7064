//! How Spoor connects to Kafka brokers, as an input or an output.
//!
//! A tenant's settings are never passed to librdkafka by name, since some of its properties load code or run commands.
#![cfg(feature = "kafka")]

use rdkafka::ClientConfig;
use spoor_settings::{KafkaSasl, SecretRef, TlsIdentity};
use spoor_text::name_of;

/// How a client and the brokers prove who they are.
#[derive(Clone, Copy, Debug)]
pub struct Security<'a> {
    pub tls: bool,
    /// Without it, the system's authorities are trusted.
    pub ca: Option<&'a SecretRef>,
    pub identity: Option<&'a TlsIdentity>,
    pub sasl: Option<&'a KafkaSasl>,
}

impl Security<'_> {
    /// The properties that consumers and producers share. The caller adds the brokers and its own.
    pub fn client_config<E>(self, read_secret: impl Fn(&SecretRef) -> Result<String, E>) -> Result<ClientConfig, E> {
        let protocol = match (self.tls, self.sasl.is_some()) {
            (true, false) => "ssl",
            (true, true) => "sasl_ssl",
            (false, false) => "plaintext",
            (false, true) => "sasl_plaintext",
        };
        let mut config = ClientConfig::new();
        config.set("client.id", "spoor").set("security.protocol", protocol);
        if let Some(ca) = self.ca {
            config.set("ssl.ca.pem", read_secret(ca)?);
        }
        if let Some(identity) = self.identity {
            config.set("ssl.certificate.pem", read_secret(&identity.certificate)?);
            config.set("ssl.key.pem", read_secret(&identity.key)?);
        }
        if let Some(sasl) = self.sasl {
            config.set("sasl.mechanism", name_of(sasl.mechanism));
            config.set("sasl.username", &sasl.username);
            config.set("sasl.password", read_secret(&sasl.password)?);
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use spoor_settings::SaslMechanism;

    use super::*;

    fn secret(key: &str) -> SecretRef {
        SecretRef { secret_name: "kafka".into(), key: key.into() }
    }

    #[test]
    fn each_setting_becomes_its_property() {
        let ca = secret("ca");
        let identity = TlsIdentity { certificate: secret("certificate"), key: secret("key") };
        let sasl =
            KafkaSasl { mechanism: SaslMechanism::ScramSha512, username: "me".into(), password: secret("password") };
        let security = Security { tls: true, ca: Some(&ca), identity: Some(&identity), sasl: Some(&sasl) };
        let config = security.client_config(|secret| Ok::<_, ()>(format!("the {}", secret.key))).unwrap();
        for (property, value) in [
            ("security.protocol", "sasl_ssl"),
            ("ssl.ca.pem", "the ca"),
            ("ssl.certificate.pem", "the certificate"),
            ("ssl.key.pem", "the key"),
            ("sasl.mechanism", "SCRAM-SHA-512"),
            ("sasl.username", "me"),
            ("sasl.password", "the password"),
        ] {
            assert_eq!(config.get(property), Some(value));
        }
    }
}
