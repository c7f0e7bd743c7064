//! Accepts connections, and hands their requests to a router.

use std::{convert::Infallible, time::Duration};

use axum::{Router, http::Request};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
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

use crate::{
    listener::{ConnectionId, FairListener},
    tls::ServerTls,
};

/// Serves plain HTTP with the default limits, until the future is dropped.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    Server::default().serve(listener, router).await
}

#[derive(Clone, Default)]
pub struct Server {
    pub tls: Option<ServerTls>,
    pub limits: Limits,
}

/// What clients can hold of a server, before any of their requests has been authenticated.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Past this, a new connection takes the place of one that has shown no token.
    pub connections: usize,
    /// For a TLS handshake or a request's head, and so also for an idle connection.
    pub head_timeout: Duration,
    /// The size of a connection's buffer, which a request's head must fit in. hyper needs at least 8 KiB.
    pub buffer_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 256, head_timeout: Duration::from_secs(20), buffer_bytes: 64 << 10 }
    }
}

impl Server {
    /// Serves until the future is dropped, which also ends the open connections.
    pub async fn serve(self, listener: TcpListener, router: Router) -> Infallible {
        let mut listener = FairListener::new(listener, self.limits.connections);
        let mut connections = JoinSet::new();
        loop {
            let (socket, peer, slot) = listener.accept().await;
            while connections.try_join_next().is_some() {}
            let connection = self.clone().serve_connection(socket, slot.id(), router.clone());
            connections.spawn(async move {
                if let Some(Err(error)) = slot.until_evicted(connection).await {
                    tracing::debug!(%peer, %error, "connection ended");
                }
            });
        }
    }

    async fn serve_connection(self, socket: TcpStream, id: ConnectionId, router: Router) -> anyhow::Result<()> {
        socket.set_nodelay(true)?;
        let Limits { head_timeout, buffer_bytes, .. } = self.limits;
        let stream = match self.tls {
            Some(tls) => Either::Left(timeout(head_timeout, tls.acceptor.accept(socket)).await??),
            None => Either::Right(socket),
        };
        let router = TowerToHyperService::new(router);
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(id.clone());
            router.call(request)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(head_timeout).max_buf_size(buffer_bytes);
        http.serve_connection(TokioIo::new(stream), service).await?;
        Ok(())
    }
}
