#![allow(clippy::unwrap_used)]

use std::{io::Read, net::TcpListener, time::Duration};

use serde_json::{Value, json};
use spoor_alerts::Alert;
use spoor_delivery::{Destination, Failure, Message, render};
use spoor_http::testing::{MockServer, egress_with_secret};
use spoor_settings::{Format, Framing, Output, OutputKind};

fn alert(summary: &str) -> Alert {
    let alert = json!({
        "id": "abc", "revision": 2, "time": "2026-01-02T03:04:05Z", "hosts": ["10.0.0.5"], "score": 0.9,
        "severity": "high", "stages": ["lateral-movement"], "techniques": ["T1021.002"], "summary": summary,
        "evidence": [], "actions": [summary], "tenant": "acme", "merged": [], "assets": [], "users": [],
        "actors": [summary], "signals": [],
    });
    serde_json::from_value(alert).unwrap()
}

fn send(output: Output) -> Result<(), Failure> {
    let directory = tempfile::tempdir().unwrap();
    let (egress, token) = egress_with_secret(directory.path(), "s3cret");
    let output = Output { token: Some(token), ..output };
    <dyn Destination>::open(&output, &egress).unwrap().send(&Message::of(&alert("text"), &output))
}

fn to(kind: OutputKind, url: &str) -> Output {
    Output { kind, url: url.to_owned(), ..Output::default() }
}

#[test]
fn outside_text_makes_no_field_and_no_line() {
    let alert = alert("a|b\\ src=1\n\tsev=0\u{0}");
    assert!(render(&alert, Format::Cef).contains(r" msg=a|b\\ src\=1\n sev\=0  cs1Label="));
    assert!(render(&alert, Format::Leef).contains("\tmsg=a|b\\\\ src=1\\n\\tsev=0 \t"));
    for format in [Format::Json, Format::Cef, Format::Leef, Format::Ocsf] {
        let line = render(&alert, format);
        assert!(!line.contains(['\n', '\0']) && line.contains("acme"), "{line}");
    }
}

#[test]
fn long_text_is_cut_between_escapes() {
    for format in [Format::Cef, Format::Leef] {
        let line = render(&alert(&"\\".repeat(20_000)), format);
        assert!(line.len() < 8000);
        assert!(line.split(|character| character != '\\').all(|run| run.len() % 2 == 0));
    }
}

#[test]
fn splunk_gets_an_event_in_its_envelope() {
    let server = MockServer::start(&[(200, "", r#"{"text":"Success","code":0}"#)]);
    send(Output { index: Some("soc".into()), ..to(OutputKind::Splunk, &server.url) }).unwrap();
    let request = server.requests().remove(0);
    assert!(
        request.starts_with("POST /services/collector/event ") && request.contains("authorization: Splunk s3cret\r")
    );
    let body: Value = serde_json::from_str(request.lines().last().unwrap()).unwrap();
    assert_eq!([&body["index"], &body["event"]["id"], &body["fields"]["message_id"]], ["soc", "abc", "abc-2"]);
}

#[test]
fn splunk_errors_tell_a_bad_event_from_a_bad_destination() {
    for (status, headers, body, says, this_message_only, wait) in [
        (403, "", r#"{"text":"Invalid token","code":4}"#, "Invalid token", false, None),
        (400, "", r#"{"text":"Incorrect index","code":7}"#, "Incorrect index", false, None),
        (400, "", r#"{"text":"Invalid data format","code":6}"#, "code 6", true, None),
        (503, "Retry-After: 7", r#"{"text":"Server is busy","code":9}"#, "busy", false, Some(7)),
        (200, "", "<html>Sign in</html>", "not as an HTTP Event Collector", false, None),
    ] {
        let failure = send(to(OutputKind::Splunk, &MockServer::start(&[(status, headers, body)]).url)).unwrap_err();
        assert!(failure.reason.contains(says), "{failure:?}");
        assert_eq!(
            (failure.this_message_only, failure.retry_after),
            (this_message_only, wait.map(Duration::from_secs))
        );
    }
}

#[test]
fn a_redirected_webhook_is_not_delivered() {
    let server = MockServer::start(&[(302, "Location: /sign-in", ""), (200, "", "")]);
    assert!(send(to(OutputKind::Webhook, &server.url)).unwrap_err().reason.contains("302"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn syslog_counts_as_delivered_only_when_the_server_has_read_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        // Closing with unread data resets the connection, as a server that crashes does.
        listener.accept().unwrap().0.peek(&mut [0]).unwrap();
        let mut frame = String::new();
        listener.accept().unwrap().0.read_to_string(&mut frame).unwrap();
        frame
    });
    let output = Output { framing: Some(Framing::OctetCounting), ..to(OutputKind::Syslog, &url) };
    assert!(send(output.clone()).is_err());
    send(output).unwrap();
    let frame = server.join().unwrap();
    let (length, line) = frame.split_once(' ').unwrap();
    assert_eq!(length.parse(), Ok(line.len()));
    assert!(line.starts_with("<131>1 2026-01-02T03:04:05Z acme spoor - campaign - CEF:0|Spoor|"), "{line}");
}

#[cfg(feature = "kafka")]
#[test]
fn kafka_gets_the_alert_under_its_campaign() {
    use rdkafka::{
        ClientConfig, Message as _, Offset, TopicPartitionList,
        consumer::{BaseConsumer, Consumer},
        mocking::MockCluster,
    };
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("alerts", 1, 1).unwrap();
    send(to(OutputKind::Kafka, &format!("tcp://{}/alerts", cluster.bootstrap_servers()))).unwrap();

    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.bootstrap_servers()).set("group.id", "test");
    let (consumer, mut start): (BaseConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
    start.add_partition_offset("alerts", 0, Offset::Beginning).unwrap();
    consumer.assign(&start).unwrap();
    let record = consumer.poll(Duration::from_secs(60)).unwrap().unwrap();
    assert_eq!(record.key(), Some(&b"abc"[..]));
    assert_eq!(serde_json::from_slice::<Alert>(record.payload().unwrap()).unwrap(), alert("text"));
}
