//! Keeps one account, with its streams, for each tenant, and none for any other.
//!
//! Accounts are removed by comparing what NATS holds with the tenants that exist, and not by a finalizer. So deleting a
//! tenant never waits for NATS or the operator, and its account goes as soon as both are there.

use std::{
    collections::{HashMap, HashSet},
    io::Write,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Context as _, bail, ensure};
use async_nats::{Client, ConnectOptions, connection::State};
use backon::{ConstantBuilder, Retryable};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use spoor_bus::{Role, layout, layout::Quota};
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

use super::trust::Trust;
use crate::{
    identity::{Seed, TenantKeys, jwt},
    mutex::lock,
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between two repairs of one account.
const REPAIR_INTERVAL: Duration = Duration::from_secs(10);
/// Each replicated stream holds an election, and hundreds at once starve those that are running.
const CONCURRENT_PROVISIONS: usize = 24;
/// When one server has acknowledged an account, the others may need a moment before it can have streams.
const PROVISION_RETRY: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(1);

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
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// By tenant UID.
    provisioned: HashMap<String, Provisioned>,
    /// The tenant UID of each account that NATS holds, or `None` if the account is somebody else's.
    owners: HashMap<String, Option<String>>,
}

struct Provisioned {
    account: TenantAccount,
    at: Instant,
}

/// The servers' answer to a request of the system account.
#[derive(Deserialize)]
struct Reply<Data> {
    data: Option<Data>,
    error: Option<ReplyError>,
}

#[derive(Deserialize)]
struct ReplyError {
    #[serde(default)]
    description: String,
}

impl Accounts {
    /// Returns at once, whether or not NATS is there.
    pub async fn connect(url: &str, root: Seed, trust: Trust) -> anyhow::Result<Self> {
        let authority = trust.authority.as_deref().map(temporary_file).transpose();
        let authority = authority.context("cannot write a temporary file")?;
        let servers: Vec<String> = url.split(',').map(str::to_owned).collect();
        let options = options(&trust.system_user, authority.as_ref())?.retry_on_initial_connect();
        let options = options
            .reconnect_delay_callback(|attempts| if attempts > 1 { Duration::from_secs(1) } else { Duration::ZERO });
        let system = options.connect(&servers).await.with_context(|| format!("cannot use the NATS URL {url}"))?;
        let permits = Semaphore::new(CONCURRENT_PROVISIONS);
        Ok(Self { system, servers, root, trust, authority, permits, cache: Mutex::default() })
    }

    pub fn authority(&self) -> Option<&str> {
        self.trust.authority.as_deref()
    }

    pub fn is_connected(&self) -> bool {
        self.system.connection_state() == State::Connected
    }

    /// Makes the account and its streams, unless this process has already done so and nothing says they are gone.
    pub async fn ensure(&self, account: &TenantAccount, suspect: bool) -> anyhow::Result<()> {
        if let Some(provisioned) = self.cache().provisioned.get(&account.uid)
            && provisioned.account == *account
            && (!suspect || provisioned.at.elapsed() < REPAIR_INTERVAL)
        {
            return Ok(());
        }
        self.cache().provisioned.remove(&account.uid);
        ensure!(self.is_connected(), "the operator cannot reach NATS at {}", self.servers.join(","));
        let _permit = self.permits.acquire().await?;
        let keys = TenantKeys::new(&self.root, &account.uid, account.generation);
        let token = keys.account_token(&self.trust.signer, &account.name, account.quota)?;
        self.command("$SYS.REQ.CLAIMS.UPDATE".to_owned(), token).await.context("cannot store the account")?;

        let options = options(&keys.user(Role::Provisioner)?, self.authority.as_ref())?;
        let client = options.custom_inbox_prefix(Role::Provisioner.inbox()).connect(&self.servers).await;
        let jetstream = async_nats::jetstream::new(client.context("cannot connect to the account")?);
        let provision = || layout::provision(&jetstream, account.quota);
        provision.retry(PROVISION_RETRY).await?;
        metrics::counter!("spoor_operator_accounts_provisioned_total").increment(1);
        let mut cache = self.cache();
        cache.owners.insert(keys.account()?, Some(account.uid.clone()));
        cache.provisioned.insert(account.uid.clone(), Provisioned { account: account.clone(), at: Instant::now() });
        Ok(())
    }

    /// Removes the accounts of tenants that are gone, and forgets those that NATS has lost so that they are made again.
    ///
    /// `tenants` gives the UIDs that exist. It is called after the accounts are listed, so a new tenant is never missed.
    pub async fn sweep(&self, tenants: impl FnOnce() -> HashSet<String>) -> anyhow::Result<()> {
        let asked = Instant::now();
        let listing = self.request("$SYS.REQ.CLAIMS.LIST".to_owned(), String::new()).await?;
        let held: HashSet<String> = listing.context("NATS answered without a list of its accounts")?;
        let tenants = tenants();
        let mut present = HashSet::new();
        let mut outcome = Ok(());
        for account in &held {
            match self.owner(account).await? {
                Some(uid) if tenants.contains(&uid) => {
                    present.insert(uid);
                }
                Some(_) => outcome = outcome.and(self.remove(account).await),
                None => {}
            }
        }
        let mut cache = self.cache();
        cache.owners.retain(|account, _| held.contains(account));
        cache.provisioned.retain(|uid, provisioned| present.contains(uid) || provisioned.at > asked);
        outcome
    }

    async fn owner(&self, account: &str) -> anyhow::Result<Option<String>> {
        if let Some(owner) = self.cache().owners.get(account) {
            return Ok(owner.clone());
        }
        let token = self.system.request(format!("$SYS.REQ.ACCOUNT.{account}.CLAIMS.LOOKUP"), "".into()).await?;
        // Another installation may share the servers. Only this one's root gives this key for that tenant.
        let ours = |uid: &String| TenantKeys::new(&self.root, uid, 0).account().is_ok_and(|key| key == account);
        let owner = jwt::tenant_of(&token.payload).filter(ours);
        self.cache().owners.insert(account.to_owned(), owner.clone());
        Ok(owner)
    }

    /// The data goes first: a server that finds streams without their account reports itself unhealthy.
    async fn remove(&self, account: &str) -> anyhow::Result<()> {
        let purged = self.command(format!("$JS.API.ACCOUNT.PURGE.{account}"), String::new()).await;
        purged.with_context(|| format!("cannot purge the account {account}"))?;
        let deleted =
            self.command("$SYS.REQ.CLAIMS.DELETE".to_owned(), jwt::deletion(&self.trust.signer, account)?).await;
        deleted.with_context(|| format!("cannot delete the account {account}; the resolver needs allow_delete"))?;
        tracing::info!(account, "removed the account of a deleted tenant");
        Ok(())
    }

    /// A request of which only the success matters.
    async fn command(&self, subject: String, payload: String) -> anyhow::Result<()> {
        self.request::<IgnoredAny>(subject, payload).await?;
        Ok(())
    }

    async fn request<Data: DeserializeOwned>(&self, subject: String, payload: String) -> anyhow::Result<Option<Data>> {
        let message = self.system.request(subject, payload.into()).await?;
        let reply: Reply<Data> = serde_json::from_slice(&message.payload)?;
        if let Some(error) = reply.error {
            bail!("NATS answered {:?}", error.description);
        }
        Ok(reply.data)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        lock(&self.cache)
    }
}

fn temporary_file(content: &str) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(content.as_bytes())?;
    Ok(file)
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
