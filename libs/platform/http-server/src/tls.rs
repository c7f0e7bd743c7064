//! The certificate that a server presents. Each handshake uses what its files hold at that moment.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context as _;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use spoor_files::Reloading;
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub struct ServerTls {
    pub(crate) acceptor: TlsAcceptor,
}

impl ServerTls {
    /// Reads a certificate chain and its private key from PEM files.
    pub fn load(certificate: &Path, key: &Path) -> anyhow::Result<Self> {
        #[expect(deprecated, reason = "ring is the one provider that the workspace links")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let files = PemFiles { certificate: certificate.to_owned(), key: key.to_owned(), provider: provider.clone() };
        let current = Reloading::new([certificate.to_owned(), key.to_owned()], || files.read())?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Resolver { files, current }));
        Ok(Self { acceptor: Arc::new(config).into() })
    }
}

struct PemFiles {
    certificate: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
}

impl PemFiles {
    fn read(&self) -> anyhow::Result<Arc<CertifiedKey>> {
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read the certificate in {}", self.certificate.display()))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .with_context(|| format!("cannot read the key in {}", self.key.display()))?;
        Ok(Arc::new(CertifiedKey::from_der(chain, key, &self.provider).context("cannot use the TLS certificate")?))
    }
}

struct Resolver {
    files: PemFiles,
    current: Reloading<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        // The two files are often replaced one after the other, and do not match in between.
        Some(self.current.current(|old| {
            self.files.read().unwrap_or_else(|error| {
                tracing::error!(error = format!("{error:#}"), "the previous certificate stays in use");
                old.clone()
            })
        }))
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.files.certificate.fmt(formatter)
    }
}
