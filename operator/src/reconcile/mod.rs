//! One tenant, in five steps: look up, validate, build, apply, status.

mod apply;
mod credentials;
mod look_up;
mod observed;
mod operator;
mod outcome;
mod pod_report;
mod publish;
mod scale;
pub mod status;
mod tenant_state;
mod upgrade;
pub mod validate;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::runtime::controller::Action;
use spoor_bus::layout::Quota;

pub use self::{
    look_up::trim_secret,
    observed::Observed,
    operator::Operator,
    outcome::{GpuPods, Outcome, Upgrade},
    publish::resume_host_claims,
};
use self::{tenant_state::TenantState, validate::Valid};
use crate::{
    api::{GpuMode, StoredTenant, TenantSpec},
    build::{self, BuildContext},
    config::Config,
    identity::{self, IdentityError, TenantKeys},
    mutex::lock,
    nats::TenantAccount,
};

/// How often a settled tenant's pods are asked for their reports.
const SETTLED_INTERVAL: Duration = Duration::from_secs(15);
/// How often they are asked when something depends on the answer.
const UNSETTLED_INTERVAL: Duration = Duration::from_secs(5);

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
    // One tenant is never reconciled twice at once, so its state can be taken out for the duration.
    let mut state = lock(&operator.tenant_states).remove(tenant.uid()).unwrap_or_default();
    let action = run_steps(&operator, &tenant, &mut state).await;
    lock(&operator.tenant_states).insert(tenant.uid().to_owned(), state);
    metrics::histogram!("spoor_operator_reconcile_seconds").record(started.elapsed());
    action
}

async fn run_steps(
    operator: &Operator,
    tenant: &StoredTenant,
    state: &mut TenantState,
) -> Result<Action, ReconcileError> {
    let mut observed = look_up::look_up(operator, tenant).await;
    let outcome = match validate::validate(tenant, &operator.config, operator) {
        Ok(valid) => build_and_apply(operator, tenant, valid, &observed, state).await?,
        Err(mistakes) => {
            credentials::renew_existing(operator, tenant, &observed, state).await?;
            Outcome::invalid(mistakes)
        }
    };
    // The status describes what has just been applied.
    observed.children = operator.inventory.of_tenant(tenant);
    status::write(operator, tenant, &observed, &outcome, state).await?;
    Ok(Action::requeue(requeue_delay(&outcome, state)))
}

async fn build_and_apply(
    operator: &Operator,
    tenant: &StoredTenant,
    Valid { mut spec, secret_digests, mandate }: Valid,
    observed: &Observed,
    state: &mut TenantState,
) -> Result<Outcome, IdentityError> {
    let keys = TenantKeys::new(&operator.root, tenant.uid(), spec.credential_generation);
    let gpu_pods = scale::gpu_pods(operator, tenant, &spec, observed, state);
    let ingress = publish::claim_host(operator, tenant, &mut spec);
    let context = BuildContext {
        config: &operator.config,
        tenant,
        spec: &spec,
        secret_digests: &secret_digests,
        keys_fingerprint: &keys.fingerprint(),
        private_nats_authority: operator.accounts.authority().is_some(),
        gpu_replicas: if spec.gpu.mode == GpuMode::External { spec.gpu.replicas } else { Some(gpu_pods.granted) },
    };
    let credentials = credentials::current(operator, tenant, spec.credential_generation, state)?;
    let authority = operator.accounts.authority();
    let mut objects = vec![build::credentials_secret(tenant, spec.credential_generation, credentials, authority)];
    objects.extend(look_up::mandatory_outputs_secret(operator, tenant));
    objects.extend(build::objects(&context));
    let blocked = build::blocked_destinations(&context);

    let upgrade = upgrade::take_turn(operator, tenant, &objects, observed);
    let account = nats_account(&operator.config, tenant, &spec);
    let (provisioned, applied) = tokio::join!(
        operator.accounts.ensure(&account, observed.bus_problem().is_some()),
        apply::all(operator, tenant, objects, upgrade),
    );
    Ok(Outcome {
        spec: Ok(Box::new(spec)),
        apply_problem: applied.err().map(|error| error.to_string()),
        account: match provisioned {
            Ok(()) => Ok(credentials.account.clone()),
            Err(error) => Err(format!("{error:#}")),
        },
        gpu_pods,
        upgrade,
        ingress,
        blocked,
        mandate,
    })
}

fn nats_account(config: &Config, tenant: &StoredTenant, spec: &TenantSpec) -> TenantAccount {
    TenantAccount {
        name: format!("{}/{}", tenant.namespace(), tenant.name()),
        uid: tenant.uid().to_owned(),
        generation: spec.credential_generation,
        quota: Quota { flow_bytes: i64::from(spec.storage.buffer_mib) << 20, replicas: config.nats.stream_replicas },
    }
}

/// The next reconciliation comes in time to renew the certificates.
fn requeue_delay(outcome: &Outcome, state: &TenantState) -> Duration {
    let interval = if outcome.needs_attention() { UNSETTLED_INTERVAL } else { SETTLED_INTERVAL };
    let Some(issued) = &state.issued else { return interval };
    let seconds_to_renewal = issued.validity.renews().saturating_sub(identity::now());
    interval.min(Duration::from_secs(seconds_to_renewal.max(1)))
}
