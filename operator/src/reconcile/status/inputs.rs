//! The conditions that say whether a tenant sees its network.

use spoor_process::report::{IngestReport, merge_sources};

use super::state::{State, fails, holds, no_report_from, unknown};
use crate::{api::Component, host_claims::Standing, reconcile::observed::Observed};

/// A graph pod of 0.1.0 does not say what it leaves unscored. This many flows without a host show that all of them are.
const FLOWS_TO_EXPECT_A_HOST: u64 = 100;

/// Each source needs to reach only one of the ingest pods. Those of 0.1.0 list no sources.
pub fn receiving_flows(observed: &Observed) -> State {
    let reports: Vec<&IngestReport> = observed.reports.iter().filter_map(|pod| pod.report.ingest.as_ref()).collect();
    let Some(first) = reports.first() else { return no_report_from(Component::Ingest) };
    if let Some(silence) = &first.silence
        && reports.iter().all(|report| report.silence.is_some())
    {
        return fails(&silence.reason, &silence.message);
    }

    let sources = merge_sources(reports);
    let silences: Vec<_> = sources.iter().filter_map(|source| source.silence.as_ref()).collect();
    let Some(first) = silences.first() else { return holds("FlowsArriving", "Flows are being stored.") };
    let messages: Vec<&str> = silences.iter().map(|silence| silence.message.as_str()).collect();
    let summary = format!("No flows come from {} of {} sources.", silences.len(), sources.len());
    fails(&first.reason, format!("{summary} {}", messages.join(" ")))
}

pub fn seeing_hosts(observed: &Observed) -> State {
    let Some(graph) = observed.graph_report() else { return no_report_from(Component::Graph) };
    let detector = &graph.detector;
    match (detector.hosts, detector.blind_spot()) {
        (0, Some(blind_spot)) => fails("NoInternalHosts", blind_spot),
        (_, Some(blind_spot)) => fails("FlowsUnscored", blind_spot),
        (0, None) if detector.flows >= FLOWS_TO_EXPECT_A_HOST => fails(
            "NoInternalHosts",
            "Flows have come, but no host is being scored. Check that spec.detection.internal covers their addresses.",
        ),
        (0, None) => unknown("NoHostsYet", "Too few flows have come to tell."),
        (_, None) => holds("HostsScored", "The flows belong to hosts that are being scored."),
    }
}

/// The holder is not named, since tenants need not know of each other.
pub fn published(standing: &Standing) -> State {
    let host = &standing.claim.host;
    if standing.holds {
        return holds("HostClaimed", format!("The host {host} is this tenant's."));
    }
    let message = format!(
        "Another tenant claimed the host {host} earlier, so this one has no Ingress. Its other inputs work. Choose \
         another ingest.http.ingress.host."
    );
    fails("HostTaken", message)
}
