//! Accepts connections, and hands their requests to a router.

use std::{convert::Infallible, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_util::either::Either;

use crate::tls::ServerTls;

/// Serves plain HTTP with no limits, until the future is dropped.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    Server::default().serve(listener, router).await
}

#[derive(Clone, Default)]
pub struct Server {
    pub tls: Option<ServerTls>,
    pub limits: Option<Limits>,
}

/// What clients can hold of a server that is open to strangers, before any of their requests has been authenticated.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Further clients wait in the listener's backlog.
    pub connections: usize,
    /// For a TLS handshake or a request's head, and so also for an idle connection.
    pub head_timeout: Duration,
    /// The size of a connection's buffer, which a request's head must fit in. hyper needs at least 8 KiB.
    pub buffer_bytes: usize,
}

impl Server {
    /// Serves until the future is dropped, which also ends the open connections.
    pub async fn serve(self, mut listener: TcpListener, router: Router) -> Infallible {
        let max_connections = self.limits.map_or(usize::MAX, |limits| limits.connections);
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                // axum's listener waits out errors, such as a shortage of file descriptors.
                (socket, peer) = Listener::accept(&mut listener), if connections.len() < max_connections => {
                    let connection = self.clone().serve_connection(socket, router.clone());
                    connections.spawn(async move {
                        if let Err(error) = connection.await {
                            tracing::debug!(%peer, %error, "connection ended");
                        }
                    });
                }
            }
        }
    }

    async fn serve_connection(self, socket: TcpStream, router: Router) -> anyhow::Result<()> {
        socket.set_nodelay(true)?;
        let mut http = http1::Builder::new();
        let mut handshake_timeout = Duration::MAX;
        if let Some(limits) = self.limits {
            http.timer(TokioTimer::new()).header_read_timeout(limits.head_timeout).max_buf_size(limits.buffer_bytes);
            handshake_timeout = limits.head_timeout;
        }
        let stream = match self.tls {
            Some(tls) => Either::Left(timeout(handshake_timeout, tls.acceptor.accept(socket)).await??),
            None => Either::Right(socket),
        };
        http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await?;
        Ok(())
    }
}
