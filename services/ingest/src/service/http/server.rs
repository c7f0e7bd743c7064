//! Accepts connections, with or without TLS, within limits on their number and patience.

use std::{convert::Infallible, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use crate::{endpoint, live};

const MAX_CONNECTIONS: usize = 900;
/// For a handshake or a request's head, and so also for an idle connection.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listening = live::bind(address, socket2::Type::STREAM).and_then(|socket| {
        socket.listen(1024)?;
        TcpListener::from_std(socket.into())
    });
    listening.with_context(|| format!("cannot listen on {address} for HTTP"))
}

pub fn acceptor(certificate: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read the certificate in {}", certificate.display()))?;
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| format!("cannot read the key in {}", key.display()))?;
    let config = ServerConfig::builder_with_provider(endpoint::crypto()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_no_client_auth().with_single_cert(chain, key).context("cannot use the TLS certificate")?)
        .into())
}

/// Connections end when this future is dropped.
pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((socket, peer)) => {
                    let conversation = converse(socket, tls.clone(), routes.clone());
                    connections.spawn(async move { conversation.await.inspect_err(|error| tracing::debug!(%peer, %error, "connection ended")) });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

async fn converse(socket: TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let stream = match tls {
        Some(tls) => Either::Left(timeout(PATIENCE, tls.accept(socket)).await??),
        None => Either::Right(socket),
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    Ok(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?)
}
