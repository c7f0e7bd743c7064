//! Wins the election, starts the watches, and feeds the reconciler.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures::{
    FutureExt, Stream, StreamExt,
    channel::mpsc::{self, UnboundedSender},
    future::{BoxFuture, ready},
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::PartialObjectMeta,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        events::{Recorder, Reporter},
        reflector::{self, ObjectRef, store::Writer},
        watcher::{self, Event, watcher},
    },
};
use kube_lease_manager::LeaseManagerBuilder;
use spoor_process::Context;
use tokio::sync::Notify;

use crate::{
    api::{SHARED_LABEL, StoredTenant, TENANT_UID_LABEL},
    autoscale::Budget,
    config::Config,
    installation::Installation,
    inventory::{Inventory, Kind, Skimmed},
    nats::Accounts,
    reconcile,
    reconcile::{Operator, keep_only_digests, status},
    rollout::Rollout,
    tenant_metrics::TenantMetrics,
};

const CONCURRENT_TENANTS: u16 = 32;
/// A page is decoded whole, so this bounds the memory that a start takes.
const PAGE_SIZE: u32 = 100;
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(10);

type Triggers = UnboundedSender<ObjectRef<StoredTenant>>;

pub async fn run(config: Config, identity: String, context: Context) -> anyhow::Result<()> {
    let client = Client::try_default().await.context("cannot reach Kubernetes")?;
    let lease = LeaseManagerBuilder::new(client.clone(), format!("{}-operator", config.name));
    let lease = lease.with_namespace(&config.namespace).with_identity(&identity).with_duration(20).with_grace(10);
    let (mut leading, election) = lease.build().await.context("cannot join the leader election")?.watch().await;
    context.monitor.set_ready(true);

    let term = async {
        leading.wait_for(|leading| *leading).await?;
        tracing::info!(identity, "leading");
        metrics::gauge!("spoor_operator_leader").set(1);
        tokio::select! {
            outcome = lead(client, config, identity) => outcome,
            // The caches and queues of a former leader are worth nothing, so it starts afresh.
            _ = leading.wait_for(|leading| !*leading).map(drop) => anyhow::bail!("lost the leader election"),
        }
    };
    let outcome = context.shutdown.run_until_cancelled(term).await.unwrap_or(Ok(()));
    // Closing the channel releases the lease, so that a successor need not wait for it to lapse.
    drop(leading);
    tokio::time::timeout(Duration::from_secs(5), election).await.ok();
    outcome
}

async fn lead(client: Client, config: Config, identity: String) -> anyhow::Result<()> {
    let installation = Installation::open(client.clone(), &config).await?;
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
        reports: Default::default(),
        events: Recorder::new(
            client.clone(),
            Reporter { controller: "spoor-operator".into(), instance: Some(identity) },
        ),
        started: Instant::now(),
        budget: Mutex::new(Budget::new(config.gpu_budget)),
        rollout: Mutex::new(Rollout::new(config.concurrent_upgrades)),
        memories: Mutex::default(),
        client,
        config,
    });

    let (triggers, triggered) = mpsc::unbounded();
    let deleted = Arc::new(Notify::new());
    let mut watches = tokio::task::JoinSet::new();
    watches.spawn(watch_tenants(&operator, tenant_writer, triggers.clone(), deleted.clone()));
    watches.spawn(watch_shared::<Secret>(&operator, secret_writer, triggers.clone(), {
        let root = operator.root.clone();
        move |secret| keep_only_digests(&root, secret)
    }));
    watches.spawn(watch_shared::<PartialObjectMeta<PersistentVolumeClaim>>(
        &operator,
        claim_writer,
        triggers.clone(),
        |_| {},
    ));
    for kind in Kind::ALL {
        watches.spawn(watch_children(operator.clone(), kind, triggers.clone()));
    }

    let work = async {
        wait_for_caches(&operator).await?;
        let upgrading = operator.tenants.state_filter(status::is_upgrading);
        reconcile::lock(&operator.rollout).resume(upgrading.iter().map(|tenant| tenant.uid().to_owned()));
        let retry = |tenant: Arc<StoredTenant>, error: &_, _| {
            tracing::warn!(namespace = tenant.namespace(), tenant = tenant.name(), %error, "cannot reconcile");
            metrics::counter!("spoor_operator_reconcile_errors_total").increment(1);
            Action::requeue(Duration::from_secs(5))
        };
        let pace = controller::Config::default().concurrency(CONCURRENT_TENANTS).debounce(Duration::from_millis(100));
        let controller = Controller::for_stream(futures::stream::pending(), operator.tenants.clone());
        let reconciling =
            controller.reconcile_on(triggered).with_config(pace).run(reconcile::reconcile, retry, operator.clone());
        tokio::join!(
            reconciling.for_each(|_| ready(())),
            keep_house(&operator, &installation),
            sweep(&operator, &deleted)
        );
        Ok(())
    };
    tokio::select! {
        outcome = work => outcome,
        ended = watches.join_next() => anyhow::bail!("a watch ended: {ended:?}"),
    }
}

async fn wait_for_caches(operator: &Operator) -> anyhow::Result<()> {
    operator.tenants.wait_until_ready().await?;
    operator.shared_secrets.wait_until_ready().await?;
    operator.shared_claims.wait_until_ready().await?;
    // NATS gets a moment too, or a mere restart would report every tenant's account as missing.
    while !operator.inventory.is_complete()
        || (!operator.accounts.is_connected() && operator.started.elapsed().as_secs() < 3)
    {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

async fn keep_house(operator: &Operator, installation: &Installation) {
    let mut metrics = TenantMetrics::default();
    let interval = HOUSEKEEPING_INTERVAL.min(Duration::from_secs(operator.config.certificate_seconds / 12));
    loop {
        operator.forget_deleted();
        metrics.publish(&operator.tenants.state());
        tokio::time::sleep(interval).await;
        if let Err(error) = installation.maintain().await {
            tracing::warn!(error = format!("{error:#}"), "cannot maintain the installation's Secrets");
        }
    }
}

async fn sweep(operator: &Operator, deleted: &Notify) {
    loop {
        let connected = operator.accounts.is_connected();
        metrics::gauge!("spoor_operator_nats_connected").set(u8::from(connected));
        if connected && let Err(error) = operator.accounts.sweep(|| operator.live_tenants()).await {
            tracing::warn!(error = format!("{error:#}"), "cannot compare the NATS accounts with the tenants");
        }
        tokio::time::timeout(HOUSEKEEPING_INTERVAL, deleted.notified()).await.ok();
    }
}

/// The events of the objects with a label, through any failure of the API server.
fn events<K>(api: Api<K>, labels: &str) -> impl Stream<Item = Event<K>> + use<K>
where
    K: Resource + Clone + serde::de::DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let events = watcher(api, watcher::Config::default().labels(labels).page_size(PAGE_SIZE)).default_backoff();
    events.filter_map(|event| ready(event.inspect_err(|error| tracing::warn!(%error, "a watch failed")).ok()))
}

fn watch_tenants(
    operator: &Operator,
    mut writer: Writer<StoredTenant>,
    triggers: Triggers,
    deleted: Arc<Notify>,
) -> BoxFuture<'static, ()> {
    let (store, events) = (operator.tenants.clone(), events(Api::<StoredTenant>::all(operator.client.clone()), ""));
    let handle = move |event: Event<StoredTenant>| {
        let event = event.modify(|tenant| (tenant.metadata.managed_fields, tenant.metadata.annotations) = (None, None));
        let edition = |tenant: &StoredTenant| (tenant.metadata.uid.clone(), tenant.metadata.generation);
        // A write of the status alone needs no answer.
        let edited = match &event {
            Event::Apply(tenant) => Some(ObjectRef::from_obj(tenant))
                .filter(|key| store.get(key).is_none_or(|before| edition(&before) != edition(tenant))),
            _ => None,
        };
        writer.apply_watcher_event(&event);
        match event {
            Event::InitDone => trigger(&triggers, store.state().iter().map(|tenant| ObjectRef::from_obj(&**tenant))),
            Event::Delete(_) => deleted.notify_one(),
            _ => trigger(&triggers, edited),
        }
        ready(())
    };
    events.for_each(handle).boxed()
}

/// Secrets and claims that tenants may refer to. A change concerns every tenant in the namespace.
fn watch_shared<K>(
    operator: &Operator,
    mut writer: Writer<K>,
    triggers: Triggers,
    trim: impl Fn(&mut K) + Send + 'static,
) -> BoxFuture<'static, ()>
where
    K: Resource<DynamicType = ()> + Clone + serde::de::DeserializeOwned + std::fmt::Debug + Send + Sync + 'static,
{
    let tenants = operator.tenants.clone();
    let handle = move |event: Event<K>| {
        let event = event.modify(&trim);
        writer.apply_watcher_event(&event);
        if let Event::Apply(object) | Event::Delete(object) = event {
            let neighbours = tenants.state_filter(|tenant| tenant.metadata.namespace == object.namespace());
            trigger(&triggers, neighbours.iter().map(|tenant| ObjectRef::from_obj(&**tenant)));
        }
        ready(())
    };
    events(Api::all(operator.client.clone()), &format!("{SHARED_LABEL}=true")).for_each(handle).boxed()
}

async fn watch_children(operator: Arc<Operator>, kind: Kind, triggers: Triggers) {
    let handle = |event: Event<Skimmed>| {
        let affected = operator.inventory.observe(kind, event);
        trigger(&triggers, affected.iter().map(|(namespace, name)| ObjectRef::new(name).within(namespace)));
        ready(())
    };
    events(Api::all_with(operator.client.clone(), &kind.resource()), TENANT_UID_LABEL).for_each(handle).await;
}

fn trigger(triggers: &Triggers, tenants: impl IntoIterator<Item = ObjectRef<StoredTenant>>) {
    for tenant in tenants {
        // It fails only while the operator is ending.
        triggers.unbounded_send(tenant).ok();
    }
}
