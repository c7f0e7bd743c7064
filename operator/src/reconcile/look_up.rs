//! What exists: objects from the caches, and reports from the pods themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use k8s_openapi::api::core::v1::Secret;
use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};
use spoor_process::MONITOR_PORT;
use spoor_settings::SecretRef;

use super::{
    observed::Observed,
    operator::Operator,
    pod_report,
    validate::{ClaimState, ReferencedObjects},
};
use crate::{
    api::{Component, Kind, StoredTenant},
    autoscale::PodReport,
    build::{self, Object},
    config::Config,
    identity::Seed,
    inventory::Child,
};

pub async fn look_up(operator: &Operator, tenant: &StoredTenant) -> Observed {
    let mut observed = Observed { children: operator.inventory.of_tenant(tenant), reports: Vec::new() };
    let mut requests = Vec::new();
    for component in Component::ALL {
        for (uid, pod) in observed.pods(component) {
            if let Some(address) = pod.address {
                requests.push(ask_pod(uid.to_owned(), component, address));
            }
        }
    }
    let answers = futures::future::join_all(requests).await;
    observed.reports = answers.into_iter().flatten().collect();
    observed
}

async fn ask_pod(uid: String, component: Component, address: IpAddr) -> Option<PodReport> {
    match pod_report::fetch((address, MONITOR_PORT).into()).await {
        Ok(report) => Some(PodReport { uid, component, report }),
        Err(error) => {
            tracing::debug!(%error, %address, "a pod gave no report");
            None
        }
    }
}

/// Replaces a Secret's values with keyed digests before it is cached: enough to notice a change, and no use to a thief.
/// Only the values of the mandatory outputs stay beside their digests, since each tenant needs a copy.
pub fn trim_secret(root: &Seed, config: &Config, secret: &mut Secret) {
    let ObjectMeta { name, namespace, uid, resource_version, .. } = std::mem::take(&mut secret.metadata);
    let is_providers = namespace.as_ref() == Some(&config.namespace);
    let needed = if is_providers { config.mandatory_outputs.secrets() } else { BTreeSet::new() };
    let digest_key = root.derive("secret digests");
    let (mut digests, mut kept) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in secret.data.take().unwrap_or_default() {
        digests.insert(key.clone(), digest_key.derive(&value.0).fingerprint());
        if needed.contains(&SecretRef { secret_name: name.clone().unwrap_or_default(), key: key.clone() }) {
            kept.insert(key, value);
        }
    }
    let metadata = ObjectMeta { name, namespace, uid, resource_version, ..Default::default() };
    *secret = Secret { metadata, data: Some(kept), string_data: Some(digests), ..Default::default() };
}

/// The tenant's copy of what the mandatory outputs need, as far as that exists. `None` if they need nothing.
pub fn mandatory_outputs_secret(operator: &Operator, tenant: &StoredTenant) -> Option<Object> {
    let needed = operator.config.mandatory_outputs.secrets();
    if needed.is_empty() {
        return None;
    }
    let mut values = BTreeMap::new();
    for original in needed {
        let name = ObjectRef::new(&original.secret_name).within(&operator.config.namespace);
        if let Some(secret) = operator.shared_secrets.get(&name)
            && let Some(value) = secret.data.as_ref().and_then(|data| data.get(&original.key))
        {
            values.insert(original, value.clone());
        }
    }
    Some(build::mandatory_outputs_secret(tenant, values))
}

impl ReferencedObjects for Operator {
    fn secret_digest(&self, namespace: &str, secret: &SecretRef) -> Option<String> {
        let shared = self.shared_secrets.get(&ObjectRef::new(&secret.secret_name).within(namespace))?;
        shared.string_data.as_ref()?.get(&secret.key).cloned()
    }

    fn is_shared_claim(&self, namespace: &str, name: &str) -> bool {
        self.shared_claims.get(&ObjectRef::new(name).within(namespace)).is_some()
    }

    fn claim(&self, namespace: &str, name: &str) -> Option<ClaimState> {
        let Child { tenant, tenant_uid, component, .. } =
            self.inventory.get(namespace, Kind::PersistentVolumeClaim, name)?.child;
        let owner =
            self.tenants.get(&ObjectRef::new(&tenant).within(namespace)).filter(|owner| owner.uid() == tenant_uid);
        Some(ClaimState { component, owner: owner.map(|_| tenant) })
    }
}
