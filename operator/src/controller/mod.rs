//! Wins the election, starts the watches, and feeds the reconciler.

mod election;
mod housekeeping;
mod installation;
mod tenant_metrics;
mod watches;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures::{
    StreamExt,
    channel::mpsc::{self, UnboundedReceiver},
    future::ready,
};
use kube::{
    Client,
    runtime::{
        Controller,
        controller::{self, Action},
        events::{Recorder, Reporter},
        reflector::{self, ObjectRef},
    },
};
use spoor_process::Context;
use tokio::{sync::Notify, task::JoinSet};

use self::installation::Installation;
use crate::{
    api::{FIELD_MANAGER, Kind, StoredTenant},
    autoscale::Budget,
    config::Config,
    inventory::Inventory,
    mutex::lock,
    nats::Accounts,
    reconcile::{self, Operator, ReconcileError, resume_host_claims, status, trim_secret},
    rollout::Rollout,
};

const CONCURRENT_TENANTS: u16 = 32;
const DEBOUNCE: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// NATS gets this long to answer at the start, or a mere restart would report every tenant's account as missing.
const NATS_GRACE: Duration = Duration::from_secs(3);

pub async fn run(config: Config, identity: String, context: Context) -> anyhow::Result<()> {
    let client = Client::try_default().await.context("cannot reach Kubernetes")?;
    election::run_as_leader(client.clone(), &config, &identity, &context, lead(client, &config, &identity)).await
}

async fn lead(client: Client, config: &Config, identity: &str) -> anyhow::Result<()> {
    let installation = Installation::open(client.clone(), config).await?;
    installation.maintain().await?;
    let (tenants, tenant_writer) = reflector::store();
    let (shared_secrets, secret_writer) = reflector::store();
    let (shared_claims, claim_writer) = reflector::store();
    let operator = Arc::new(Operator {
        accounts: Accounts::connect(&config.nats.url, installation.root(), installation.trust()?).await?,
        root: installation.root(),
        inventory: Inventory::default(),
        tenants,
        shared_secrets,
        shared_claims,
        events: Recorder::new(
            client.clone(),
            Reporter { controller: FIELD_MANAGER.into(), instance: Some(identity.into()) },
        ),
        started: Instant::now(),
        budget: Mutex::new(Budget::new(config.gpu_budget)),
        rollout: Mutex::new(Rollout::new(config.concurrent_upgrades)),
        host_claims: Mutex::default(),
        tenant_states: Mutex::default(),
        client,
        config: config.clone(),
    });

    let (triggers, triggered) = mpsc::unbounded();
    let deleted = Arc::new(Notify::new());
    let (root, config) = (operator.root.clone(), config.clone());
    let mut tasks = JoinSet::new();
    tasks.spawn(watches::tenants(operator.clone(), tenant_writer, triggers.clone(), deleted.clone()));
    tasks.spawn(watches::shared(operator.clone(), secret_writer, triggers.clone(), move |secret| {
        trim_secret(&root, &config, secret)
    }));
    tasks.spawn(watches::shared(operator.clone(), claim_writer, triggers.clone(), |_| {}));
    for kind in Kind::ALL {
        tasks.spawn(watches::children(operator.clone(), kind, triggers.clone()));
    }

    let work = async {
        wait_for_caches(&operator).await?;
        let upgrading = operator.tenants.state_filter(status::is_upgrading);
        lock(&operator.rollout).resume(upgrading.iter().map(|tenant| tenant.uid().to_owned()));
        resume_host_claims(&operator);
        tokio::join!(
            reconcile_tenants(&operator, triggered),
            housekeeping::maintain(&operator, &installation),
            housekeeping::sweep_accounts(&operator, &deleted)
        );
        Ok(())
    };
    tokio::select! {
        outcome = work => outcome,
        ended = tasks.join_next() => anyhow::bail!("a watch ended: {ended:?}"),
    }
}

async fn wait_for_caches(operator: &Operator) -> anyhow::Result<()> {
    operator.tenants.wait_until_ready().await?;
    operator.shared_secrets.wait_until_ready().await?;
    operator.shared_claims.wait_until_ready().await?;
    loop {
        let nats_had_its_chance = operator.accounts.is_connected() || operator.started.elapsed() >= NATS_GRACE;
        if operator.inventory.is_complete() && nats_had_its_chance {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn reconcile_tenants(operator: &Arc<Operator>, triggered: UnboundedReceiver<ObjectRef<StoredTenant>>) {
    Controller::for_stream(futures::stream::pending(), operator.tenants.clone())
        .reconcile_on(triggered)
        .with_config(controller::Config::default().concurrency(CONCURRENT_TENANTS).debounce(DEBOUNCE))
        .run(reconcile::reconcile, error_policy, operator.clone())
        .for_each(|_| ready(()))
        .await;
}

fn error_policy(tenant: Arc<StoredTenant>, error: &ReconcileError, _: Arc<Operator>) -> Action {
    tracing::warn!(namespace = tenant.namespace(), tenant = tenant.name(), %error, "cannot reconcile");
    metrics::counter!("spoor_operator_reconcile_errors_total").increment(1);
    Action::requeue(RETRY_DELAY)
}
