//! A scripted HTTP server on a loopback port of its own.
#![allow(clippy::unwrap_used, reason = "only tests use it")]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::Path,
    sync::mpsc::{Receiver, channel},
    thread,
};

use crate::{Egress, EgressPolicy};

pub struct MockServer {
    pub url: String,
    requests: Receiver<String>,
}

impl MockServer {
    /// Gives each reply (status, header lines, body) once, in order.
    pub fn start(replies: &[(u16, &str, &str)]) -> Self {
        let reply = |(status, headers, body): &(u16, &str, &str)| {
            let headers: String = headers.lines().map(|line| format!("{line}\r\n")).collect();
            format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        let replies: Vec<String> = replies.iter().map(reply).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (heard, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
        thread::spawn(move || {
            for reply in replies {
                let (mut stream, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
                while stream.read_line(&mut request).unwrap() > 2 {}
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                _ = heard.send(request);
                stream.get_mut().write_all(reply.as_bytes()).unwrap();
            }
        });
        Self { url, requests }
    }

    /// The requests since the last call, each as it was sent.
    pub fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

/// May reach mock servers. Its one Secret, which is returned too, holds `value`.
pub fn egress_with_secret(directory: &Path, value: &str) -> (Egress, spoor_settings::SecretRef) {
    std::fs::create_dir_all(directory.join("test")).unwrap();
    std::fs::write(directory.join("test/token"), format!("{value}\n")).unwrap();
    let policy = EgressPolicy { allow: vec!["127.0.0.1".into()], ..EgressPolicy::default() };
    let secret = spoor_settings::SecretRef { secret_name: "test".into(), key: "token".into() };
    (Egress { policy, secrets: directory.to_owned() }, secret)
}
