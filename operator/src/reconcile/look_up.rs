//! What exists: objects from the caches, and reports from the pods themselves.

use std::net::IpAddr;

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
pub fn keep_only_digests(root: &Seed, secret: &mut Secret) {
    let key = root.derive("secret digests");
    let digests =
        secret.data.take().into_iter().flatten().map(|(name, value)| (name, key.derive(value.0).fingerprint()));
    let ObjectMeta { name, namespace, uid, resource_version, .. } = std::mem::take(&mut secret.metadata);
    let metadata = ObjectMeta { name, namespace, uid, resource_version, ..Default::default() };
    *secret = Secret { metadata, string_data: Some(digests.collect()), ..Default::default() };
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
