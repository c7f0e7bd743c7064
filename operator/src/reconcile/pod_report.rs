//! Reads a pod's `/status`.
//!
//! This goes through kube's client, which is asynchronous. The blocking one of `spoor-http` would need a thread for
//! each pod that is being asked, and with fewer threads one tenant's silent pods would use up the time of another's.

use std::{net::SocketAddr, time::Duration};

use http_body_util::{BodyExt, Limited};
use kube::{Client, api::GetParams, client::Body, core::Request};
use spoor_process::report::Report;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPORT_BYTES: usize = 8 << 20;

pub async fn fetch(address: SocketAddr) -> anyhow::Result<Report> {
    tokio::time::timeout(TIMEOUT, exchange(address)).await?
}

async fn exchange(address: SocketAddr) -> anyhow::Result<Report> {
    // A new configuration has none of the operator's credentials, which no pod may see.
    let mut config = kube::Config::new(format!("http://{address}").parse()?);
    config.default_retry = false;
    // The port has no TLS, and without a list the client would read the system's authorities each time.
    config.root_cert = Some(Vec::new());
    // The connection ends with the client. An idle one to each of two thousand pods would take more memory than all
    // else in the operator.
    let client = Client::try_from(config)?;

    let request = Request::new("").get("status", &GetParams::default())?;
    let response = client.send(request.map(Body::from)).await?;
    let body = Limited::new(response.into_body(), MAX_REPORT_BYTES).collect().await;
    let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
    Ok(serde_json::from_slice(&body)?)
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    async fn listen() -> (TcpListener, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        (listener, address)
    }

    /// The next connection, and the head of its request.
    async fn accept(listener: &TcpListener) -> (TcpStream, String) {
        let mut reader = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).await.unwrap(), 0);
        }
        (reader.into_inner(), head)
    }

    fn response(body: &str) -> Vec<u8> {
        format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into_bytes()
    }

    /// No pod answers until all have been asked, and the test has one thread.
    #[tokio::test]
    async fn many_pods_are_asked_at_once_without_credentials_and_no_connection_stays_open() {
        const PODS: usize = 128;
        let (listener, address) = listen().await;
        let pods = async {
            let mut connections = Vec::new();
            for _ in 0..PODS {
                let (connection, head) = accept(&listener).await;
                assert_eq!(head, format!("GET /status HTTP/1.1\r\nhost: {address}\r\n\r\n"));
                connections.push(connection);
            }
            for connection in &mut connections {
                connection.write_all(&response(r#"{"busProblem": "cut off"}"#)).await.unwrap();
            }
            for connection in &mut connections {
                assert_eq!(connection.read(&mut [0]).await.unwrap(), 0);
            }
        };
        let requests = async {
            for report in futures::future::join_all((0..PODS).map(|_| fetch(address))).await {
                assert_eq!(report.unwrap().bus_problem.as_deref(), Some("cut off"));
            }
        };
        tokio::join!(requests, pods);
    }

    #[tokio::test]
    async fn a_silent_pod_times_out() {
        let (_listener, address) = listen().await;
        assert!(fetch(address).await.unwrap_err().is::<tokio::time::error::Elapsed>());
    }

    #[tokio::test]
    async fn a_report_that_is_too_long_is_refused() {
        let (listener, address) = listen().await;
        let pod = async {
            let (mut connection, _) = accept(&listener).await;
            // The operator may hang up before the end.
            connection.write_all(&response(&(" ".repeat(MAX_REPORT_BYTES) + "{}"))).await.ok();
        };
        let (report, ()) = tokio::join!(fetch(address), pod);
        assert_eq!(report.unwrap_err().to_string(), "length limit exceeded");
    }
}
