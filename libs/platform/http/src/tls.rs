//! Whom a connection trusts, and who it claims to be.

use std::{path::Path, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use spoor_settings::{SecretRef, TlsIdentity};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::egress::{Egress, OutboundError};

/// The default trusts nobody, which suits plain HTTP.
#[derive(Default)]
pub struct Tls {
    roots: Vec<CertificateDer<'static>>,
    /// A chain, and its key as PEM.
    identity: Option<(Vec<CertificateDer<'static>>, String)>,
}

#[expect(deprecated, reason = "ring is the one provider that the workspace links")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn unusable(error: impl std::fmt::Display) -> OutboundError {
    OutboundError::Setting(format!("cannot use the client certificate: {error}"))
}

impl Tls {
    /// Trusts the authorities in a PEM file, or else the system's, and presents no certificate.
    pub fn trusting(authorities: Option<&Path>) -> Result<Self, OutboundError> {
        let roots: Vec<_> = match authorities {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| OutboundError::Setting(format!("cannot read {}: {error}", path.display())))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        if roots.is_empty() {
            let source = authorities.map_or("the system's store".into(), |path| path.display().to_string());
            return Err(OutboundError::Setting(format!("{source} holds no certificate")));
        }
        Ok(Self { roots, identity: None })
    }

    /// Trusts the authorities in a tenant's Secret, or else the system's.
    pub fn load(
        egress: &Egress,
        ca: Option<&SecretRef>,
        identity: Option<&TlsIdentity>,
    ) -> Result<Self, OutboundError> {
        let certificates = |secret: &SecretRef| {
            let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(egress.secret(secret)?.as_bytes()).collect();
            found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
                OutboundError::Setting(format!("{}/{} holds no PEM certificate", secret.secret_name, secret.key))
            })
        };
        let roots = ca.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)?;
        let identity = match identity {
            Some(identity) => Some((certificates(&identity.certificate)?, egress.secret(&identity.key)?)),
            None => None,
        };
        Ok(Self { roots, identity })
    }

    pub fn for_stream(self) -> Result<Arc<ClientConfig>, OutboundError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots);
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?.with_root_certificates(roots);
        Ok(Arc::new(match self.identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(unusable)?;
                builder.with_client_auth_cert(chain, key).map_err(unusable)?
            }
        }))
    }

    pub(crate) fn for_http(self) -> Result<TlsConfig, OutboundError> {
        let convert = |all: &[CertificateDer]| -> Vec<_> {
            all.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).collect()
        };
        let identity = self.identity.map(|(chain, key)| {
            PrivateKey::from_pem(key.as_bytes()).map(|key| ClientCert::new_with_certs(&convert(&chain), key))
        });
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider())
            .root_certs(RootCerts::new_with_certs(&convert(&self.roots)))
            .client_cert(identity.transpose().map_err(unusable)?)
            .build())
    }
}
