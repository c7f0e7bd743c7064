//! What the inventory keeps of one object that belongs to a tenant.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
};

use k8s_openapi::{api::core::v1::ContainerStatus, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{ResourceExt, api::ObjectMeta};

use super::partial_object::{PartialObject, PartialStatus};
use crate::api::{self, Component, FALSE, IngressClaim, Kind, TRUE};

/// What is remembered of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub uid: String,
    pub tenant: String,
    pub tenant_uid: String,
    pub component: Option<Component>,
    /// Changes when anybody edits the object, and not when only its status changes.
    pub revision: u64,
    pub detail: Detail,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Detail {
    #[default]
    None,
    Secret {
        credential_generation: u32,
    },
    Claim {
        class: Option<String>,
        size: String,
    },
    /// Its host, and when it was created.
    Ingress(IngressClaim),
    Deployment(Workload),
    Pod(Pod),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// From [`api::TEMPLATE_ANNOTATION`].
    pub template_digest: String,
    /// From [`api::INPUTS_ANNOTATION`].
    pub inputs_digest: String,
    pub replicas: u32,
    pub ready: u32,
    /// Every pod is of the present template, and ready.
    pub rolled_out: bool,
    /// Why pods cannot be created, as under a quota.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    /// Set while it is ready.
    pub address: Option<IpAddr>,
    pub finished: bool,
    pub problem: Option<String>,
}

impl Child {
    pub fn new(kind: Kind, object: &PartialObject) -> Self {
        let detail = match kind {
            Kind::Secret => {
                let generation = annotation(object, api::GENERATION_ANNOTATION);
                Detail::Secret { credential_generation: generation.parse().unwrap_or(0) }
            }
            Kind::PersistentVolumeClaim => {
                let size = object.spec.resources.requests.as_ref().and_then(|requests| requests.get("storage"));
                Detail::Claim {
                    class: object.spec.storage_class_name.clone(),
                    size: size.cloned().unwrap_or_default().0,
                }
            }
            Kind::Deployment => Detail::Deployment(Workload::new(object)),
            Kind::Pod => Detail::Pod(Pod::new(&object.status)),
            Kind::Ingress => Detail::Ingress(IngressClaim {
                host: object.spec.rules.first().map(|rule| rule.host.clone()).unwrap_or_default(),
                claimed_at: MicroTime(object.creation_timestamp().map(|time| time.0).unwrap_or_default()),
            }),
            Kind::NetworkPolicy | Kind::Service | Kind::PodDisruptionBudget => Detail::None,
        };
        let component = label(object, api::COMPONENT_LABEL);
        Self {
            uid: object.uid().unwrap_or_default(),
            tenant: label(object, api::TENANT_LABEL),
            tenant_uid: label(object, api::TENANT_UID_LABEL),
            component: Component::ALL.into_iter().find(|candidate| candidate.name() == component),
            revision: revision(kind, &object.metadata),
            detail,
        }
    }
}

impl Workload {
    fn new(deployment: &PartialObject) -> Self {
        let PartialObject { metadata, spec, status } = deployment;
        let status_is_current = status.observed_generation == metadata.generation;
        let counts = [status.replicas, status.updated_replicas, status.ready_replicas];
        Self {
            template_digest: annotation(deployment, api::TEMPLATE_ANNOTATION),
            inputs_digest: annotation(deployment, api::INPUTS_ANNOTATION),
            replicas: spec.replicas,
            ready: status.ready_replicas,
            rolled_out: status_is_current && counts.iter().all(|&count| count == spec.replicas),
            problem: status.condition("ReplicaFailure", TRUE).and_then(|failure| failure.message.clone()),
        }
    }
}

impl Pod {
    fn new(status: &PartialStatus) -> Self {
        let ready = status.condition("Ready", TRUE).is_some();
        let unschedulable = status.condition("PodScheduled", FALSE).and_then(|condition| condition.message.clone());
        Self {
            address: if ready { status.pod_ip } else { None },
            finished: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
            problem: unschedulable.or_else(|| status.container_statuses.iter().find_map(container_problem)),
        }
    }
}

/// The last line of a container that keeps failing, or the kubelet's reason for not starting it.
fn container_problem(container: &ContainerStatus) -> Option<String> {
    if container.ready {
        return None;
    }
    if let Some(last_state) = &container.last_state
        && let Some(terminated) = &last_state.terminated
        && let Some(log) = &terminated.message
        && let Some(last_line) = log.lines().last()
    {
        return Some(last_line.to_owned());
    }
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    waiting.message.clone()
}

fn revision(kind: Kind, metadata: &ObjectMeta) -> u64 {
    // Secrets and Services have no generation. Claims have none either, but other controllers keep editing them.
    let version = match kind {
        Kind::Secret | Kind::Service => metadata.resource_version.as_ref(),
        _ => None,
    };
    let owners: Vec<_> = metadata.owner_references.iter().flatten().map(|owner| &owner.uid).collect();
    hash_of(&(metadata.generation, version, &metadata.labels, owners))
}

fn label(object: &PartialObject, key: &str) -> String {
    object.labels().get(key).cloned().unwrap_or_default()
}

fn annotation(object: &PartialObject, key: &str) -> String {
    object.annotations().get(key).cloned().unwrap_or_default()
}

/// For comparisons within one run of the operator.
pub fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
