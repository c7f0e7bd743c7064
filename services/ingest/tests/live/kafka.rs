//! Over the wire, against librdkafka's mock cluster.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
    types::{RDKafkaApiKey, RDKafkaRespErr},
};
use serde_json::json;
use spoor_bus::testing::{NatsServer, eventually};
use spoor_formats::datagrams::IpfixEncoder;
use spoor_records::{Count, Flow, Orientation};

use crate::harness::{Ingest, Stream, json_lines, numbered, secret, secrets};

struct Kafka {
    cluster: MockCluster<'static, DefaultProducerContext>,
    producer: BaseProducer,
    partitions: i32,
}

impl Kafka {
    fn start(partitions: i32) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("flows", partitions, 1).unwrap();
        let mut config = ClientConfig::new();
        let producer = config
            .set("bootstrap.servers", cluster.bootstrap_servers())
            .set("compression.type", "zstd")
            .create()
            .unwrap();
        Self { cluster, producer, partitions }
    }

    fn settings(&self) -> String {
        let input = json!({"brokers": [self.cluster.bootstrap_servers()], "topics": ["flows"], "group": "g", "plaintext": true, "fromBeginning": true});
        json!({"trustTimestamps": true, "kafka": [input]}).to_string()
    }

    fn send(&self, payloads: impl IntoIterator<Item = Vec<u8>>) {
        for (payload, index) in payloads.into_iter().zip(0..) {
            let record = BaseRecord::to("flows").key("192.0.2.9").payload(&payload).partition(index % self.partitions);
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        self.producer.flush(Duration::from_secs(60)).unwrap();
    }

    fn send_numbered(&self, numbers: std::ops::Range<u64>) {
        self.send(numbered(numbers).chunks(1).map(json_lines));
    }

    /// The sum of the committed offsets, and whether a batch is noted as under way.
    fn committed(&self) -> (i64, bool) {
        let mut config = ClientConfig::new();
        let observer: BaseConsumer =
            config.set("bootstrap.servers", self.cluster.bootstrap_servers()).set("group.id", "g").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range("flows", 0, self.partitions - 1);
        let committed = observer.committed_offsets(partitions, Duration::from_secs(60)).unwrap();
        let offsets = committed
            .elements()
            .into_iter()
            .map(|entry| if let Offset::Offset(offset) = entry.offset() { offset } else { 0 });
        (offsets.sum(), committed.elements().iter().any(|entry| !entry.metadata().is_empty()))
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn every_format_is_read_and_a_bad_message_is_passed_over() {
    let (nats, kafka) = (NatsServer::start(), Kafka::start(1));
    let flows = numbered(0..4);
    let zeek = br#"{"conn":{"ts":1704067200,"id.orig_h":"10.0.0.1","id.orig_p":40000,"id.resp_h":"192.0.2.1","id.resp_p":53,"proto":"udp","duration":0.0015,"orig_ip_bytes":0,"resp_ip_bytes":80}}"#;
    let goflow_json = br#"{"type":"IPFIX","time_flow_start_ns":1704067201000000000,"time_flow_end_ns":1704067201001500000,"bytes":1,"src_addr":"10.0.0.1","dst_addr":"192.0.2.1","proto":"UDP","src_port":40000,"dst_port":53}"#;
    let mut goflow = Vec::new();
    let start = flows[2].start.0 as u64 * 1000;
    for (tag, value) in [(1, 4), (9, 2), (20, 17), (21, 40_000), (22, 53), (111, start), (112, start + 1_500_000)] {
        prost::encoding::uint64::encode(tag, &value, &mut goflow);
    }
    goflow.extend([6 << 3 | 2, 4, 10, 0, 0, 1, 7 << 3 | 2, 4, 192, 0, 2, 1]);
    let mut encoder = IpfixEncoder::default();
    encoder.push(&flows[3]);
    let delimited = [&[goflow.len() as u8], &goflow[..]].concat();
    kafka.send([zeek.to_vec(), b"{ no".to_vec(), goflow_json.to_vec(), goflow, delimited, encoder.finish().unwrap()]);

    let ingest = Ingest::start(&nats, &kafka.settings()).await;
    let one_way = |flow| Flow { dst_bytes: Count::UNKNOWN, orientation: Orientation::OneWay, ..flow };
    let expected = [flows[0], one_way(flows[1]), one_way(flows[2]), one_way(flows[2]), flows[3]];
    assert_eq!(Stream::open(&nats).await.flows(5).await, expected);
    assert_eq!(ingest.report().detail["kafka"][0]["badMessages"], 1);
    assert_eq!(ingest.health().exporters[0].address, Some([192, 0, 2, 9].into()));
    ingest.stop().await;
    assert_eq!(kafka.committed(), (6, false));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn a_restart_between_storing_and_committing_counts_every_flow_once() {
    let (mut nats, kafka) = (NatsServer::start(), Kafka::start(3));
    let ingest = Ingest::start(&nats, &kafka.settings()).await;
    kafka.send_numbered(0..300);
    eventually("the first flows are committed", async || (kafka.committed() == (300, false)).then_some(())).await;

    nats.kill();
    kafka.send_numbered(300..600);
    eventually("a batch is under way", async || kafka.committed().1.then_some(())).await;
    assert_eq!(kafka.committed().0, 300, "nothing may be committed while NATS is away");

    // The batch will be stored, but the commit after it fails, as if the process had died there.
    kafka.cluster.request_errors(
        RDKafkaApiKey::OffsetCommit,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 8],
    );
    nats.restart();
    eventually("the batch is stored", async || (ingest.report().flows > 300).then_some(())).await;
    ingest.stop().await;
    kafka.cluster.clear_request_errors(RDKafkaApiKey::OffsetCommit);
    assert_eq!(kafka.committed(), (300, true));

    // With more to read, the next process would cut its batches elsewhere.
    kafka.send_numbered(600..900);
    let ingest = Ingest::start(&nats, &kafka.settings()).await;
    eventually("all is committed", async || (kafka.committed() == (900, false)).then_some(())).await;
    kafka.send_numbered(900..901);
    let mut stored = Stream::open(&nats).await.flows(901).await;
    stored.sort_by(Flow::event_order);
    assert_eq!(stored, numbered(0..901));
    ingest.stop().await;
}

/// The mock speaks neither TLS nor SASL, so this shows that the client has both, and says why it cannot connect.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn tls_is_the_default_and_its_failure_is_the_reason_for_the_silence() {
    let (nats, kafka, secrets) = (NatsServer::start(), Kafka::start(1), secrets());
    let input = json!({
        "brokers": [kafka.cluster.bootstrap_servers()], "topics": ["flows"], "group": "g", "ca": secret("certificate"),
        "identity": {"certificate": secret("certificate"), "key": secret("key")},
        "sasl": {"mechanism": "SCRAM-SHA-512", "username": "spoor", "password": secret("token")},
    });
    let ingest = Ingest::start_with(&nats, &json!({"kafka": [input]}).to_string(), secrets.path(), &[]).await;
    let message = ingest.silent_because("KafkaUnavailable").await;
    assert!(message.starts_with("sasl_ssl://"), "{message}");
    ingest.stop().await;
}

/// The mock speaks no TLS, so the reason for the silence shows which authority the client was last given.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn a_changed_secret_is_used_without_a_restart() {
    let (nats, kafka, secrets) = (NatsServer::start(), Kafka::start(1), secrets());
    let brokers = [kafka.cluster.bootstrap_servers()];
    let input = json!({"brokers": brokers, "topics": ["flows"], "group": "g", "ca": secret("certificate")});
    let ingest = Ingest::start_with(&nats, &json!({"kafka": [input]}).to_string(), secrets.path(), &[]).await;
    let reason_has = async |text: &str| {
        eventually(text, async || ingest.report().silence.filter(|silence| silence.message.contains(text))).await;
    };
    reason_has("ssl://").await;

    let path = secrets.path().join("web/certificate");
    let authority = std::fs::read(&path).unwrap();
    std::fs::write(&path, "not a certificate").unwrap();
    reason_has("ssl.ca.pem").await;
    std::fs::write(&path, authority).unwrap();
    reason_has("ssl://").await;
    ingest.stop().await;
}
