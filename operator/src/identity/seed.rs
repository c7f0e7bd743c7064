//! Derives secrets from secrets, with HMAC-SHA-256.

use data_encoding::HEXLOWER;
use nkeys::{KeyPair, KeyPairType};
use ring::hmac;

use super::error::IdentityError;

/// A secret from which others are derived.
#[derive(Clone)]
pub struct Seed(pub(super) [u8; 32]);

impl Seed {
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// An independent secret for each purpose. It also serves as a digest that gives nothing away about its input.
    pub fn derive(&self, purpose: impl AsRef<[u8]>) -> Self {
        let mut bytes = [0; 32];
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0);
        bytes.copy_from_slice(hmac::sign(&key, purpose.as_ref()).as_ref());
        Self(bytes)
    }

    /// A short name for this secret that may be shown.
    pub fn fingerprint(&self) -> String {
        HEXLOWER.encode(&self.derive("fingerprint").0[..8])
    }

    pub fn nkey(&self, kind: KeyPairType) -> Result<KeyPair, IdentityError> {
        Ok(KeyPair::new_from_raw(kind, self.0)?)
    }
}
