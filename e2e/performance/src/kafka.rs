//! From a backlog in librdkafka's mock cluster, which runs in this process, to the graph.

use std::{
    net::IpAddr,
    time::{Duration, Instant},
};

use prost::encoding::{bytes, uint64};
use rdkafka::{
    ClientConfig,
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, Producer},
};
use serde_json::json;
use spoor_records::{Flow, Time};
use spoor_simulator::Export;

use crate::{
    live::{at_work, drain},
    output::row,
    tenant::{load, wait_until},
    traffic::{ending_at, endless},
};

const FLOWS: usize = 5_000_000;
/// The mock keeps 5 MiB of each.
const PARTITIONS: usize = 64;

/// The fields that goflow2 fills in from NetFlow.
fn encode(flow: &Flow, number: u64, message: &mut Vec<u8>) {
    let octets = |address| if let IpAddr::V4(v4) = address { v4.octets().to_vec() } else { Vec::new() };
    let [start, end] = [flow.start, flow.end()].map(|time| time.0.unsigned_abs() * 1000);
    let [source, target] = [flow.src_port, flow.dst_port].map(|port| u64::from(port.unwrap_or(0)));
    let [size, packets] = [flow.src_bytes, flow.src_packets].map(|count| count.get().unwrap_or(0));
    message.clear();
    uint64::encode(1, &4, message);
    for (tag, address) in [(6, flow.src_ip), (7, flow.dst_ip), (11, [192, 0, 2, 1].into()), (12, [10, 0, 0, 1].into())]
    {
        bytes::encode(tag, &octets(address), message);
    }
    let routing = [(4, number / 30), (16, 24), (17, 16), (18, 3), (19, 7), (30, 0x800)];
    let transport = [(20, flow.proto.into()), (21, source), (22, target), (26, flow.tcp_flags.unwrap_or(0).into())];
    for (tag, value) in
        [(9, size), (10, packets), (110, end), (111, start), (112, end)].iter().chain(&routing).chain(&transport)
    {
        uint64::encode(*tag, value, message);
    }
}

pub fn goflow2() {
    let (mut tenant, flows) = at_work(Export::NetFlow);
    tenant.stop("ingest");
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("flows", PARTITIONS as i32, 1).unwrap();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.bootstrap_servers()).set("compression.type", "zstd");
    let producer: BaseProducer = config.create().unwrap();
    let mut message = Vec::new();
    for (number, flow) in endless(&flows).take(FLOWS).enumerate() {
        encode(&ending_at(flow, Time(tenant.sender.event_time.0 + 2 * number as i64)), number as u64, &mut message);
        let partition = (number / 2000 % PARTITIONS) as i32;
        while producer.send(BaseRecord::<(), _>::to("flows").payload(&message).partition(partition)).is_err() {
            producer.flush(Duration::from_secs(60)).unwrap();
        }
    }
    producer.flush(Duration::from_secs(60)).unwrap();

    let brokers = [cluster.bootstrap_servers()];
    let input =
        json!({"brokers": brokers, "topics": ["flows"], "group": "g", "plaintext": true, "fromBeginning": true});
    tenant.launch("ingest", &json!({"trustTimestamps": true, "kafka": [input]}).to_string());
    wait_until("it has joined the group", || {
        tenant.report("ingest").ingest.unwrap().detail["kafka"][0]["partitions"] != 0
    });
    let (before, start) = (tenant.cpu_seconds(), Instant::now());
    let (seen, finished) = drain(&tenant, tenant.sender.sent + FLOWS as u64);
    assert_eq!(seen - tenant.sender.sent, FLOWS as u64);
    let (rate, (shares, _)) =
        (FLOWS as f64 / (finished - start).as_secs_f64(), load(&tenant, &before, finished - start));
    let measured = format!("{:.0},000 flows/s. Of a core: {shares}", rate / 1000.0);
    row(&["Kafka to graph, goflow2 protobuf", "500,000 flows/s", &measured]);
}
