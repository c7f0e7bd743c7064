//! Says whether a client is protected: in conditions, Events and a metric.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{
    Api, Resource,
    api::{Patch, PatchParams},
    runtime::events::{Event, EventType},
};
use serde::Deserialize;
use serde_json::json;
use spoor_process::report::{GraphReport, Report};

use super::{Memory, Observed, Operator, apply::FIELD_MANAGER};
use crate::{
    api,
    api::{Component, Figures, GpuMode, GpuStatus, StoredTenant, TenantSpec, TenantStatus},
    build::without_nulls,
    inventory::resource_version,
};

const READY: &str = "Ready";
const UP_TO_DATE: &str = "UpToDate";
const UPGRADING: &str = "Upgrading";
/// The API server's limit on an Event's note.
const MAX_MESSAGE_BYTES: usize = 1024;

/// What the earlier steps came to.
pub struct Outcome {
    /// Or else its mistakes.
    pub spec: Result<Box<TenantSpec>, Vec<String>>,
    pub apply_problem: Option<String>,
    /// The account's public key, or why there is none.
    pub account: Result<String, String>,
    pub gpu_wanted: u32,
    pub gpu_granted: u32,
    pub upgrade: Upgrade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upgrade {
    Done,
    Waiting,
    Rolling,
}

impl Outcome {
    pub fn invalid(mistakes: Vec<String>) -> Self {
        let account = Err("not checked while the spec is invalid".to_owned());
        Self {
            spec: Err(mistakes),
            apply_problem: None,
            account,
            gpu_wanted: 0,
            gpu_granted: 0,
            upgrade: Upgrade::Done,
        }
    }

    pub(super) fn needs_attention(&self) -> bool {
        let unsettled = self.apply_problem.is_some() || self.account.is_err() || self.upgrade != Upgrade::Done;
        self.spec.as_ref().is_ok_and(|spec| unsettled || spec.gpu.enabled())
    }
}

/// The last status that this process wrote, which the watch may not have brought back yet.
pub(super) struct Written {
    status: TenantStatus,
    resource_version: u64,
    at: Instant,
}

/// Whether an earlier operator had given this tenant its turn to upgrade.
pub fn is_upgrading(tenant: &StoredTenant) -> bool {
    stored(tenant).conditions.iter().any(|condition| condition.type_ == UP_TO_DATE && condition.reason == UPGRADING)
}

pub fn stored(tenant: &StoredTenant) -> TenantStatus {
    TenantStatus::deserialize(&tenant.status).unwrap_or_default()
}

impl Operator {
    pub(super) async fn report(
        &self,
        tenant: &StoredTenant,
        observed: &Observed,
        outcome: &Outcome,
        memory: &mut Memory,
    ) -> Result<(), kube::Error> {
        let ours =
            memory.written.as_ref().filter(|written| written.resource_version > resource_version(&tenant.metadata));
        let before = ours.map_or_else(|| stored(tenant), |written| written.status.clone());
        let status = describe(tenant, observed, outcome, memory.meter.flows_per_second, &before);
        let refresh = Duration::from_secs(self.config.status_refresh_seconds);
        let figures_due = memory.written.as_ref().map_or(self.started, |written| written.at).elapsed() >= refresh;
        if status == before
            || (!figures_due && TenantStatus { figures: before.figures.clone(), ..status.clone() } == before)
        {
            return Ok(());
        }

        let patch = json!({
            "apiVersion": StoredTenant::api_version(&()),
            "kind": StoredTenant::kind(&()),
            "metadata": { "uid": tenant.uid() },
            "status": without_nulls(json!(status)),
        });
        let api: Api<StoredTenant> = Api::namespaced(self.client.clone(), tenant.namespace());
        let updated =
            api.patch_status(tenant.name(), &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(patch)).await?;
        metrics::counter!("spoor_operator_writes_total", "kind" => "Status").increment(1);
        for event in events(&before, &status) {
            tracing::info!(
                namespace = tenant.namespace(),
                tenant = tenant.name(),
                reason = event.reason,
                note = event.note
            );
            metrics::counter!("spoor_operator_writes_total", "kind" => "Event").increment(1);
            if let Err(error) = self.events.publish(&event, &tenant.object_ref(&())).await {
                tracing::warn!(%error, "cannot record an Event");
            }
        }
        memory.written =
            Some(Written { status, resource_version: resource_version(&updated.metadata), at: Instant::now() });
        Ok(())
    }
}

/// `None` for the status means unknown.
type Verdict = (Option<bool>, String, String);

fn yes(reason: &str, message: impl Into<String>) -> Verdict {
    (Some(true), reason.to_owned(), message.into())
}

fn no(reason: &str, message: impl Into<String>) -> Verdict {
    (Some(false), reason.to_owned(), message.into())
}

fn unknown(service: &str) -> Verdict {
    (None, "NoReport".to_owned(), format!("The operator has no report from the {service} service."))
}

/// The status that goes with what was seen. It equals `before` if nothing has changed.
pub fn describe(
    tenant: &StoredTenant,
    observed: &Observed,
    outcome: &Outcome,
    flows_per_second: Option<f64>,
    before: &TenantStatus,
) -> TenantStatus {
    let generation = tenant.metadata.generation.unwrap_or_default();
    let spec = outcome.spec.as_deref().ok();
    let graph = reports(observed).find_map(|report| report.graph.as_ref());
    let bus = match (&outcome.account, observed.bus_problem()) {
        (Err(problem), _) => no("AccountNotReady", problem),
        (Ok(_), Some(problem)) => no("ServiceCutOff", problem),
        (Ok(_), None) => yes("Provisioned", "The account and its streams exist."),
    };
    let verdicts = [
        Some((READY, readiness(observed, outcome, &bus, graph))),
        spec.map(|_| ("BusReady", bus)),
        Some(("ReceivingFlows", receiving(observed))),
        Some(("KeepingUp", keeping_up(observed, graph))),
        spec.map(|_| (UP_TO_DATE, up_to_date(outcome.upgrade))),
        spec.filter(|spec| spec.gpu.enabled()).map(|spec| ("GpuGranted", gpu_granted(spec, observed, outcome))),
    ];
    let conditions = verdicts.into_iter().flatten().map(|(name, (holds, reason, mut message))| {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" }).to_owned();
        let unchanged = before.conditions.iter().find(|old| old.type_ == name && old.status == status);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Condition {
            last_transition_time: unchanged.map_or_else(whole_second, |old| old.last_transition_time.clone()),
            observed_generation: Some(generation),
            type_: name.to_owned(),
            status,
            reason,
            message,
        }
    });
    TenantStatus {
        observed_generation: generation,
        conditions: conditions.collect(),
        phase: match graph {
            _ if spec.is_some_and(|spec| spec.paused) => "Paused".to_owned(),
            Some(graph) => format!("{:?}", graph.detector.phase),
            None => "Starting".to_owned(),
        },
        model_digest: graph.map(|graph| graph.model_digest.clone()),
        nats_account: outcome.account.clone().ok().or_else(|| before.nats_account.clone()),
        gpu: GpuStatus {
            wanted: outcome.gpu_wanted,
            replicas: observed.pods(Component::Gpu).count() as u32,
            ready: observed.workload(Component::Gpu).map_or(0, |workload| workload.ready),
            selector: format!(
                "{}={},{}={}",
                api::TENANT_UID_LABEL,
                tenant.uid(),
                api::COMPONENT_LABEL,
                Component::Gpu.name()
            ),
        },
        figures: Figures {
            flows_per_second: flows_per_second.map(|rate| rate.ceil() as u64),
            hosts: graph.map(|graph| graph.detector.hosts),
            open_campaigns: reports(observed).find_map(|report| Some(report.correlation.as_ref()?.open_campaigns)),
            learning_percent: graph.map(|graph| (graph.detector.learning_progress * 100.0) as u32),
        },
    }
}

/// As the API server will give it back.
fn whole_second() -> Time {
    Time(jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default())
}

fn reports(observed: &Observed) -> impl Iterator<Item = &Report> {
    observed.reports.iter().map(|pod| &pod.report)
}

fn readiness(observed: &Observed, outcome: &Outcome, bus: &Verdict, graph: Option<&GraphReport>) -> Verdict {
    match (&outcome.spec, &outcome.apply_problem) {
        (Err(mistakes), _) => return no("InvalidSpec", mistakes.join("; ")),
        (_, Some(problem)) => return no("ApplyFailed", problem),
        (Ok(spec), _) if spec.paused => return no("Paused", "spec.paused is true, so nothing is being detected."),
        _ => {}
    }
    let unready = |component: &Component| !observed.workload(*component).is_some_and(|workload| workload.rolled_out);
    let waiting: Vec<Component> = Component::ESSENTIAL.into_iter().filter(unready).collect();
    if let Some(problem) = waiting.iter().find_map(|component| trouble(observed, *component)) {
        return no("PodsFailing", problem);
    }
    if !waiting.is_empty() {
        return no("Starting", "Waiting for pods to be ready.");
    }
    if let (Some(false), _, problem) = bus {
        return no("BusNotReady", problem);
    }
    match graph.and_then(|graph| graph.inference_problem.as_ref()) {
        Some(problem) => no("InferenceFailing", problem),
        None => yes("Running", "Every service is running."),
    }
}

fn trouble(observed: &Observed, component: Component) -> Option<String> {
    let of_pod = observed.pods(component).find_map(|(_, pod)| pod.problem.as_ref());
    let problem = of_pod.or_else(|| observed.workload(component)?.problem.as_ref())?;
    Some(format!("{}: {problem}", component.name()))
}

fn receiving(observed: &Observed) -> Verdict {
    let silences: Vec<_> =
        reports(observed).filter_map(|report| Some(report.ingest.as_ref()?.silence.as_ref())).collect();
    match silences.first() {
        None => unknown("ingest"),
        Some(Some(silence)) if silences.iter().all(Option::is_some) => no(&silence.reason, &silence.message),
        Some(_) => yes("FlowsArriving", "Flows are being stored."),
    }
}

fn keeping_up(observed: &Observed, graph: Option<&GraphReport>) -> Verdict {
    let findings_lost =
        reports(observed).any(|report| report.correlation.as_ref().is_some_and(|it| it.recently_evicted > 0));
    let advice = "filled up in the last hour, and evicted messages before they were read. Raise storage.bufferMiB.";
    let storage_problem = reports(observed).find_map(|report| report.storage_problem.as_ref());
    match graph {
        _ if let Some(problem) = storage_problem => no("StorageFailing", problem),
        Some(graph) if graph.recently_evicted > 0 => no("FlowsEvicted", format!("The flow stream {advice}")),
        _ if findings_lost => no("FindingsEvicted", format!("The findings stream {advice}")),
        Some(_) => yes("NothingLost", "Every stored message has been or can still be read."),
        None => unknown("graph"),
    }
}

fn up_to_date(upgrade: Upgrade) -> Verdict {
    match upgrade {
        Upgrade::Done => yes("Current", "The pods follow the installed chart."),
        Upgrade::Waiting => no("WaitingForTurn", "Other tenants are being upgraded first."),
        Upgrade::Rolling => no(UPGRADING, "The pods are restarting to follow the installed chart."),
    }
}

fn gpu_granted(spec: &TenantSpec, observed: &Observed, outcome: &Outcome) -> Verdict {
    let Outcome { gpu_wanted: wanted, gpu_granted: granted, .. } = outcome;
    let fallback = "The CPU pod serves while no GPU pod does.";
    match trouble(observed, Component::Gpu) {
        _ if granted < wanted => {
            no("WaitingForBudget", format!("The GPU budget allows {granted} of {wanted} pods. {fallback}"))
        }
        Some(problem) => no("PodsFailing", format!("{fallback} {problem}")),
        None if spec.gpu.mode == GpuMode::External => yes("ScaledExternally", "The operator does not set the count."),
        None => yes("Granted", "The tenant has every GPU pod that its load calls for."),
    }
}

/// One for each condition that has a new reason, except those of an ordinary start.
fn events(before: &TenantStatus, after: &TenantStatus) -> Vec<Event> {
    let event = |type_, reason: &str, note: String| Event {
        type_,
        reason: reason.to_owned(),
        note: Some(note),
        action: "Reconcile".to_owned(),
        secondary: None,
    };
    let of_conditions = after.conditions.iter().filter_map(|new| {
        let old = before.conditions.iter().find(|old| old.type_ == new.type_);
        let recovered = old.is_some_and(|old| old.status == "False");
        let type_ = match (new.status.as_str(), new.reason.as_str()) {
            _ if old.is_some_and(|old| old.reason == new.reason) => return None,
            ("False", "Starting" | "WaitingForTurn") => return None,
            ("False", "Paused" | UPGRADING) => EventType::Normal,
            ("False", _) => EventType::Warning,
            ("True", _) if recovered => EventType::Normal,
            _ => return None,
        };
        Some(event(type_, &new.reason, new.message.clone()))
    });
    let (from, to) = (before.gpu.wanted, after.gpu.wanted);
    let scaled =
        (from != to).then(|| event(EventType::Normal, "GpuDemandChanged", format!("From {from} to {to} GPU pods.")));
    of_conditions.chain(scaled).collect()
}
