//! The server on a loopback port of its own.
#![cfg(test)]

use std::{net::SocketAddr, time::Duration};

use axum::{Router, extract::Request, routing::get};
use spoor_http_server::{Limits, Server, mark_authenticated};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
};

const ANSWERED: &str = "HTTP/1.1 200 OK";

/// No connection times out while a test runs.
fn room_for(connections: usize) -> Limits {
    Limits { connections, head_timeout: Duration::from_secs(3600), ..Limits::default() }
}

async fn start(limits: Limits) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let router = Router::new()
        .route("/", get(async || ()))
        .route("/token", get(async |request: Request| mark_authenticated(request.extensions())));
    tokio::spawn(Server { tls: None, limits }.serve(listener, router));
    address
}

async fn connect(from: &str, address: SocketAddr) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(SocketAddr::new(from.parse().unwrap(), 0)).unwrap();
    socket.connect(address).await.unwrap()
}

async fn status_line(socket: &mut TcpStream, path: &str) -> String {
    socket.write_all(format!("GET {path} HTTP/1.1\r\nhost: spoor\r\n\r\n").as_bytes()).await.unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap().lines().next().unwrap().to_owned()
}

#[tokio::test]
async fn a_large_head_is_refused() {
    let address = start(Limits { buffer_bytes: 8 << 10, ..Limits::default() }).await;
    let line = status_line(&mut connect("127.0.0.1", address).await, &"/".repeat(40 << 10)).await;
    assert!(line.starts_with("HTTP/1.1 431"), "{line}");
}

#[tokio::test]
async fn an_idle_connection_is_closed_in_the_end() {
    let address = start(Limits { head_timeout: Duration::from_millis(100), ..Limits::default() }).await;
    assert_eq!(connect("127.0.0.1", address).await.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn strangers_make_room_but_evict_neither_a_client_with_a_token_nor_one_at_another_address() {
    let address = start(room_for(5)).await;
    let mut with_token = connect("127.0.0.1", address).await;
    assert_eq!(status_line(&mut with_token, "/token").await, ANSWERED);
    let mut slow = connect("127.0.0.2", address).await;
    let mut idle = Vec::new();
    for _ in 0..12 {
        idle.push(connect("127.0.0.1", address).await);
    }
    assert_eq!(status_line(&mut connect("127.0.0.1", address).await, "/").await, ANSWERED);
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
    assert_eq!(status_line(&mut with_token, "/token").await, ANSWERED);
    assert_eq!(status_line(&mut slow, "/token").await, ANSWERED);
}
