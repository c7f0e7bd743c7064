//! The keys with which the operator administers NATS, whether the chart runs the servers or somebody else does.

use std::path::Path;

use anyhow::Context as _;
use nkeys::{KeyPair, KeyPairType};

use crate::identity::{Authority, IdentityError, Seed, Validity, jwt};

pub const SERVER_TRUST_FILE: &str = "trust.conf";
pub const SERVER_CERTIFICATE_FILE: &str = "tls.pem";

pub struct Trust {
    /// Signs accounts.
    pub signer: KeyPair,
    /// A credentials file for the system account.
    pub system_user: String,
    /// The servers' authority, in PEM form. `None` means the public ones.
    pub authority: Option<String>,
}

struct Bundled {
    operator: KeyPair,
    system: KeyPair,
    authority: Authority,
}

impl Bundled {
    fn new(root: &Seed) -> Result<Self, IdentityError> {
        let seed = root.derive("nats");
        Ok(Self {
            operator: seed.derive("operator").nkey(KeyPairType::Operator)?,
            system: seed.derive("system").nkey(KeyPairType::Account)?,
            authority: Authority::new(seed.derive("authority"), "Spoor NATS")?,
        })
    }
}

impl Trust {
    pub fn bundled(root: &Seed) -> Result<Self, IdentityError> {
        let Bundled { operator, system, authority } = Bundled::new(root)?;
        let user = root.derive("nats").derive("system user").nkey(KeyPairType::User)?;
        Ok(Self {
            signer: operator,
            system_user: jwt::system_user(&system, &user)?,
            authority: Some(authority.certificate()),
        })
    }

    pub fn external(directory: &Path) -> anyhow::Result<Self> {
        let read = |key: &str| {
            std::fs::read_to_string(directory.join(key))
                .with_context(|| format!("cannot read the key {key} of the Secret nats.external.secretName"))
        };
        Ok(Self {
            signer: KeyPair::from_seed(read("signing.nk")?.trim()).context("signing.nk is not an NKey seed")?,
            system_user: read("system.creds")?,
            authority: directory.join("ca.crt").exists().then(|| read("ca.crt")).transpose()?,
        })
    }

    /// The files that the chart's servers mount.
    pub fn server_files(
        root: &Seed,
        names: &[String],
        validity: Validity,
    ) -> Result<[(&'static str, String); 3], IdentityError> {
        let Bundled { operator, system, authority } = Bundled::new(root)?;
        let system = system.public_key();
        let trust = format!(
            "operator: \"{}\"\nsystem_account: \"{system}\"\nresolver_preload: {{ {system}: \"{}\" }}\n",
            jwt::operator(&operator, &system)?,
            jwt::system_account(&operator, &system)?,
        );
        Ok([
            (SERVER_TRUST_FILE, trust),
            (SERVER_CERTIFICATE_FILE, authority.peer(names, validity)?),
            ("ca.pem", authority.certificate()),
        ])
    }
}
