//! Keeps the caches current, and asks for the reconciliation of the tenants that a change concerns.

use std::{fmt::Debug, sync::Arc};

use futures::{StreamExt, channel::mpsc::UnboundedSender, future::ready, stream::BoxStream};
use kube::{
    Api, Resource,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, store::Writer},
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::{
    api::{Kind, SHARED_LABEL, StoredTenant, TENANT_UID_LABEL},
    reconcile::Operator,
};

/// A page is decoded whole, so this bounds the memory that a start takes.
const PAGE_SIZE: u32 = 100;

type Triggers = UnboundedSender<ObjectRef<StoredTenant>>;

pub async fn tenants(
    operator: Arc<Operator>,
    mut writer: Writer<StoredTenant>,
    triggers: Triggers,
    deleted: Arc<Notify>,
) {
    let mut events = events(Api::<StoredTenant>::all(operator.client.clone()), "");
    while let Some(event) = events.next().await {
        let event = event.modify(|tenant| {
            tenant.metadata.managed_fields = None;
            tenant.metadata.annotations = None;
        });
        // A write of the status alone needs no answer.
        let edited = matches!(&event, Event::Apply(tenant) if has_new_spec(&operator, tenant));
        writer.apply_watcher_event(&event);
        match event {
            Event::Apply(tenant) if edited => trigger(&triggers, ObjectRef::from_obj(&tenant)),
            Event::InitDone => trigger_each(&triggers, operator.tenants.state()),
            Event::Delete(_) => deleted.notify_one(),
            Event::Apply(_) | Event::Init | Event::InitApply(_) => {}
        }
    }
}

fn has_new_spec(operator: &Operator, tenant: &StoredTenant) -> bool {
    let Some(cached) = operator.tenants.get(&ObjectRef::from_obj(tenant)) else { return true };
    cached.uid() != tenant.uid() || cached.metadata.generation != tenant.metadata.generation
}

/// Secrets and claims that tenants may refer to. A change concerns every tenant in the namespace. Those in the
/// operator's own, which the mandatory outputs use, reach the other tenants at their next regular reconciliation.
pub async fn shared<K>(operator: Arc<Operator>, mut writer: Writer<K>, triggers: Triggers, trim: impl Fn(&mut K))
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut events = events(Api::<K>::all(operator.client.clone()), &format!("{SHARED_LABEL}=true"));
    while let Some(event) = events.next().await {
        let event = event.modify(&trim);
        writer.apply_watcher_event(&event);
        if let Event::Apply(object) | Event::Delete(object) = event {
            let namespace = &object.meta().namespace;
            trigger_each(&triggers, operator.tenants.state_filter(|tenant| tenant.metadata.namespace == *namespace));
        }
    }
}

/// The objects of one kind that belong to tenants.
pub async fn children(operator: Arc<Operator>, kind: Kind, triggers: Triggers) {
    let mut events = events(Api::all_with(operator.client.clone(), &kind.resource()), TENANT_UID_LABEL);
    while let Some(event) = events.next().await {
        for tenant in operator.inventory.observe(kind, event) {
            trigger(&triggers, tenant);
        }
    }
}

/// The events of the objects with a label, through any failure of the API server.
fn events<K>(api: Api<K>, labels: &str) -> BoxStream<'static, Event<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let events = watcher(api, watcher::Config::default().labels(labels).page_size(PAGE_SIZE)).default_backoff();
    events.filter_map(|event| ready(event.inspect_err(|error| tracing::warn!(%error, "a watch failed")).ok())).boxed()
}

fn trigger(triggers: &Triggers, tenant: ObjectRef<StoredTenant>) {
    // It fails only while the operator is ending.
    triggers.unbounded_send(tenant).ok();
}

fn trigger_each(triggers: &Triggers, tenants: Vec<Arc<StoredTenant>>) {
    for tenant in tenants {
        trigger(triggers, ObjectRef::from_obj(&*tenant));
    }
}
