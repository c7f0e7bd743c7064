use std::io::Write;

use spoor_bus::testing::NatsServer;
use spoor_formats::segment;
use spoor_ingest::live::now;
use spoor_records::{Flow, Observation};

use crate::harness::{Ingest, Stream, TOKEN, json_lines, numbered, secrets};

fn post(ingest: &Ingest, path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
    let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let mut request = agent.post(format!("http://{}{path}", ingest.http()));
    if !headers.iter().any(|(name, _)| *name == "authorization") {
        request = request.header("authorization", format!("Bearer {TOKEN}"));
    }
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let mut response = tokio::task::block_in_place(|| request.send(body)).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn shipped_logs_are_stored_once_and_only_with_a_token() {
    let (nats, secrets) = (NatsServer::start(), secrets());
    let ingest = Ingest::start_http(&nats, secrets.path(), false, true).await;
    let first = json_lines(&numbered(0..2));
    for refused in ["", "Bearer ", "Bearer 0123456789abcdef", TOKEN] {
        assert_eq!(post(&ingest, "/v1/logs", &[("authorization", refused)], b"").0, 401);
    }
    assert_eq!(post(&ingest, "/v1/logs", &[], &first).0, 200);
    assert_eq!(post(&ingest, "/v1/logs", &[("authorization", "bearer the-next-token-in-rotation")], &first).0, 200);

    // As Vector sends the lines of a file: a list of events, each with a line as its message, under gzip.
    let line = String::from_utf8(json_lines(&numbered(2..3))).unwrap();
    let ssl = r#"{"ts":1704067200,"id.orig_h":"10.0.0.1","id.resp_h":"192.0.2.1","server_name":"Example.org"}"#;
    let events = [&line, ssl, "no flow"]
        .map(|message| serde_json::json!({"message": message, "timestamp": "2024-01-01T00:00:00Z"}));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&serde_json::to_vec(&events).unwrap()).unwrap();
    let (status, answer) = post(&ingest, "/v1/logs", &[("spoor-site", "3")], &gzip.finish().unwrap());
    assert!(status == 200 && answer.contains(r#""bad":1"#) && answer.contains(r#""flows":1"#), "{answer}");

    let mut stream = Stream::open(&nats).await;
    assert_eq!(stream.next().await, Observation::Flows(numbered(0..2).into()));
    assert!(matches!(stream.next().await, Observation::Names(names) if names[0].name == "example.org"));
    assert_eq!(stream.next().await, Observation::Flows(vec![Flow { site: 3, ..numbered(2..3)[0] }].into()));
    assert_eq!(ingest.report().flows, 3);

    let (status, answer) = post(&ingest, "/v1/logs", &[], b"hello\n");
    assert!(status == 400 && answer.contains("unrecognised format"), "{answer}");
    let row = "1704067200,6,10.0.0.1,10.0.0.2\n";
    let many = zstd::encode_all(format!("start,proto,src_ip,dst_ip\n{}", row.repeat(300_000)).as_bytes(), 1).unwrap();
    assert_eq!(post(&ingest, "/v1/logs", &[], &many), (413, "a request may hold at most 250000 records".into()));
    ingest.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn wrong_clocks_of_shippers_and_forwarders_do_not_move_the_tenant() {
    let (nats, secrets) = (NatsServer::start(), secrets());
    let ingest = Ingest::start_http(&nats, secrets.path(), false, false).await;
    let before = now();
    let ahead = Flow { start: before.plus_seconds(6 * 3600), ..numbered(0..1)[0] };
    assert_eq!(post(&ingest, "/v1/logs", &[], &json_lines(&[ahead])).0, 200);

    let old = numbered(0..1);
    let clock = old[0].end().plus_seconds(600).to_string();
    let headers = [("spoor-forwarder", "a"), ("spoor-batch", "1"), ("spoor-again", "false"), ("spoor-clock", &clock)];
    assert_eq!(post(&ingest, "/v1/segments", &headers, &segment::frame(&old.iter().collect()).unwrap()).0, 200);

    let flows = Stream::open(&nats).await.flows(2).await;
    assert!((before..=now()).contains(&flows[0].end()));
    assert!((before..=now()).contains(&flows[1].end().plus_seconds(600)));
    ingest.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server; run by make test-services"]
async fn a_segment_sent_again_after_the_stream_has_forgotten_its_id_counts_once() {
    let (nats, secrets) = (NatsServer::start(), secrets());
    let clock = now().to_string();
    let send = |ingest: &Ingest, number: u64| {
        let batch = number.to_string();
        let headers =
            [("spoor-forwarder", "a"), ("spoor-batch", &batch), ("spoor-again", "true"), ("spoor-clock", &clock)];
        let body = segment::frame(&numbered(number..number + 1).iter().collect()).unwrap();
        assert_eq!(post(ingest, "/v1/segments", &headers, &body), (200, "stored".into()));
    };
    let ingest = Ingest::start_http(&nats, secrets.path(), false, true).await;
    send(&ingest, 0);
    ingest.stop().await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    jetstream.delete_stream(spoor_bus::layout::FLOWS).await.unwrap();

    let ingest = Ingest::start_http(&nats, secrets.path(), false, true).await;
    send(&ingest, 0);
    send(&ingest, 1);
    assert_eq!(Stream::open(&nats).await.flows(1).await, numbered(1..2));
    ingest.stop().await;
}
