//! A Kafka topic, keyed by campaign, with every in-sync replica's acknowledgement.

use std::{
    sync::mpsc::{Sender, channel},
    time::Duration,
};

use rdkafka::{
    ClientConfig, ClientContext,
    error::{KafkaError, RDKafkaErrorCode},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};
use spoor_http::{Egress, Endpoint, OutboundError};
use spoor_settings::Output;
use spoor_text::name_of;

use super::{Destination, Failure, Message, TIMEOUT};

pub(super) struct Kafka {
    egress: Egress,
    config: ClientConfig,
    endpoint: Endpoint,
    topic: String,
}

struct Receipt(Sender<Result<(), KafkaError>>);

impl ClientContext for Receipt {}

impl ProducerContext for Receipt {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        _ = self.0.send(result.as_ref().map(drop).map_err(|(error, _)| error.clone()));
    }
}

impl Kafka {
    pub fn new(output: &Output, egress: &Egress) -> Result<Self, OutboundError> {
        let endpoint = Endpoint::parse(&output.url, &["tls", "tcp"])?;
        let topic = endpoint.path.trim_matches('/').to_owned();
        if topic.is_empty() {
            return Err(OutboundError::Setting("the URL must end with /TOPIC".into()));
        }
        let sasl = if output.sasl.is_some() { "sasl_" } else { "" };
        let mut config = ClientConfig::new();
        config
            .set("security.protocol", format!("{sasl}{}", if endpoint.scheme == "tls" { "ssl" } else { "plaintext" }))
            .set("client.id", "spoor")
            .set("acks", "all")
            .set("linger.ms", "0")
            .set("message.timeout.ms", (TIMEOUT / 2).as_millis().to_string());
        let (certificate, key) = output.identity.as_ref().map(|own| (&own.certificate, &own.key)).unzip();
        let password = output.sasl.as_ref().map(|sasl| &sasl.password);
        let properties = ["ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem", "sasl.password"];
        for (property, secret) in properties.into_iter().zip([output.ca.as_ref(), certificate, key, password]) {
            if let Some(secret) = secret {
                config.set(property, egress.secret(secret)?);
            }
        }
        if let Some(sasl) = &output.sasl {
            config.set("sasl.mechanism", name_of(sasl.mechanism)).set("sasl.username", &sasl.username);
        }
        Ok(Self { egress: egress.clone(), config, endpoint, topic })
    }
}

impl Destination for Kafka {
    /// Alerts are rare, so no producer is kept between them: an idle one would go on connecting to whatever brokers
    /// the cluster names, unchecked.
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let (host, port) = (&self.endpoint.host, self.endpoint.port.unwrap_or(9092));
        self.egress.resolve(host, port)?;
        let broker = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let (receipt, outcome) = channel();
        let producer: BaseProducer<Receipt> =
            self.config.set("bootstrap.servers", broker).create_with_context(Receipt(receipt))?;
        for broker in producer.client().fetch_metadata(Some(&self.topic), TIMEOUT / 3)?.brokers() {
            self.egress.resolve(broker.host(), u16::try_from(broker.port())?)?;
        }
        let headers = OwnedHeaders::new()
            .insert(Header { key: "message-id", value: Some(&message.id) })
            .insert(Header { key: "tenant", value: Some(&message.tenant) });
        let record = BaseRecord::to(&self.topic).key(&message.key).payload(&message.body).headers(headers);
        // Not `flush`, which polls for a tenth of a second however soon the answer comes. The message has a timeout.
        let wait = || loop {
            producer.poll(Duration::from_millis(5));
            if let Ok(outcome) = outcome.try_recv() {
                return outcome;
            }
        };
        producer.send(record).map_err(|(error, _)| error).and_then(|()| wait()).map_err(|error| Failure {
            this_message_only: error.rdkafka_error_code() == Some(RDKafkaErrorCode::MessageSizeTooLarge),
            ..error.into()
        })
    }
}
