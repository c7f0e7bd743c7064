//! A small cache of the objects that belong to tenants.
//!
//! It keeps a few fields of each, so that ten thousand objects fit in a few megabytes, and never a Secret's data. The
//! answer to each write goes straight in, so the operator does not repeat a write because its watch is behind.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
    sync::{Mutex, MutexGuard, PoisonError},
};

use k8s_openapi::{
    api::{apps::v1 as apps, core::v1 as core, networking::v1 as networking, policy::v1 as policy},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::Event,
};
use serde::{Deserialize, Deserializer};

use crate::{api, api::Component};

/// In the order in which they are applied: nothing runs before its policies and credentials exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Secret,
    NetworkPolicy,
    Service,
    Ingress,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    Deployment,
    /// Watched, never written.
    Pod,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Secret,
        Self::NetworkPolicy,
        Self::Service,
        Self::Ingress,
        Self::PodDisruptionBudget,
        Self::PersistentVolumeClaim,
        Self::Deployment,
        Self::Pod,
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Secret => ApiResource::erase::<core::Secret>(&()),
            Self::NetworkPolicy => ApiResource::erase::<networking::NetworkPolicy>(&()),
            Self::Service => ApiResource::erase::<core::Service>(&()),
            Self::Ingress => ApiResource::erase::<networking::Ingress>(&()),
            Self::PodDisruptionBudget => ApiResource::erase::<policy::PodDisruptionBudget>(&()),
            Self::PersistentVolumeClaim => ApiResource::erase::<core::PersistentVolumeClaim>(&()),
            Self::Deployment => ApiResource::erase::<apps::Deployment>(&()),
            Self::Pod => ApiResource::erase::<core::Pod>(&()),
        }
    }
}

/// An object of any [`Kind`], decoded only as far as the operator needs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Skimmed {
    #[serde(deserialize_with = "skim_metadata")]
    pub metadata: ObjectMeta,
    spec: SkimmedSpec,
    status: SkimmedStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SkimmedSpec {
    replicas: u32,
    storage_class_name: Option<String>,
    resources: core::VolumeResourceRequirements,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SkimmedStatus {
    observed_generation: Option<i64>,
    replicas: u32,
    updated_replicas: u32,
    ready_replicas: u32,
    phase: String,
    #[serde(rename = "podIP")]
    pod_ip: Option<IpAddr>,
    conditions: Option<Vec<core::PodCondition>>,
    container_statuses: Vec<core::ContainerStatus>,
}

/// Leaves out the managed fields, which are most of an object.
fn skim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kept {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
        owner_references: Option<Vec<OwnerReference>>,
    }
    let Kept { name, namespace, uid, resource_version, generation, labels, annotations, owner_references } =
        Kept::deserialize(deserializer)?;
    let rest = ObjectMeta::default();
    Ok(ObjectMeta { name, namespace, uid, resource_version, generation, labels, annotations, owner_references, ..rest })
}

impl Resource for Skimmed {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// What is remembered of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub uid: String,
    pub tenant: String,
    pub tenant_uid: String,
    pub component: Option<Component>,
    /// Changes when anybody edits the object, and not when only its status changes.
    pub edition: u64,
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
    Deployment(Workload),
    Pod(Pod),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub template: String,
    pub inputs: String,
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
    pub fn new(kind: Kind, Skimmed { metadata, spec, status }: Skimmed) -> Self {
        let get = |map: &Option<BTreeMap<String, String>>, key| map.as_ref().and_then(|map| map.get(key)).cloned();
        let label = |key| get(&metadata.labels, key).unwrap_or_default();
        let annotation = |key| get(&metadata.annotations, key).unwrap_or_default();
        let condition = |name: &str, value: &str| {
            status.conditions.iter().flatten().find(|condition| condition.type_ == name && condition.status == value)
        };
        let message = |name, value| condition(name, value).and_then(|condition| condition.message.clone());
        let detail = match kind {
            Kind::Secret => {
                Detail::Secret { credential_generation: annotation(api::GENERATION_ANNOTATION).parse().unwrap_or(0) }
            }
            Kind::PersistentVolumeClaim => Detail::Claim {
                class: spec.storage_class_name,
                size: spec.resources.requests.and_then(|mut all| all.remove("storage")).unwrap_or_default().0,
            },
            Kind::Deployment => Detail::Deployment(Workload {
                template: annotation(api::TEMPLATE_ANNOTATION),
                inputs: annotation(api::INPUTS_ANNOTATION),
                replicas: spec.replicas,
                ready: status.ready_replicas,
                rolled_out: status.observed_generation == metadata.generation
                    && [status.replicas, status.updated_replicas, status.ready_replicas] == [spec.replicas; 3],
                problem: message("ReplicaFailure", "True"),
            }),
            Kind::Pod => Detail::Pod(Pod {
                address: condition("Ready", "True").and(status.pod_ip),
                finished: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
                problem: message("PodScheduled", "False")
                    .or_else(|| status.container_statuses.iter().find_map(trouble)),
            }),
            _ => Detail::None,
        };
        // Secrets and Services have no generation. Claims have none either, but other controllers keep editing them.
        let version = metadata.resource_version.as_ref().filter(|_| matches!(kind, Kind::Secret | Kind::Service));
        let owners: Vec<_> = metadata.owner_references.iter().flatten().map(|owner| &owner.uid).collect();
        let component = label(api::COMPONENT_LABEL);
        Self {
            edition: digest(&(metadata.generation, version, &metadata.labels, owners)),
            tenant: label(api::TENANT_LABEL),
            tenant_uid: label(api::TENANT_UID_LABEL),
            component: Component::ALL.into_iter().find(|candidate| candidate.name() == component),
            uid: metadata.uid.unwrap_or_default(),
            detail,
        }
    }
}

/// The last line of a container that keeps failing, or the kubelet's reason for not starting it.
fn trouble(container: &core::ContainerStatus) -> Option<String> {
    let last_words =
        || Some(container.last_state.as_ref()?.terminated.as_ref()?.message.as_ref()?.lines().last()?.to_owned());
    let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref()?.message.clone());
    last_words().or(waiting).filter(|_| !container.ready)
}

/// For comparisons within one run of the operator.
pub fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub child: Child,
    pub resource_version: u64,
    /// The digest of what the operator last applied, and the edition that came of it.
    pub applied: Option<(u64, u64)>,
}

/// Objects of one namespace, by kind and name.
pub type Children = BTreeMap<(Kind, String), Entry>;

#[derive(Default)]
pub struct Inventory {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    namespaces: HashMap<String, Children>,
    /// For each kind that is being listed, the UIDs seen so far.
    listing: HashMap<Kind, HashSet<String>>,
    listed: HashSet<Kind>,
}

impl Inventory {
    pub fn is_complete(&self) -> bool {
        self.state().listed.len() == Kind::ALL.len()
    }

    pub fn of_tenant(&self, namespace: &str, uid: &str) -> Children {
        let state = self.state();
        let own =
            state.namespaces.get(namespace).into_iter().flatten().filter(|(_, entry)| entry.child.tenant_uid == uid);
        own.map(|(key, entry)| (key.clone(), entry.clone())).collect()
    }

    pub fn get(&self, namespace: &str, kind: Kind, name: &str) -> Option<Entry> {
        self.state().namespaces.get(namespace)?.get(&(kind, name.to_owned())).cloned()
    }

    /// By tenant UID, the GPUs that are taken: by pods that are asked for, or by those that have not ended yet.
    pub fn gpus_taken(&self) -> HashMap<String, u32> {
        let state = self.state();
        let mut counts: HashMap<&str, (u32, u32)> = HashMap::new();
        let children = state.namespaces.values().flat_map(Children::values).map(|entry| &entry.child);
        for child in children.filter(|child| child.component == Some(Component::Gpu)) {
            let (asked, running) = counts.entry(&child.tenant_uid).or_default();
            match &child.detail {
                Detail::Deployment(workload) => *asked = workload.replicas,
                Detail::Pod(pod) if !pod.finished => *running += 1,
                _ => {}
            }
        }
        counts.into_iter().map(|(uid, (asked, running))| (uid.to_owned(), asked.max(running))).collect()
    }

    /// Takes in an event of a watch. Returns the namespaces and names of the tenants that it matters to.
    pub fn observe(&self, kind: Kind, event: Event<Skimmed>) -> Vec<(String, String)> {
        let mut state = self.state();
        match event {
            Event::Init => {
                state.listing.insert(kind, HashSet::new());
                Vec::new()
            }
            Event::InitApply(object) => {
                state.listing.entry(kind).or_default().extend(object.metadata.uid.clone());
                state.put(kind, object, None)
            }
            Event::Apply(object) => state.put(kind, object, None),
            Event::Delete(object) => state.remove(kind, |child| Some(&child.uid) == object.metadata.uid.as_ref()),
            Event::InitDone => {
                let seen = state.listing.remove(&kind).unwrap_or_default();
                state.listed.insert(kind);
                state.remove(kind, |child| !seen.contains(&child.uid))
            }
        }
    }

    /// Takes in the answer to a write, with the digest of what was applied if that was the whole object.
    pub fn record(&self, kind: Kind, object: Skimmed, applied: Option<u64>) {
        self.state().put(kind, object, applied);
    }

    pub fn forget(&self, kind: Kind, uid: &str) {
        self.state().remove(kind, |child| child.uid == uid);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn put(&mut self, kind: Kind, object: Skimmed, applied: Option<u64>) -> Vec<(String, String)> {
        let ObjectMeta { namespace, name, .. } = &object.metadata;
        let (namespace, name) = (namespace.clone().unwrap_or_default(), name.clone().unwrap_or_default());
        let (resource_version, child) = (resource_version(&object.metadata), Child::new(kind, object));
        let entry = self.namespaces.entry(namespace.clone()).or_default().entry((kind, name)).or_default();
        if let Some(applied) = applied {
            entry.applied = Some((applied, child.edition));
        }
        if resource_version < entry.resource_version {
            return Vec::new();
        }
        entry.resource_version = resource_version;
        if entry.child == child {
            return Vec::new();
        }
        let before = std::mem::replace(&mut entry.child, child);
        let tenants = [before.tenant, entry.child.tenant.clone()].into_iter().filter(|tenant| !tenant.is_empty());
        tenants.map(|tenant| (namespace.clone(), tenant)).collect()
    }

    fn remove(&mut self, kind: Kind, gone: impl Fn(&Child) -> bool) -> Vec<(String, String)> {
        let mut affected = Vec::new();
        self.namespaces.retain(|namespace, children| {
            let removed = children.extract_if(.., |(other, _), entry| *other == kind && gone(&entry.child));
            affected.extend(removed.map(|(_, entry)| (namespace.clone(), entry.child.tenant)));
            !children.is_empty()
        });
        affected
    }
}

/// Resource versions of one kind are integers that only grow.
pub fn resource_version(metadata: &ObjectMeta) -> u64 {
    metadata.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
}
