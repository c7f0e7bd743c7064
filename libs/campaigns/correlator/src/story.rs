//! Tells a campaign: as an alert, and an alert as text.

use std::{fmt::Write, net::IpAddr};

use spoor_alerts::{Alert, Signal};
use spoor_assessment::Platforms;
use spoor_findings::{Behaviour, Evidence, RaisedBy, Stage};
use spoor_settings::Severity;
use spoor_text::{name_of, printable};

use crate::{assets::Assets, campaign::Campaign, file_as_text};

/// Names in one sentence before "and N more".
const MAX_LISTED: usize = 5;

pub(crate) fn alert(campaign: &Campaign, tenant: &str, assets: &Assets) -> Alert {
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
        score: campaign.confidence(),
        severity,
        stages: campaign.stages.iter().copied().collect(),
        techniques: campaign.techniques.iter().cloned().collect(),
        summary: summary(campaign),
        evidence: campaign.evidence.clone(),
        actions: actions(campaign),
        tenant: tenant.to_owned(),
        merged: campaign.merged.clone(),
        revision: campaign.revision,
        assets: campaign.hosts.iter().map(|host| assets.describe(*host)).collect(),
        users: campaign.users.clone(),
        actors: campaign.actors().into_iter().cloned().collect(),
        signals: campaign.signals.iter().map(|signal| Signal { file: None, ..signal.clone() }).collect(),
        malware: campaign.files().into_iter().cloned().collect(),
    }
}

pub(crate) fn summary(campaign: &Campaign) -> String {
    let stages = list(campaign.stages.iter().map(|stage| stage.name().replace('-', " ")));
    let hosts = match campaign.hosts.as_slice() {
        [only] => only.to_string(),
        hosts => format!("{} hosts", hosts.len()),
    };
    let first = campaign.evidence.first().map(|evidence| &evidence.description);
    let first =
        first.or(campaign.signals.iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence)).map(|s| &s.description));
    let first = first.map_or(String::new(), |description| format!(" First sign: {description}."));
    let [listed, attributed] =
        [(false, "Threat intelligence links it"), (true, "Its malware is attributed")].map(|(of_file, words)| {
            let names = |actor: &&String| {
                campaign.signals.iter().any(|s| s.file.is_some() == of_file && s.actors.contains(actor))
            };
            let actors = list(campaign.actors().into_iter().filter(names).cloned());
            if actors.is_empty() { actors } else { format!(" {words} to {actors}.") }
        });
    let what = if stages.is_empty() { "something unusual" } else { &stages };
    format!("Signs of {what} on {hosts}.{first}{listed}{attributed}")
}

/// The control servers and drop points that no clean host needs.
pub(crate) fn to_block(campaign: &Campaign) -> Vec<IpAddr> {
    let servers = campaign.evidence.iter().filter(|edge| leads_out(edge) && !edge.shared_peer);
    let listed = campaign.signals.iter().filter(|signal| signal.is_sighting()).filter_map(|signal| signal.peer);
    servers.map(|evidence| evidence.server.address).chain(listed).collect()
}

fn leads_out(evidence: &Evidence) -> bool {
    let outward = |stage: &Stage| matches!(stage, Stage::CommandAndControl | Stage::Exfiltration);
    evidence.behaviour != Behaviour::PeerToPeer && evidence.behaviour.stages().iter().any(outward)
}

fn actions(campaign: &Campaign) -> Vec<String> {
    let seen =
        |stage: Stage| campaign.evidence.iter().filter(move |evidence| evidence.behaviour.stages().contains(&stage));
    let servers =
        |evidence: &mut dyn Iterator<Item = &Evidence>| list(evidence.map(|evidence| evidence.server.to_string()));
    let dangerous = || campaign.files().into_iter().filter(|file| file.is_dangerous());
    let elsewhere: Platforms = dangerous().flat_map(|file| &file.reach() - &file.platforms).collect();
    let advice = [
        ("Isolate", list(campaign.hosts.iter().map(ToString::to_string)), "and capture memory before any restart"),
        (
            "Block",
            list(to_block(campaign).iter().map(ToString::to_string)),
            "and search older logs for other hosts that made contact",
        ),
        (
            "Read the logs of",
            servers(&mut campaign.evidence.iter().filter(|edge| leads_out(edge) && edge.shared_peer)),
            "for these hosts; do not block it, since clean hosts use it too",
        ),
        (
            "Reset the credentials used on",
            servers(&mut seen(Stage::LateralMovement).chain(seen(Stage::CredentialAccess))),
            "and review their logons",
        ),
        ("Reset the passwords of", list(campaign.users.iter().map(|each| each.user.clone())), "and end their sessions"),
        (
            "Quarantine",
            list(dangerous().map(|file| format!("the file {:.12}", file.sha256))),
            "and search other hosts for the same hash",
        ),
        (
            "Also search your",
            list(elsewhere.iter().map(ToString::to_string)),
            "hosts, which the same malware family or group attacks",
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
pub(crate) fn list(names: impl Iterator<Item = String>) -> String {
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
    let mut text =
        format!("{severity} campaign {}  score {:.2}\n{}\n\n", alert.id, alert.score, printable(&alert.summary));
    let mut line = |line: std::fmt::Arguments| _ = writeln!(text, "{}", printable(&line.to_string()));
    line(format_args!("  Hosts       {}", alert.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
    line(format_args!(
        "  Stages      {}",
        alert.stages.iter().map(|stage| stage.name()).collect::<Vec<_>>().join(" > ")
    ));
    line(format_args!("  Techniques  {}", alert.techniques.join(", ")));
    for asset in alert.assets.iter().filter(|asset| !asset.name.is_empty()) {
        line(format_args!(
            "  Asset       {} is {}, {} criticality",
            asset.host,
            asset.name,
            name_of(asset.criticality)
        ));
    }
    line(format_args!(""));
    line(format_args!("  Timeline"));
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
    for Signal { time, description, source, .. } in &alert.signals {
        line(format_args!("    {}  {description} ({source})", time.whole_seconds()));
    }
    for file in &alert.malware {
        line(format_args!(""));
        file_as_text(file).iter().for_each(|text| line(format_args!("  {text}")));
    }
    line(format_args!(""));
    line(format_args!("  Actions"));
    alert.actions.iter().for_each(|action| line(format_args!("    - {action}")));
    text
}
