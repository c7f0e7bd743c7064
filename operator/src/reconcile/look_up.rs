//! What exists: objects from the caches, and reports from the pods themselves.

use std::{net::SocketAddr, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use k8s_openapi::api::core::v1::Secret;
use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};
use spoor_process::{MONITOR_PORT, report::Report};
use spoor_settings::SecretRef;

use super::{
    Operator,
    validate::{ClaimState, Surroundings},
};
use crate::{
    api::{Component, StoredTenant},
    autoscale::PodReport,
    identity::Seed,
    inventory::{Child, Children, Detail, Kind, Pod, Workload},
};

const REPORT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPORT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Observed {
    pub children: Children,
    /// From the ready pods that answered.
    pub reports: Vec<PodReport>,
}

impl Observed {
    pub fn workload(&self, component: Component) -> Option<&Workload> {
        self.of(component).find_map(|child| match &child.detail {
            Detail::Deployment(workload) => Some(workload),
            _ => None,
        })
    }

    /// The pods that have not ended, each with its UID.
    pub fn pods(&self, component: Component) -> impl Iterator<Item = (&str, &Pod)> {
        self.of(component).filter_map(|child| match &child.detail {
            Detail::Pod(pod) if !pod.finished => Some((child.uid.as_str(), pod)),
            _ => None,
        })
    }

    pub fn bus_problem(&self) -> Option<String> {
        self.reports
            .iter()
            .find_map(|pod| Some(format!("{}: {}", pod.component.name(), pod.report.bus_problem.as_ref()?)))
    }

    fn of(&self, component: Component) -> impl Iterator<Item = &Child> {
        self.children.values().map(|entry| &entry.child).filter(move |child| child.component == Some(component))
    }
}

pub struct ReportClient(Client<HttpConnector, Empty<Bytes>>);

impl Default for ReportClient {
    fn default() -> Self {
        // An idle connection to each of two thousand pods would take more memory than all else in the operator.
        Self(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http())
    }
}

impl ReportClient {
    async fn fetch(&self, address: SocketAddr) -> anyhow::Result<Report> {
        let exchange = async {
            let response = self.0.get(format!("http://{address}/status").parse()?).await?;
            let body = Limited::new(response.into_body(), MAX_REPORT_BYTES).collect().await;
            Ok(serde_json::from_slice(&body.map_err(anyhow::Error::from_boxed)?.to_bytes())?)
        };
        tokio::time::timeout(REPORT_TIMEOUT, exchange).await?
    }
}

impl Operator {
    pub(super) async fn look_up(&self, tenant: &StoredTenant) -> Observed {
        let mut observed =
            Observed { children: self.inventory.of_tenant(tenant.namespace(), tenant.uid()), reports: Vec::new() };
        let mut requests = Vec::new();
        for component in Component::ALL {
            for (uid, pod) in observed.pods(component) {
                let (Some(address), uid) = (pod.address, uid.to_owned()) else { continue };
                requests.push(async move {
                    let report = self.reports.fetch((address, MONITOR_PORT).into()).await;
                    let report = report.inspect_err(|error| tracing::debug!(%error, %address, "a pod gave no report"));
                    report.ok().map(|report| PodReport { uid, component, report })
                });
            }
        }
        observed.reports = futures::future::join_all(requests).await.into_iter().flatten().collect();
        observed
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

impl Surroundings for Operator {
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
