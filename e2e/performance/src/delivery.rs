//! How fast `spoor run` empties a backlog of alerts into each kind of output. The servers only read and acknowledge.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    correlation::CorrelationService,
    output::row,
    tenant::{http, wait_until},
};

const BACKLOG: u32 = 50_000;

fn serve(answer: fn(TcpStream) -> io::Result<()>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || listener.incoming().for_each(|stream| drop(stream.and_then(answer))));
    address
}

fn syslog(mut stream: TcpStream) -> io::Result<()> {
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

/// The answer is Splunk's, and a webhook takes any.
fn web(stream: TcpStream) -> io::Result<()> {
    let (mut requests, mut line, mut length) = (BufReader::new(&stream), String::new(), 0);
    while requests.read_line(&mut line)? > 0 {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        } else if line == "\r\n" {
            io::copy(&mut requests.by_ref().take(length), &mut io::sink())?;
            (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n{\"code\":0}")?;
        }
        line.clear();
    }
    Ok(())
}

fn measure(name: &str, kind: &str, url: String) {
    let token = matches!(kind, "webhook" | "splunk").then(CorrelationService::secret);
    let correlation = CorrelationService::start(
        12,
        BACKLOG,
        &json!({"outputs": [{"name": "siem", "type": kind, "url": url, "token": token}]}),
    );
    let delivered = || {
        let page =
            http().get(format!("http://{}/metrics", correlation.monitor)).call().unwrap().body_mut().read_to_string();
        let series = r#"spoor_correlation_deliveries_total{output="siem",result="delivered"} "#;
        page.unwrap().lines().find_map(|line| line.strip_prefix(series)).map_or(0, |count| count.parse().unwrap())
    };
    wait_until("it delivers", || delivered() > 0);
    let (before, start): (u32, _) = (delivered(), Instant::now());
    thread::sleep(Duration::from_secs(3));
    let after = delivered();
    assert!(after < BACKLOG, "the backlog ran out");
    let rate = f64::from(after - before) / start.elapsed().as_secs_f64();
    row(&[&format!("Delivery to {name}"), &format!("{rate:.0} alerts/s")]);
}

pub fn drain_each() {
    measure("a webhook", "webhook", format!("http://{}", serve(web)));
    measure("Splunk's event collector", "splunk", format!("http://{}", serve(web)));
    measure("syslog over TCP", "syslog", format!("tcp://{}", serve(syslog)));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    measure("syslog over UDP", "syslog", format!("udp://{}", socket.local_addr().unwrap()));
    #[cfg(feature = "kafka")]
    {
        let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
        cluster.create_topic("alerts", 1, 1).unwrap();
        measure("Kafka", "kafka", format!("tcp://{}/alerts", cluster.bootstrap_servers()));
    }
}
