//! Keeps one account, with its streams, for each tenant, and none for any other.
//!
//! Accounts are removed by comparing what NATS holds with the tenants that exist, and not by a finalizer. So deleting a
//! tenant never waits for NATS or the operator, and its account goes as soon as both are there.

use std::{
    collections::{HashMap, HashSet},
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context as _, ensure};
use async_nats::{Client, ConnectOptions, connection::State};
use serde_json::Value;
use spoor_bus::{Role, layout, layout::Quota};
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

use super::Trust;
use crate::identity::{Seed, TenantKeys, jwt};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between two repairs of one account.
const REPAIR_INTERVAL: Duration = Duration::from_secs(10);
/// Each replicated stream holds an election, and hundreds at once starve those that are running.
const CONCURRENT_PROVISIONS: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub struct TenantAccount {
    /// Shown in the servers' logs and monitoring.
    pub name: String,
    pub uid: String,
    pub generation: u32,
    pub quota: Quota,
}

pub struct Accounts {
    system: Client,
    servers: Vec<String>,
    root: Seed,
    trust: Trust,
    /// The client library takes its authority from a file.
    authority: Option<NamedTempFile>,
    permits: Semaphore,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// By tenant UID.
    provisioned: HashMap<String, (TenantAccount, Instant)>,
    /// The tenant UID of each account that NATS holds, or `None` if the account is somebody else's.
    owners: HashMap<String, Option<String>>,
}

impl Accounts {
    /// Returns at once, whether or not NATS is there.
    pub async fn connect(url: &str, root: Seed, trust: Trust) -> anyhow::Result<Self> {
        let write =
            |pem: &String| NamedTempFile::new().and_then(|mut file| file.write_all(pem.as_bytes()).map(|()| file));
        let authority = trust.authority.as_ref().map(write).transpose().context("cannot write a temporary file")?;
        let servers: Vec<String> = url.split(',').map(str::to_owned).collect();
        let options = options(&trust.system_user, authority.as_ref())?.retry_on_initial_connect();
        let options = options.reconnect_delay_callback(|attempts| Duration::from_secs(u64::from(attempts > 1)));
        let system = options.connect(&servers).await.with_context(|| format!("cannot use the NATS URL {url}"))?;
        let permits = Semaphore::new(CONCURRENT_PROVISIONS);
        Ok(Self { system, servers, root, trust, authority, permits, known: Mutex::default() })
    }

    pub fn authority(&self) -> Option<&str> {
        self.trust.authority.as_deref()
    }

    pub fn is_connected(&self) -> bool {
        self.system.connection_state() == State::Connected
    }

    /// Makes the account and its streams, unless this process has already done so and nothing says they are gone.
    pub async fn ensure(&self, account: &TenantAccount, suspect: bool) -> anyhow::Result<()> {
        let trusted =
            |(done, at): &(TenantAccount, Instant)| done == account && (!suspect || at.elapsed() < REPAIR_INTERVAL);
        if self.known().provisioned.get(&account.uid).is_some_and(trusted) {
            return Ok(());
        }
        self.known().provisioned.remove(&account.uid);
        ensure!(self.is_connected(), "the operator cannot reach NATS at {}", self.servers.join(","));
        let _permit = self.permits.acquire().await?;
        let keys = TenantKeys::new(&self.root, &account.uid, account.generation);
        let token = jwt::tenant_account(&self.trust.signer, &keys, &account.name, &account.uid, account.quota)?;
        self.request("$SYS.REQ.CLAIMS.UPDATE".to_owned(), token).await.context("cannot store the account")?;

        let options = options(&keys.user(Role::Provisioner)?, self.authority.as_ref())?;
        let client = options.custom_inbox_prefix(Role::Provisioner.inbox()).connect(&self.servers).await;
        let jetstream = async_nats::jetstream::new(client.context("cannot connect to the account")?);
        // One server has acknowledged the account, and the others may need a moment.
        if layout::provision(&jetstream, account.quota).await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
            layout::provision(&jetstream, account.quota).await?;
        }
        metrics::counter!("spoor_operator_accounts_provisioned_total").increment(1);
        let (id, mut known) = (keys.account()?, self.known());
        known.owners.insert(id, Some(account.uid.clone()));
        known.provisioned.insert(account.uid.clone(), (account.clone(), Instant::now()));
        Ok(())
    }

    /// Removes the accounts of tenants that are gone, and forgets those that NATS has lost so that they are made again.
    ///
    /// `tenants` gives the UIDs that exist. It is called after the accounts are listed, so a new tenant is never missed.
    pub async fn sweep(&self, tenants: impl FnOnce() -> HashSet<String>) -> anyhow::Result<()> {
        let asked = Instant::now();
        let mut listing = self.request("$SYS.REQ.CLAIMS.LIST".to_owned(), String::new()).await?;
        let held: HashSet<String> = serde_json::from_value(listing["data"].take())?;
        let tenants = tenants();
        let mut present = HashSet::new();
        let mut outcome = Ok(());
        for account in &held {
            match self.owner(account).await? {
                Some(uid) if tenants.contains(&uid) => drop(present.insert(uid)),
                Some(_) => outcome = outcome.and(self.remove(account).await),
                None => {}
            }
        }
        let mut known = self.known();
        known.owners.retain(|account, _| held.contains(account));
        known.provisioned.retain(|uid, (_, at)| present.contains(uid) || *at > asked);
        outcome
    }

    async fn owner(&self, account: &str) -> anyhow::Result<Option<String>> {
        if let Some(owner) = self.known().owners.get(account) {
            return Ok(owner.clone());
        }
        let token = self.system.request(format!("$SYS.REQ.ACCOUNT.{account}.CLAIMS.LOOKUP"), "".into()).await?;
        // Another installation may share the servers. Only this one's root gives this key for that tenant.
        let ours = |uid: &String| TenantKeys::new(&self.root, uid, 0).account().is_ok_and(|key| key == account);
        let owner = jwt::tenant_of(&token.payload).filter(ours);
        self.known().owners.insert(account.to_owned(), owner.clone());
        Ok(owner)
    }

    /// The data goes first: a server that finds streams without their account reports itself unhealthy.
    async fn remove(&self, account: &str) -> anyhow::Result<()> {
        let purged = self.request(format!("$JS.API.ACCOUNT.PURGE.{account}"), String::new()).await;
        purged.with_context(|| format!("cannot purge the account {account}"))?;
        let deleted =
            self.request("$SYS.REQ.CLAIMS.DELETE".to_owned(), jwt::deletion(&self.trust.signer, account)?).await;
        deleted.with_context(|| format!("cannot delete the account {account}; the resolver needs allow_delete"))?;
        tracing::info!(account, "removed the account of a deleted tenant");
        Ok(())
    }

    async fn request(&self, subject: String, payload: String) -> anyhow::Result<Value> {
        let reply: Value = serde_json::from_slice(&self.system.request(subject, payload.into()).await?.payload)?;
        ensure!(reply["error"].is_null(), "NATS answered {}", reply["error"]["description"]);
        Ok(reply)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn options(credentials: &str, authority: Option<&NamedTempFile>) -> anyhow::Result<ConnectOptions> {
    let options = ConnectOptions::with_credentials(credentials).context("the NATS credentials are malformed")?;
    let options = options.name("spoor-operator").require_tls(true).request_timeout(Some(TIMEOUT));
    let options = options.ping_interval(TIMEOUT);
    Ok(match authority {
        Some(file) => options.add_root_certificates(file.path().to_owned()),
        None => options,
    })
}
