//! Tells a campaign: as an alert, and an alert as text.

use std::fmt::Write;

use spoor_types::{Alert, Behaviour, Evidence, RaisedBy, Severity, Stage};

use crate::campaign::Campaign;

/// Names in one sentence before "and N more".
const MAX_LISTED: usize = 5;

pub(crate) fn alert(campaign: &Campaign, tenant: &str) -> Alert {
    let stealing = campaign.stages.iter().any(|stage| matches!(stage, Stage::Collection | Stage::Exfiltration));
    let severity = match (campaign.stages.len(), campaign.hosts.len()) {
        (2.., _) if stealing => Severity::Critical,
        (3.., _) | (2, 3..) => Severity::Critical,
        (2, _) | (_, 2..) => Severity::High,
        _ if stealing => Severity::High,
        _ => Severity::Medium,
    };
    Alert {
        id: campaign.id.clone(),
        time: campaign.updated,
        hosts: campaign.hosts.iter().map(|host| host.address).collect(),
        score: campaign.score,
        severity,
        stages: campaign.stages.iter().copied().collect(),
        techniques: campaign.techniques.iter().cloned().collect(),
        summary: summary(campaign),
        evidence: campaign.evidence.clone(),
        actions: actions(campaign),
        tenant: tenant.to_owned(),
        merged: campaign.merged.clone(),
    }
}

pub(crate) fn summary(campaign: &Campaign) -> String {
    let stages = list(campaign.stages.iter().map(|stage| stage.name().replace('-', " ")));
    let hosts = match campaign.hosts.as_slice() {
        [only] => only.to_string(),
        hosts => format!("{} hosts", hosts.len()),
    };
    let first =
        campaign.evidence.first().map_or(String::new(), |evidence| format!(" First sign: {}.", evidence.description));
    format!("Signs of {stages} on {hosts}.{first}")
}

fn actions(campaign: &Campaign) -> Vec<String> {
    let seen =
        |stage: Stage| campaign.evidence.iter().filter(move |evidence| evidence.behaviour.stages().contains(&stage));
    let servers =
        |evidence: &mut dyn Iterator<Item = &Evidence>| list(evidence.map(|evidence| evidence.server.to_string()));
    let outbound = || {
        seen(Stage::CommandAndControl).chain(seen(Stage::Exfiltration)).filter(|e| e.behaviour != Behaviour::PeerToPeer)
    };
    let advice = [
        ("Isolate", list(campaign.hosts.iter().map(ToString::to_string)), "and capture memory before any restart"),
        (
            "Block",
            servers(&mut outbound().filter(|evidence| !evidence.shared_peer)),
            "and search older logs for other hosts that made contact",
        ),
        (
            "Read the logs of",
            servers(&mut outbound().filter(|evidence| evidence.shared_peer)),
            "for these hosts; do not block it, since clean hosts use it too",
        ),
        (
            "Reset the credentials used on",
            servers(&mut seen(Stage::LateralMovement).chain(seen(Stage::CredentialAccess))),
            "and review their logons",
        ),
        ("Find what was copied to", servers(&mut seen(Stage::Collection)), "and preserve it"),
        (
            "Patch the exposed service on",
            list(seen(Stage::InitialAccess).map(|evidence| evidence.client.to_string())),
            "before reconnecting it",
        ),
    ];
    advice
        .into_iter()
        .filter(|(_, names, _)| !names.is_empty())
        .map(|(verb, names, rest)| format!("{verb} {names} {rest}."))
        .collect()
}

/// "a, b and c", without repeats.
fn list(names: impl Iterator<Item = String>) -> String {
    let mut unique: Vec<String> = Vec::new();
    for name in names {
        if !unique.contains(&name) {
            unique.push(name);
        }
    }
    if unique.len() > MAX_LISTED + 1 {
        let more = unique.split_off(MAX_LISTED).len();
        unique.push(format!("{more} more"));
    }
    match unique.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

/// A campaign for a terminal. The first sighting of each behaviour is explained, and later ones take a line each.
pub fn as_text(alert: &Alert) -> String {
    let severity = format!("{:?}", alert.severity).to_uppercase();
    let mut text = format!("{severity} campaign {}  score {:.2}\n{}\n\n", alert.id, alert.score, alert.summary);
    let mut line = |line: std::fmt::Arguments| _ = writeln!(text, "{line}");
    line(format_args!("  Hosts       {}", alert.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
    line(format_args!(
        "  Stages      {}",
        alert.stages.iter().map(|stage| stage.name()).collect::<Vec<_>>().join(" > ")
    ));
    line(format_args!("  Techniques  {}\n\n  Timeline", alert.techniques.join(", ")));
    for (index, evidence) in alert.evidence.iter().enumerate() {
        line(format_args!("    {}  {} ({})", evidence.time.whole_seconds(), evidence.description, evidence.technique));
        if alert.evidence[..index].iter().any(|earlier| earlier.behaviour == evidence.behaviour) {
            continue;
        }
        let raised_by =
            if evidence.raised_by == RaisedBy::Model { "the model" } else { "the model, tuned by your verdicts" };
        line(format_args!(
            "        raised by {raised_by}: probability {:.2}, {:.0}% of the host's attention",
            evidence.probability,
            100.0 * evidence.attention
        ));
        for reason in &evidence.reasons {
            line(format_args!("        {}: {} (usual: {})", reason.feature, reason.observed, reason.usual));
        }
        if let Some(flow) = evidence.flows.first() {
            let [out, back] = [flow.client_bytes, flow.server_bytes]
                .map(|bytes| bytes.map_or("?".to_owned(), |bytes| bytes.to_string()));
            line(format_args!(
                "        example flow: {} from port {}, {out} bytes out, {back} back",
                flow.start.whole_seconds(),
                flow.client_port
            ));
        }
    }
    line(format_args!("\n  Actions"));
    alert.actions.iter().for_each(|action| line(format_args!("    - {action}")));
    text
}
