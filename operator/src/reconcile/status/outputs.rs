//! The conditions that say whether a tenant's alerts get out.

use spoor_settings::SecretRef;

use super::state::{State, fails, holds, no_report_from};
use crate::{
    api::{Component, SHARED_LABEL},
    destinations::Destination,
    reconcile::{observed::Observed, validate::Mandate},
};

/// `None` for a pod of 0.1.0, which does not say.
pub fn delivering(observed: &Observed) -> Option<State> {
    let Some(report) = observed.correlation_report() else { return Some(no_report_from(Component::Correlation)) };
    let failing = report.failing_outputs.as_ref()?;
    if failing.is_empty() {
        return Some(holds("NoOutputFailing", "No output is failing."));
    }
    let problems: Vec<String> = failing.iter().map(|(output, problem)| format!("{output}: {problem}")).collect();
    Some(fails("OutputFailing", problems.join("; ")))
}

pub fn egress_allowed(blocked: &[Destination]) -> State {
    if blocked.is_empty() {
        return holds("NothingBlocked", "The NetworkPolicies have a rule that may admit each destination.");
    }
    let mut names = Vec::new();
    for Destination { what, from, protocol, host, port } in blocked {
        names.push(format!("{what} (from {}, {} to {host} port {port})", from.name(), protocol.name()));
    }
    fails("BlockedByNetworkPolicy", format!("Add entries to spec.egress. No rule admits {}.", names.join(", or ")))
}

pub fn mandatory_outputs(mandate: &Mandate) -> State {
    if let Some(SecretRef { secret_name, key }) = mandate.missing_secrets.first() {
        let message = format!(
            "The operator's namespace has no Secret {secret_name} with the key {key} and the label \
             {SHARED_LABEL}=true. Alerts wait until it has."
        );
        return fails("SecretMissing", message);
    }
    if !mandate.overruled.is_empty() {
        return fails("SpecOverruled", mandate.overruled.join(" "));
    }
    holds("Applied", "The tenant has every output that the chart makes mandatory.")
}
