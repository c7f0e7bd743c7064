//! Every key and certificate, derived from one root secret.
//!
//! Ed25519 signs deterministically, so a tenant's credentials are a pure function of the root, its UID and the time.
//! The operator stores no key of a tenant's authority, has nothing to lose in a crash, and can repair any Secret.

mod certificates;
pub mod jwt;

use data_encoding::HEXLOWER;
use nkeys::{KeyPair, KeyPairType};
use ring::hmac;
use spoor_bus::Role;
use spoor_grpc::SERVER_NAME;

pub use self::certificates::{Authority, Validity};

/// The keys of a tenant's Secret that hold the tokens of its API.
pub const API_TOKENS: [&str; 3] = ["read.token", "triage.token", "events.token"];

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot issue a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot sign with a NATS key: {0}")]
    Nkey(#[from] nkeys::error::Error),
}

/// A secret from which others are derived.
#[derive(Clone)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// An independent secret for each purpose. It also serves as a digest that gives nothing away about its input.
    pub fn derive(&self, purpose: impl AsRef<[u8]>) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), purpose.as_ref()).as_ref());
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

/// The keys of one tenant.
pub struct TenantKeys {
    /// Stays the same for the tenant's life, since its streams belong to the account.
    account: Seed,
    /// Changes with `credentialGeneration`.
    current: Seed,
}

/// What a tenant's pods are given.
#[derive(Clone, Debug, PartialEq)]
pub struct Credentials {
    pub account: String,
    /// File names and contents.
    pub files: Vec<(String, String)>,
}

impl TenantKeys {
    pub fn new(root: &Seed, uid: &str, generation: u32) -> Self {
        let tenant = root.derive("tenants").derive(uid);
        Self { account: tenant.derive("account"), current: tenant.derive("generations").derive(generation.to_string()) }
    }

    /// The account's public key.
    pub fn account(&self) -> Result<String, IdentityError> {
        Ok(self.account.nkey(KeyPairType::Account)?.public_key())
    }

    /// Signs the account's users. The account lists this key alone, so replacing it revokes them all.
    pub fn signer(&self) -> Result<KeyPair, IdentityError> {
        self.current.derive("signer").nkey(KeyPairType::Account)
    }

    /// Changes whenever the credentials that a pod reads only at its start do.
    pub fn fingerprint(&self) -> String {
        self.current.fingerprint()
    }

    /// A NATS credentials file.
    pub fn user(&self, role: Role) -> Result<String, IdentityError> {
        let user = self.current.derive("users").derive(role.name()).nkey(KeyPairType::User)?;
        jwt::tenant_user(&self.signer()?, &self.account()?, &user, role)
    }

    pub fn validity(&self, lifetime_seconds: u64, now: u64) -> Validity {
        Validity::at(&self.account, lifetime_seconds, now)
    }

    pub fn credentials(&self, validity: Validity) -> Result<Credentials, IdentityError> {
        let authority = Authority::new(self.current.derive("authority"), "Spoor tenant")?;
        let mut files = vec![
            ("ca.pem".to_owned(), authority.certificate()),
            ("graph.pem".to_owned(), authority.client("graph", validity)?),
            ("inference.pem".to_owned(), authority.server(&[SERVER_NAME.to_owned()], validity)?),
        ];
        for role in [Role::Ingest, Role::Graph, Role::Correlation] {
            files.push((format!("{}.creds", role.name()), self.user(role)?));
        }
        files.extend(API_TOKENS.map(|name| (name.to_owned(), HEXLOWER.encode(&self.current.derive(name).0))));
        Ok(Credentials { account: self.account()?, files })
    }
}

/// Seconds since the Unix epoch.
pub fn now() -> u64 {
    jiff::Timestamp::now().as_second().unsigned_abs()
}
