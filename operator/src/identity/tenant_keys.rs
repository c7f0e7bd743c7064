//! One tenant's NATS account, users, certificates and API tokens.

use data_encoding::HEXLOWER;
use nkeys::{KeyPair, KeyPairType};
use spoor_bus::{Role, layout::Quota};
use spoor_grpc::SERVER_NAME;

use super::{
    certificates::{Authority, Validity},
    error::IdentityError,
    jwt,
    seed::Seed,
};

/// The keys of a tenant's Secret that hold the tokens of its API.
pub const API_TOKENS: [&str; 3] = ["read.token", "triage.token", "events.token"];
/// The keys that hold the certificates with which the graph and inference services know each other.
pub const AUTHORITY_FILE: &str = "ca.pem";
pub const GRAPH_IDENTITY_FILE: &str = "graph.pem";
pub const INFERENCE_IDENTITY_FILE: &str = "inference.pem";

/// The keys of one tenant.
pub struct TenantKeys {
    uid: String,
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
        Self {
            uid: uid.to_owned(),
            account: tenant.derive("account"),
            current: tenant.derive("generations").derive(generation.to_string()),
        }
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

    /// Describes the account to NATS, under a name that its logs show.
    pub fn account_token(&self, operator: &KeyPair, name: &str, quota: Quota) -> Result<String, IdentityError> {
        jwt::tenant_account(operator, &self.account()?, &self.signer()?, name, &self.uid, quota)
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
            (AUTHORITY_FILE.to_owned(), authority.certificate()),
            (GRAPH_IDENTITY_FILE.to_owned(), authority.client("graph", validity)?),
            (INFERENCE_IDENTITY_FILE.to_owned(), authority.server(&[SERVER_NAME.to_owned()], validity)?),
        ];
        for role in [Role::Ingest, Role::Graph, Role::Correlation] {
            files.push((format!("{}.creds", role.name()), self.user(role)?));
        }
        for name in API_TOKENS {
            files.push((name.to_owned(), HEXLOWER.encode(&self.current.derive(name).0)));
        }
        Ok(Credentials { account: self.account()?, files })
    }
}
