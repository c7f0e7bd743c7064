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
use spoor_kafka::Security;
use spoor_settings::Output;

use crate::destination::{Cause, Destination, Failure, Message, TIMEOUT};

const DEFAULT_PORT: u16 = 9092;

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
        let security = Security {
            tls: endpoint.scheme == "tls",
            ca: output.ca.as_ref(),
            identity: output.identity.as_ref(),
            sasl: output.sasl.as_ref(),
        };
        let mut config = security.client_config(|secret| egress.secret(secret))?;
        config
            .set("acks", "all")
            .set("linger.ms", "0")
            .set("message.timeout.ms", (TIMEOUT / 2).as_millis().to_string());
        Ok(Self { egress: egress.clone(), config, endpoint, topic })
    }
}

impl Destination for Kafka {
    /// Alerts are rare, so no producer is kept between them: an idle one would go on connecting to whatever brokers
    /// the cluster names, unchecked.
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let host = &self.endpoint.host;
        let port = self.endpoint.port.unwrap_or(DEFAULT_PORT);
        self.egress.resolve(host, port)?;
        let broker = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let (receipt, outcome) = channel();
        let producer: BaseProducer<Receipt> =
            self.config.set("bootstrap.servers", broker).create_with_context(Receipt(receipt))?;
        for broker in producer.client().fetch_metadata(Some(&self.topic), TIMEOUT / 3)?.brokers() {
            self.egress.resolve(broker.host(), u16::try_from(broker.port())?)?;
        }
        let mut headers = OwnedHeaders::new()
            .insert(Header { key: "message-id", value: Some(&message.id) })
            .insert(Header { key: "tenant", value: Some(&message.tenant) });
        if let Some(namespace) = &message.namespace {
            headers = headers.insert(Header { key: "namespace", value: Some(namespace) });
        }
        let record = BaseRecord::to(&self.topic).key(&message.key).payload(&message.body).headers(headers);
        // Not `flush`, which polls for a tenth of a second however soon the answer comes. The message has a timeout.
        let wait = || loop {
            producer.poll(Duration::from_millis(5));
            if let Ok(outcome) = outcome.try_recv() {
                return outcome;
            }
        };
        producer.send(record).map_err(|(error, _)| error).and_then(|()| wait()).map_err(|error| {
            let is_too_large = error.rdkafka_error_code() == Some(RDKafkaErrorCode::MessageSizeTooLarge);
            Failure::new(if is_too_large { Cause::Message } else { Cause::Unknown }, error)
        })
    }
}
