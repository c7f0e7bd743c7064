//! Why a credential could not be made.

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot issue a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot sign with a NATS key: {0}")]
    Nkey(#[from] nkeys::error::Error),
}
