//! The operator's own Secrets: the root of all keys, and what the chart's NATS servers mount.

use std::collections::BTreeMap;

use anyhow::{Context as _, anyhow};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use ring::rand::{SystemRandom, generate};

use crate::{
    api::FIELD_MANAGER,
    config::Config,
    identity,
    identity::{Seed, Validity},
    nats::Trust,
};

const ROOT_KEY: &str = "seed";

pub struct Installation {
    secrets: Api<Secret>,
    config: Config,
    root: [u8; 32],
}

impl Installation {
    /// Reads the root secret, or makes one. It has no owner, so it outlives the release as the NATS volumes do.
    pub async fn open(client: Client, config: &Config) -> anyhow::Result<Self> {
        let fresh = generate(&SystemRandom::new()).map_err(|_| anyhow!("the system has no random numbers"))?.expose();
        let mut this =
            Self { secrets: Api::namespaced(client, &config.namespace), config: config.clone(), root: fresh };
        let mut data = this.stored_root().await?.data.unwrap_or_default();
        let stored = data.remove(ROOT_KEY).and_then(|ByteString(seed)| seed.try_into().ok());
        this.root = stored.with_context(|| format!("the Secret {}-root has no 32-byte {ROOT_KEY}", config.name))?;
        Ok(this)
    }

    pub fn root(&self) -> Seed {
        Seed::new(self.root)
    }

    pub fn trust(&self) -> anyhow::Result<Trust> {
        match &self.config.nats.external_credentials {
            Some(directory) => Trust::external(directory),
            None => Ok(Trust::bundled(&self.root())?),
        }
    }

    /// Puts the root back if it was deleted, and renews the servers' certificate when that is due.
    pub async fn maintain(&self) -> anyhow::Result<()> {
        self.stored_root().await?;
        if self.config.nats.external_credentials.is_some() {
            return Ok(());
        }
        let validity = Validity::at(&self.root(), self.config.certificate_seconds, identity::now());
        let files = Trust::server_files(&self.root(), &self.config.nats.server_names, validity)?;
        let name = format!("{}-nats", self.config.name);
        let secret = secret(&name, files.map(|(key, text)| (key, text.into_bytes())));
        if self.secrets.get_opt(&name).await?.is_none_or(|stored| stored.data != secret.data) {
            self.secrets.patch(&name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(secret)).await?;
            tracing::info!(expires = validity.expires, "issued the NATS servers' certificate");
        }
        Ok(())
    }

    async fn stored_root(&self) -> anyhow::Result<Secret> {
        let name = format!("{}-root", self.config.name);
        if let Some(stored) =
            self.secrets.get_opt(&name).await.with_context(|| format!("cannot read the Secret {name}"))?
        {
            return Ok(stored);
        }
        let root = Secret { immutable: Some(true), ..secret(&name, [(ROOT_KEY, self.root.to_vec())]) };
        self.secrets
            .create(&PostParams::default(), &root)
            .await
            .with_context(|| format!("cannot create the Secret {name}"))
    }
}

fn secret<const N: usize>(name: &str, data: [(&str, Vec<u8>); N]) -> Secret {
    let labels = BTreeMap::from([("app.kubernetes.io/managed-by".to_owned(), FIELD_MANAGER.to_owned())]);
    Secret {
        metadata: ObjectMeta { name: Some(name.to_owned()), labels: Some(labels), ..Default::default() },
        data: Some(data.map(|(key, value)| (key.to_owned(), ByteString(value))).into()),
        ..Default::default()
    }
}
