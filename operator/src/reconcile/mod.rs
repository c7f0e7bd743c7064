//! One tenant, in five steps: look up, validate, build, apply, report.

pub(crate) mod apply;
mod look_up;
pub mod status;
pub mod validate;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::{
    Client,
    api::PartialObjectMeta,
    runtime::{controller::Action, events::Recorder, reflector::Store},
};
use spoor_bus::layout::Quota;

pub use self::look_up::{Observed, ReportClient, keep_only_digests};
use self::{
    apply::ApplyError,
    status::{Outcome, Upgrade, Written},
    validate::Valid,
};
use crate::{
    api::{Component, GpuMode, StoredTenant, TenantSpec},
    autoscale::{Budget, Meter, Request, decide},
    build,
    build::{Blueprint, Object},
    config::Config,
    identity,
    identity::{Credentials, IdentityError, Seed, TenantKeys, Validity},
    inventory::{Detail, Inventory, Kind},
    nats::{Accounts, TenantAccount},
    rollout::Rollout,
};

/// How often a settled tenant's pods are asked for their reports, and how often when something depends on the answer.
const RELAXED: Duration = Duration::from_secs(15);
const ATTENTIVE: Duration = Duration::from_secs(5);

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
    pub reports: ReportClient,
    pub events: Recorder,
    pub started: Instant,
    pub budget: Mutex<Budget>,
    pub rollout: Mutex<Rollout>,
    /// By tenant UID.
    pub memories: Mutex<HashMap<String, Memory>>,
}

/// What is kept between a tenant's reconciliations. Losing it costs only a little time.
#[derive(Default)]
pub struct Memory {
    meter: Meter,
    gpu_wanted: Option<u32>,
    credentials: Option<(u32, Validity, Credentials)>,
    written: Option<Written>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReconcileError {
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error("cannot write the status: {0}")]
    Status(#[from] kube::Error),
}

pub async fn reconcile(tenant: Arc<StoredTenant>, operator: Arc<Operator>) -> Result<Action, ReconcileError> {
    if tenant.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let started = Instant::now();
    // One tenant is never reconciled twice at once, so its memory can be taken out for the duration.
    let mut memory = lock(&operator.memories).remove(tenant.uid()).unwrap_or_default();
    let action = operator.reconcile(&tenant, &mut memory).await;
    lock(&operator.memories).insert(tenant.uid().to_owned(), memory);
    metrics::histogram!("spoor_operator_reconcile_seconds").record(started.elapsed());
    action
}

impl Operator {
    async fn reconcile(&self, tenant: &StoredTenant, memory: &mut Memory) -> Result<Action, ReconcileError> {
        let observed = self.look_up(tenant).await;
        let outcome = match validate::validate(tenant, &self.config, self) {
            Ok(valid) => self.converge(tenant, valid, &observed, memory).await?,
            Err(mistakes) => {
                self.keep_certificates_fresh(tenant, &observed, memory).await?;
                Outcome::invalid(mistakes)
            }
        };
        let observed = Observed { children: self.inventory.of_tenant(tenant.namespace(), tenant.uid()), ..observed };
        self.report(tenant, &observed, &outcome, memory).await?;

        let renewal = memory.credentials.as_ref().map_or(u64::MAX, |(_, validity, _)| validity.renews());
        let pace = if outcome.needs_attention() { ATTENTIVE } else { RELAXED };
        Ok(Action::requeue(pace.min(Duration::from_secs(renewal.saturating_sub(identity::now()).max(1)))))
    }

    async fn converge(
        &self,
        tenant: &StoredTenant,
        Valid { spec, secret_digests }: Valid,
        observed: &Observed,
        memory: &mut Memory,
    ) -> Result<Outcome, IdentityError> {
        let account = TenantAccount {
            name: format!("{}/{}", tenant.namespace(), tenant.name()),
            uid: tenant.uid().to_owned(),
            generation: spec.credential_generation,
            quota: Quota {
                flow_bytes: i64::from(spec.storage.buffer_mib) << 20,
                replicas: self.config.nats.stream_replicas,
            },
        };
        let (gpu_wanted, gpu_granted) = self.scale(tenant, &spec, observed, memory);
        let (secret, nats_account) = self.secret(tenant, spec.credential_generation, memory)?;
        let blueprint = Blueprint {
            config: &self.config,
            tenant,
            spec: &spec,
            secret_digests: &secret_digests,
            keys_fingerprint: &TenantKeys::new(&self.root, tenant.uid(), spec.credential_generation).fingerprint(),
            private_nats_authority: self.accounts.authority().is_some(),
            gpu_replicas: if spec.gpu.mode == GpuMode::External { spec.gpu.replicas } else { Some(gpu_granted) },
        };
        let objects: Vec<Object> = [secret].into_iter().chain(build::objects(&blueprint)).collect();

        let upgrade = self.take_turn(tenant, &objects, observed);
        let (provisioned, applied) = tokio::join!(
            self.accounts.ensure(&account, observed.bus_problem().is_some()),
            self.apply(tenant, objects, upgrade == Upgrade::Waiting),
        );
        Ok(Outcome {
            spec: Ok(Box::new(spec)),
            apply_problem: applied.err().as_ref().map(ApplyError::to_string),
            account: provisioned.map(|()| nats_account).map_err(|error| format!("{error:#}")),
            gpu_wanted,
            gpu_granted,
            upgrade,
        })
    }

    /// The GPU pods that the tenant wants, and those that it gets.
    fn scale(&self, tenant: &StoredTenant, spec: &TenantSpec, observed: &Observed, memory: &mut Memory) -> (u32, u32) {
        let (gpu, now) = (&spec.gpu, self.started.elapsed().as_secs_f64());
        let keep_seconds = if gpu.enabled() { 2 * (gpu.scale_up_seconds + gpu.scale_down_seconds) + 60 } else { 0 };
        memory.meter.read(now, &observed.reports, keep_seconds.into());
        let present = observed.workload(Component::Gpu).map_or(0, |workload| workload.replicas);
        let pods = match gpu.mode {
            _ if spec.paused => 0,
            GpuMode::External => gpu.replicas.unwrap_or(present),
            GpuMode::Auto => decide(gpu, memory.gpu_wanted.unwrap_or(present), &memory.meter.history),
        };
        memory.gpu_wanted = Some(pods);
        let request = Request { pods, priority: gpu.priority, external: gpu.mode == GpuMode::External };
        let taken = if pods > 0 { self.inventory.gpus_taken() } else { HashMap::new() };
        (pods, lock(&self.budget).grant(tenant.uid(), request, &taken, now))
    }

    /// The tenant's Secret as it should be now, and its account's public key.
    fn secret(
        &self,
        tenant: &StoredTenant,
        generation: u32,
        memory: &mut Memory,
    ) -> Result<(Object, String), IdentityError> {
        let keys = TenantKeys::new(&self.root, tenant.uid(), generation);
        let validity = keys.validity(self.config.certificate_seconds, identity::now());
        let credentials = match memory.credentials.take() {
            Some((issued_for, span, credentials)) if (issued_for, span) == (generation, validity) => credentials,
            _ => keys.credentials(validity)?,
        };
        let (.., credentials) = memory.credentials.insert((generation, validity, credentials));
        Ok((
            build::secret::build(tenant, generation, credentials, self.accounts.authority()),
            credentials.account.clone(),
        ))
    }

    /// A tenant whose spec has gone wrong keeps running as it was, which it can only do with valid certificates.
    async fn keep_certificates_fresh(
        &self,
        tenant: &StoredTenant,
        observed: &Observed,
        memory: &mut Memory,
    ) -> Result<(), IdentityError> {
        let secret = observed.children.get(&(Kind::Secret, build::secret::name(tenant)));
        if let Some(&Detail::Secret { credential_generation }) = secret.map(|entry| &entry.child.detail) {
            let (secret, _) = self.secret(tenant, credential_generation, memory)?;
            if let Err(error) = self.apply_one(tenant, secret).await {
                tracing::warn!(%error, "cannot renew the certificates");
            }
        }
        Ok(())
    }

    /// A restart that the tenant's author did not cause waits for a turn, unless the tenant is down anyway.
    fn take_turn(&self, tenant: &StoredTenant, objects: &[Object], observed: &Observed) -> Upgrade {
        let outdated = objects.iter().any(|object| apply::is_upgrade(object, &observed.children));
        let essential = || Component::ESSENTIAL.into_iter().filter_map(|component| observed.workload(component));
        let mut rollout = lock(&self.rollout);
        if outdated && essential().all(|workload| workload.ready > 0) {
            return if rollout.ask(tenant.uid()) { Upgrade::Rolling } else { Upgrade::Waiting };
        }
        if !outdated && essential().all(|workload| workload.rolled_out) {
            rollout.finish(tenant.uid());
        }
        if rollout.has_turn(tenant.uid()) { Upgrade::Rolling } else { Upgrade::Done }
    }

    /// The UIDs of the tenants that exist and are not being deleted.
    pub fn live_tenants(&self) -> HashSet<String> {
        let live = self.tenants.state().into_iter().filter(|tenant| tenant.metadata.deletion_timestamp.is_none());
        live.map(|tenant| tenant.uid().to_owned()).collect()
    }

    /// Frees what deleted tenants held in the operator.
    pub fn forget_deleted(&self) {
        let live = self.live_tenants();
        lock(&self.memories).retain(|uid, _| live.contains(uid));
        lock(&self.budget).retain(|uid| live.contains(uid));
        lock(&self.rollout).retain(&live);
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
