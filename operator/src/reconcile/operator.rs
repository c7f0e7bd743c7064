//! The clients and caches with which tenants are reconciled.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Instant,
};

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::{
    Client,
    api::PartialObjectMeta,
    runtime::{events::Recorder, reflector::Store},
};

use super::tenant_state::TenantState;
use crate::{
    api::StoredTenant, autoscale::Budget, config::Config, host_claims::HostClaims, identity::Seed,
    inventory::Inventory, mutex::lock, nats::Accounts, rollout::Rollout,
};

/// What all reconciliations share.
pub struct Operator {
    pub client: Client,
    pub config: Config,
    pub root: Seed,
    pub accounts: Accounts,
    pub inventory: Inventory,
    pub tenants: Store<StoredTenant>,
    /// With digests in place of their values.
    pub shared_secrets: Store<Secret>,
    pub shared_claims: Store<PartialObjectMeta<PersistentVolumeClaim>>,
    pub events: Recorder,
    pub started: Instant,
    pub budget: Mutex<Budget>,
    pub rollout: Mutex<Rollout>,
    pub host_claims: Mutex<HostClaims>,
    /// By tenant UID.
    pub tenant_states: Mutex<HashMap<String, TenantState>>,
}

impl Operator {
    /// The UIDs of the tenants that exist and are not being deleted.
    pub fn live_tenants(&self) -> HashSet<String> {
        let live = self.tenants.state().into_iter().filter(|tenant| tenant.metadata.deletion_timestamp.is_none());
        live.map(|tenant| tenant.uid().to_owned()).collect()
    }

    /// Frees what deleted tenants held in the operator.
    pub fn forget_deleted(&self) {
        let live = self.live_tenants();
        lock(&self.tenant_states).retain(|uid, _| live.contains(uid));
        lock(&self.budget).retain(|uid| live.contains(uid));
        lock(&self.rollout).retain(&live);
        lock(&self.host_claims).retain(&live);
    }
}
