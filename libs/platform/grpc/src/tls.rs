//! Mutual TLS with one tenant's authority. The files are read for each handshake, so rotation needs no restart.

use std::{
    io,
    path::{Path, PathBuf},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::Context as _;
use futures::{Stream, StreamExt};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
    version::TLS13,
};
use spoor_http_server::FairListener;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::either::Either;
use tonic::transport::server::TcpConnectInfo;

/// The name in every inference server's certificate. The authority is the tenant's own, and that tells tenants apart.
pub const SERVER_NAME: &str = "inference";

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CONCURRENT_HANDSHAKES: usize = 256;

/// With neither option, gRPC is in the clear.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TlsOptions {
    /// A PEM file with this service's certificate and its private key, for mutual TLS on gRPC.
    #[arg(long, env = "SPOOR_TLS_IDENTITY", value_name = "FILE", requires = "tls_ca")]
    pub tls_identity: Option<PathBuf>,
    /// A PEM file with the authority that the other end's certificate must come from.
    #[arg(long, env = "SPOOR_TLS_CA", value_name = "FILE", requires = "tls_identity")]
    pub tls_ca: Option<PathBuf>,
}

struct Material {
    roots: Arc<RootCertStore>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl TlsOptions {
    /// Fails if the files are missing or unusable, so that a service can refuse to start.
    pub fn check(&self) -> anyhow::Result<()> {
        self.material().map(drop)
    }

    /// The connections that complete a handshake. The others are logged and counted, and give way to newer ones.
    pub fn incoming(self, listener: TcpListener) -> impl Stream<Item = io::Result<Connection>> {
        let listener = FairListener::new(listener, CONCURRENT_HANDSHAKES);
        let accepted =
            futures::stream::unfold(listener, async |mut listener| Some((listener.accept().await, listener)));
        let handshakes = accepted.map(move |(socket, _, slot)| {
            let options = self.clone();
            async move {
                let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, options.accept(socket));
                slot.until_evicted(handshake).await.context("it was idle while others waited")??
            }
        });
        // The listener sets the limit, and it evicts only while it is being asked for one more.
        handshakes.buffer_unordered(CONCURRENT_HANDSHAKES + 1).filter_map(
            async |outcome: anyhow::Result<Connection>| match outcome {
                Ok(connection) => Some(Ok(connection)),
                Err(error) => {
                    metrics::counter!("spoor_inference_refused_connections_total").increment(1);
                    tracing::warn!(error = format!("{error:#}"), "refused a connection");
                    None
                }
            },
        )
    }

    async fn accept(&self, socket: TcpStream) -> anyhow::Result<Connection> {
        socket.set_nodelay(true)?;
        // The client speaks first, in TLS and in HTTP/2.
        socket.peek(&mut [0]).await?;
        let Some(Material { roots, chain, key }) = self.material()? else {
            return Ok(Connection(Either::Left(socket)));
        };
        let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?;
        let config = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])?;
        let mut config = config.with_client_cert_verifier(verifier).with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let stream = TlsAcceptor::from(Arc::new(config)).accept(socket).await?;
        Ok(Connection(Either::Right(stream.into())))
    }

    pub(super) async fn connect(&self, socket: TcpStream) -> anyhow::Result<Connection> {
        socket.set_nodelay(true)?;
        let Some(Material { roots, chain, key }) = self.material()? else {
            return Ok(Connection(Either::Left(socket)));
        };
        let config = ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])?;
        let mut config = config.with_root_certificates(roots).with_client_auth_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let stream = TlsConnector::from(Arc::new(config)).connect(SERVER_NAME.try_into()?, socket).await?;
        Ok(Connection(Either::Right(stream.into())))
    }

    fn material(&self) -> anyhow::Result<Option<Material>> {
        let (Some(identity), Some(authority)) = (&self.tls_identity, &self.tls_ca) else { return Ok(None) };
        let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let certificates = |pem: &[u8]| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(&read(authority)?)?);
        anyhow::ensure!(!roots.is_empty(), "{} holds no certificate", authority.display());
        // One read for both, since the file may be replaced at any moment.
        let pem = read(identity)?;
        let key = PrivateKeyDer::from_pem_slice(&pem).with_context(|| format!("no key in {}", identity.display()))?;
        Ok(Some(Material { roots: Arc::new(roots), chain: certificates(&pem)?, key }))
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that the workspace links")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A connection with or without TLS, in the form that tonic serves.
pub struct Connection(Either<TcpStream, TlsStream<TcpStream>>);

impl tonic::transport::server::Connected for Connection {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        match &self.0 {
            Either::Left(socket) => socket.connect_info(),
            Either::Right(stream) => stream.get_ref().0.connect_info(),
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut tokio::io::ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, buffer)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
