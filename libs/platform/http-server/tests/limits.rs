//! The server on a loopback port of its own.
#![cfg(test)]

use std::{net::SocketAddr, time::Duration};

use axum::{Router, routing::get};
use spoor_http_server::{Limits, Server};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const LIMITS: Limits = Limits { connections: 1, head_timeout: Duration::from_secs(1), buffer_bytes: 8 << 10 };

async fn start(limits: Option<Limits>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let router = Router::new().route("/", get(async || "hello"));
    tokio::spawn(Server { tls: None, limits }.serve(listener, router));
    address
}

/// The status line of the answer to a request with a header of this size.
async fn status_line(address: SocketAddr, header_bytes: usize) -> String {
    let mut socket = TcpStream::connect(address).await.unwrap();
    let request = format!("GET / HTTP/1.1\r\nhost: spoor\r\npadding: {}\r\n\r\n", "x".repeat(header_bytes));
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut line = [0; "HTTP/1.1 200".len()];
    socket.read_exact(&mut line).await.unwrap();
    String::from_utf8(line.to_vec()).unwrap()
}

#[tokio::test]
async fn a_large_head_is_refused_only_under_limits() {
    assert_eq!(status_line(start(None).await, 40 << 10).await, "HTTP/1.1 200");
    assert_eq!(status_line(start(Some(LIMITS)).await, 40 << 10).await, "HTTP/1.1 431");
}

#[tokio::test]
async fn a_client_over_the_limit_is_served_once_an_idle_one_has_been_closed() {
    let address = start(Some(LIMITS)).await;
    let idle = TcpStream::connect(address).await.unwrap().into_std().unwrap();
    assert_eq!(status_line(address, 1).await, "HTTP/1.1 200");
    // The socket does not block, so this would be an error if it were still open.
    assert_eq!(idle.peek(&mut [0]).unwrap(), 0);
}
