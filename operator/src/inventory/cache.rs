//! Keeps the inventory in step with watches and with the operator's own writes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Mutex,
};

use kube::{
    ResourceExt,
    runtime::{reflector::ObjectRef, watcher::Event},
};

use super::{
    child::{Child, Detail},
    partial_object::{PartialObject, resource_version},
};
use crate::{
    api::{Component, Kind, StoredTenant},
    mutex::lock,
};

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub child: Child,
    pub resource_version: u64,
    pub applied: Option<Applied>,
}

/// What the operator last applied, and the revision that came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    pub manifest_hash: u64,
    pub revision: u64,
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
        lock(&self.state).listed.len() == Kind::ALL.len()
    }

    pub fn of_tenant(&self, tenant: &StoredTenant) -> Children {
        let state = lock(&self.state);
        let mut own = Children::new();
        let Some(children) = state.namespaces.get(tenant.namespace()) else { return own };
        for (key, entry) in children {
            if entry.child.tenant_uid == tenant.uid() {
                own.insert(key.clone(), entry.clone());
            }
        }
        own
    }

    pub fn get(&self, namespace: &str, kind: Kind, name: &str) -> Option<Entry> {
        lock(&self.state).namespaces.get(namespace)?.get(&(kind, name.to_owned())).cloned()
    }

    /// By tenant UID, the GPUs that are taken: by pods that are asked for, or by those that have not ended yet.
    pub fn gpus_taken(&self) -> HashMap<String, u32> {
        let state = lock(&self.state);
        let mut counts: HashMap<&str, (u32, u32)> = HashMap::new();
        for Entry { child, .. } in state.namespaces.values().flat_map(Children::values) {
            if child.component != Some(Component::Gpu) {
                continue;
            }
            let (asked, running) = counts.entry(&child.tenant_uid).or_default();
            match &child.detail {
                Detail::Deployment(workload) => *asked = workload.replicas,
                Detail::Pod(pod) if !pod.finished => *running += 1,
                _ => {}
            }
        }
        counts.into_iter().map(|(uid, (asked, running))| (uid.to_owned(), asked.max(running))).collect()
    }

    /// Takes in an event of a watch. Returns the tenants that it matters to.
    pub fn observe(&self, kind: Kind, event: Event<PartialObject>) -> Vec<ObjectRef<StoredTenant>> {
        let mut state = lock(&self.state);
        match event {
            Event::Init => {
                state.listing.insert(kind, HashSet::new());
                Vec::new()
            }
            Event::InitApply(object) => {
                state.listing.entry(kind).or_default().extend(object.metadata.uid.clone());
                state.put(kind, &object, None)
            }
            Event::Apply(object) => state.put(kind, &object, None),
            Event::Delete(object) => state.remove(kind, |child| Some(&child.uid) == object.metadata.uid.as_ref()),
            Event::InitDone => {
                let seen = state.listing.remove(&kind).unwrap_or_default();
                state.listed.insert(kind);
                state.remove(kind, |child| !seen.contains(&child.uid))
            }
        }
    }

    /// Takes in the answer to a write, with the hash of what was applied if that was the whole object.
    pub fn record(&self, kind: Kind, object: PartialObject, manifest_hash: Option<u64>) {
        lock(&self.state).put(kind, &object, manifest_hash);
    }

    pub fn forget(&self, kind: Kind, uid: &str) {
        lock(&self.state).remove(kind, |child| child.uid == uid);
    }
}

impl State {
    fn put(&mut self, kind: Kind, object: &PartialObject, manifest_hash: Option<u64>) -> Vec<ObjectRef<StoredTenant>> {
        let namespace = object.namespace().unwrap_or_default();
        let child = Child::new(kind, object);
        let children = self.namespaces.entry(namespace.clone()).or_default();
        let entry = children.entry((kind, object.name_any())).or_default();
        if let Some(manifest_hash) = manifest_hash {
            entry.applied = Some(Applied { manifest_hash, revision: child.revision });
        }
        let version = resource_version(&object.metadata);
        if version < entry.resource_version {
            return Vec::new();
        }
        entry.resource_version = version;
        if entry.child == child {
            return Vec::new();
        }

        // An object that changes hands concerns both tenants.
        let mut affected = Vec::new();
        for tenant in [&entry.child.tenant, &child.tenant] {
            if !tenant.is_empty() {
                affected.push(ObjectRef::new(tenant).within(&namespace));
            }
        }
        entry.child = child;
        affected
    }

    fn remove(&mut self, kind: Kind, is_gone: impl Fn(&Child) -> bool) -> Vec<ObjectRef<StoredTenant>> {
        let mut affected = Vec::new();
        for (namespace, children) in &mut self.namespaces {
            let removed = children.extract_if(.., |(its_kind, _), entry| *its_kind == kind && is_gone(&entry.child));
            for (_, entry) in removed {
                affected.push(ObjectRef::new(&entry.child.tenant).within(namespace));
            }
        }
        self.namespaces.retain(|_, children| !children.is_empty());
        affected
    }
}
