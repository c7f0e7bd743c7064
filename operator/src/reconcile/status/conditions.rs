//! The rules that decide each of a tenant's conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{
    inputs, outputs,
    state::{State, fails, holds, no_report_from},
};
use crate::{
    api::{Component, FALSE, GpuMode, StoredTenant, TenantSpec, TenantStatus},
    reconcile::{
        observed::Observed,
        outcome::{GpuPods, Outcome, Upgrade},
    },
};

const UP_TO_DATE: &str = "UpToDate";

// The reasons for which a condition is false while nothing is wrong.
pub const STARTING: &str = "Starting";
pub const PAUSED: &str = "Paused";
pub const WAITING_FOR_TURN: &str = "WaitingForTurn";
pub const UPGRADING: &str = "Upgrading";

/// The API server's limit on an Event's note.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Whether an earlier operator had given this tenant its turn to upgrade.
pub fn is_upgrading(tenant: &StoredTenant) -> bool {
    tenant.parsed_status().condition(UP_TO_DATE).is_some_and(|condition| condition.reason == UPGRADING)
}

pub fn conditions(observed: &Observed, outcome: &Outcome, generation: i64, before: &TenantStatus) -> Vec<Condition> {
    let mut states = vec![("Ready", ready(observed, outcome))];
    if outcome.spec.is_ok() {
        states.push(("BusReady", bus_ready(observed, outcome)));
    }
    states.push(("ReceivingFlows", inputs::receiving_flows(observed)));
    states.push(("SeeingHosts", inputs::seeing_hosts(observed)));
    states.push(("KeepingUp", keeping_up(observed)));
    if let Some(state) = outputs::delivering(observed) {
        states.push(("Delivering", state));
    }
    if let Ok(spec) = &outcome.spec {
        states.push(("EgressAllowed", outputs::egress_allowed(&outcome.blocked)));
        if let Some(mandate) = &outcome.mandate {
            states.push(("MandatoryOutputs", outputs::mandatory_outputs(mandate)));
        }
        if let Some(standing) = &outcome.ingress {
            states.push(("Published", inputs::published(standing)));
        }
        states.push((UP_TO_DATE, up_to_date(outcome.upgrade)));
        if spec.gpu.enabled() {
            states.push(("GpuGranted", gpu_granted(spec, observed, outcome.gpu_pods)));
        }
    }

    let mut conditions = Vec::new();
    for (type_, State { status, reason, mut message }) in states {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let last_transition_time = match before.condition(type_) {
            Some(old) if old.status == status => old.last_transition_time.clone(),
            _ => now_in_whole_seconds(),
        };
        conditions.push(Condition {
            type_: type_.into(),
            status: status.into(),
            reason,
            message,
            last_transition_time,
            observed_generation: Some(generation),
        });
    }
    conditions
}

/// As the API server will give it back.
fn now_in_whole_seconds() -> Time {
    Time(jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default())
}

fn ready(observed: &Observed, outcome: &Outcome) -> State {
    let spec = match &outcome.spec {
        Ok(spec) => spec,
        Err(mistakes) => return fails("InvalidSpec", mistakes.join("; ")),
    };
    if let Some(problem) = &outcome.apply_problem {
        return fails("ApplyFailed", problem);
    }
    if spec.paused {
        return fails(PAUSED, "spec.paused is true, so nothing is being detected.");
    }

    let mut starting = false;
    for component in Component::ESSENTIAL {
        if observed.workload(component).is_some_and(|workload| workload.rolled_out) {
            continue;
        }
        if let Some(problem) = observed.pod_problem(component) {
            return fails("PodsFailing", problem);
        }
        starting = true;
    }
    if starting {
        return fails(STARTING, "Waiting for pods to be ready.");
    }

    let bus = bus_ready(observed, outcome);
    if bus.status == FALSE {
        return fails("BusNotReady", bus.message);
    }
    if let Some(graph) = observed.graph_report()
        && let Some(problem) = &graph.inference_problem
    {
        return fails("InferenceFailing", problem);
    }
    holds("Running", "Every service is running.")
}

fn bus_ready(observed: &Observed, outcome: &Outcome) -> State {
    if let Err(problem) = &outcome.account {
        return fails("AccountNotReady", problem);
    }
    match observed.bus_problem() {
        Some(problem) => fails("ServiceCutOff", problem),
        None => holds("Provisioned", "The account and its streams exist."),
    }
}

fn keeping_up(observed: &Observed) -> State {
    if let Some(problem) = observed.reports.iter().find_map(|pod| pod.report.storage_problem.as_ref()) {
        return fails("StorageFailing", problem);
    }
    if let Some(problem) = observed.reports.iter().find_map(|pod| pod.report.stream_problem.as_ref()) {
        return fails("StreamProblem", problem);
    }
    let advice = "filled up in the last hour, and evicted messages before they were read. Raise storage.bufferMiB.";
    let graph = observed.graph_report();
    if graph.is_some_and(|graph| graph.recently_evicted > 0) {
        return fails("FlowsEvicted", format!("The flow stream {advice}"));
    }
    if observed.correlation_report().is_some_and(|correlation| correlation.recently_evicted > 0) {
        return fails("FindingsEvicted", format!("The findings stream {advice}"));
    }
    match graph {
        Some(_) => holds("NothingLost", "Every stored message has been or can still be read."),
        None => no_report_from(Component::Graph),
    }
}

fn up_to_date(upgrade: Upgrade) -> State {
    match upgrade {
        Upgrade::Done => holds("Current", "The pods follow the installed chart."),
        Upgrade::Waiting => fails(WAITING_FOR_TURN, "Other tenants are being upgraded first."),
        Upgrade::Rolling => fails(UPGRADING, "The pods are restarting to follow the installed chart."),
    }
}

fn gpu_granted(spec: &TenantSpec, observed: &Observed, GpuPods { wanted, granted }: GpuPods) -> State {
    let fallback = "The CPU pod serves while no GPU pod does.";
    if granted < wanted {
        return fails("WaitingForBudget", format!("The GPU budget allows {granted} of {wanted} pods. {fallback}"));
    }
    if let Some(problem) = observed.pod_problem(Component::Gpu) {
        return fails("PodsFailing", format!("{fallback} {problem}"));
    }
    match spec.gpu.mode {
        GpuMode::External => holds("ScaledExternally", "The operator does not set the count."),
        GpuMode::Auto => holds("Granted", "The tenant has every GPU pod that its load calls for."),
    }
}
