//! One campaign, with its evidence and the form for a verdict.

use maud::{Markup, html};
use spoor_alerts::{Alert, Totals, describe_traffic};
use spoor_api::{CampaignDetail, HostName, State};
use spoor_findings::{Evidence, RaisedBy};
use spoor_records::Time;
use spoor_settings::Criticality;

use crate::{Medium, attack_graph, malware, medium::LINKED_HOSTS, response, widgets as w};

pub fn view(campaign: &CampaignDetail, medium: Medium) -> Markup {
    let alert = &campaign.alert;
    let what = alert.stages.last().map_or("Unusual activity".into(), w::words);
    let (first_seen, last_seen) =
        alert.totals.map_or((campaign.raised, alert.time), |totals| (totals.first_seen, totals.last_seen));
    let may_separate = medium == Medium::Triage && alert.assets.len() > 1;
    html! {
        div.heading {
            div {
                p { (w::badge(alert.severity)) span #state { (w::badge(campaign.state)) } span.mono.muted { (alert.id) } }
                h1 {
                    @match alert.assets.as_slice() {
                        [only] => { (what) " on " (only.host.to_string()) },
                        all => { "Intrusion across " (all.len()) " hosts" },
                    }
                }
                p.summary { (alert.summary) }
                p.muted {
                    "Seen from " (w::time(first_seen)) " to " (w::time(last_seen)) ", and detected at " (w::time(campaign.raised)) "."
                    @if alert.totals.is_some_and(|totals| totals.lower_bound) { " " (Totals::LOWER_BOUND_NOTE) }
                    @if let Some(id) = &alert.split_from { " It was part of " a.mono href=(medium.campaign_link(id)) { (id) } "." }
                }
            }
            div.figures {
                (w::figure("Priority", campaign.priority))
                (w::figure("Score", format!("{:.2}", alert.score)))
                (w::figure("Hosts", alert.hosts.len()))
                (w::figure("Span", w::span(first_seen, last_seen)))
            }
        }
        ol.chain { @for stage in &alert.stages { li class=(w::colour(Some(stage))) { span.mono { (stage.tactic_id()) } (w::words(stage)) } } }
        div.columns {
            div {
                (w::card("Attack graph", attack_graph::view(alert, medium)))
                @if !alert.malware.is_empty() { (w::card("Malware", malware::view(&alert.malware))) }
                (w::card("Timeline", timeline(alert)))
            }
            aside {
                @if medium == Medium::Triage { (w::card("Verdict", verdict(campaign))) }
                (w::card("Affected assets", html! {
                    (assets(alert, medium, may_separate))
                    @if may_separate { (separation(alert)) }
                }))
                @if !alert.actions.is_empty() {
                    (w::card("Recommended actions", html! { ol.actions { @for action in &alert.actions { li { (action) } } } }))
                }
                (w::card("Techniques", html! { @for technique in &alert.techniques { span.chip.mono.other { (technique) } } }))
                @if !campaign.requests.is_empty() { (w::card("Containment", response::requests(&campaign.requests, medium))) }
                @if !campaign.audit.is_empty() { (w::card("History", response::history(&campaign.audit))) }
            }
        }
    }
}

fn verdict(campaign: &CampaignDetail) -> Markup {
    let alert = &campaign.alert;
    html! {
        form method="post" action=(Medium::Triage.campaign_link(&alert.id)) {
            input type="hidden" name="version" value=(campaign.version);
            @if alert.withdrawn.is_some() {
                p { "It was withdrawn, and has no verdict. Confirming it brings it back." }
                button name="judgement" value="true-positive" { "True positive" }
            } @else if matches!(campaign.state, State::Confirmed | State::Dismissed) {
                p { "Judged a " (if campaign.state == State::Confirmed { "true" } else { "false" }) " positive." }
                button { "Undo" }
            } @else {
                textarea name="note" rows="1" maxlength="1000" placeholder="Note for the audit trail" aria-label="Note" {}
                div.buttons {
                    button.primary name="judgement" value="true-positive" { "True positive" }
                    button name="judgement" value="false-positive" { "False positive" }
                    a href={ "/suppressions?campaign=" (alert.id) } { "Suppress…" }
                }
            }
        }
        @if let Some(until) = campaign.suppressed_until { p.muted { "Suppressed until " (w::time(until)) } }
    }
}

/// The form that the checkboxes in the list of assets belong to.
fn separation(alert: &Alert) -> Markup {
    html! {
        form #separation method="post" action={ (Medium::Triage.campaign_link(&alert.id)) "/hosts" } {
            p.muted { "Tick the hosts that do not belong here. Later findings will not bring them back." }
            @if alert.assets.len() > LINKED_HOSTS {
                textarea name="hosts" rows="1" placeholder="More addresses" aria-label="More addresses" {}
            }
            textarea name="note" rows="1" maxlength="1000" placeholder="Why, for the audit trail" aria-label="Reason" {}
            div.buttons {
                button name="action" value="remove" { "Remove as harmless" }
                button name="action" value="split" { "Split off" }
            }
        }
    }
}

fn assets(alert: &Alert, medium: Medium, may_separate: bool) -> Markup {
    let (detailed, others) = alert.assets.split_at(alert.assets.len().min(LINKED_HOSTS));
    html! {
        ul.plain {
            @for asset in detailed {
                li {
                    div {
                        @if may_separate {
                            input type="checkbox" form="separation" name="hosts" value=(HostName::AtSite(asset.host).to_string())
                                aria-label={ "Select " (asset.host.to_string()) };
                            " "
                        }
                        a.mono href=(medium.host_link(asset.host)) { (asset.host.to_string()) } " " (asset.name)
                        div.muted {
                            (asset.owner)
                            @for each in alert.users.iter().filter(|each| each.host == asset.host) { " " span.chip.other { (each.user) } }
                        }
                    }
                    div {
                        @if asset.criticality != Criticality::Normal { (w::badge(asset.criticality)) }
                        @if asset.protected { (w::badge("protected")) }
                    }
                }
            }
        }
        @if !others.is_empty() {
            details {
                summary { (others.len()) " more hosts" }
                ul.plain { @for asset in others { li { span.mono { (asset.host.to_string()) } (asset.name) } } }
            }
        }
    }
}

fn timeline(alert: &Alert) -> Markup {
    let mut entries: Vec<(Time, Markup)> = Vec::new();
    for (index, edge) in alert.evidence.iter().enumerate() {
        let is_first_of_kind = alert.evidence[..index].iter().all(|earlier| earlier.behaviour != edge.behaviour);
        entries.push((edge.first_seen(), evidence(edge, is_first_of_kind)));
    }
    for signal in &alert.signals {
        entries.push((signal.time, w::signal(signal)));
    }
    entries.sort_by_key(|(time, _)| *time);
    html! { ol.timeline { @for (_, entry) in entries { (entry) } } }
}

fn evidence(edge: &Evidence, open: bool) -> Markup {
    let strongest = edge.reasons.iter().map(|reason| reason.weight).fold(f32::MIN_POSITIVE, f32::max);
    let bytes = |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| w::amount(bytes as f64, "B"));
    html! {
        li class=(w::colour(edge.behaviour.stages().last())) {
            div.when { (w::time(edge.first_seen())) (w::stages(edge.behaviour.stages())) span.mono.muted { (edge.technique) } }
            p { (edge.description) }
            @if let Some(traffic) = &edge.traffic { p.muted { "Until " (w::time(traffic.last)) ": " (describe_traffic(traffic)) } }
            details open[open] {
                summary {
                    "Detected at " (w::time(edge.time))
                    (format!(" with probability {:.2}, {:.0}% of the host's attention", edge.probability, edge.attention * 100.0))
                    @if edge.raised_by == RaisedBy::TunedModel { ", raised because of your verdicts" }
                }
                (w::table(&["Evidence", "When detected", "Usual", "Weight"], "No single feature stands out.", html! {
                    @for reason in &edge.reasons {
                        tr {
                            td { (reason.feature) } td { strong { (reason.observed) } } td.muted { (reason.usual) }
                            td { progress value=(reason.weight) max=(strongest) title=(format!("{:.1} in log-odds", reason.weight)) {} }
                        }
                    }
                }))
                @for flow in edge.flows.iter().take(1) {
                    p.muted {
                        "Example flow: " (w::time(flow.start)) " from port " (flow.client_port) ", "
                        (bytes(flow.client_bytes)) " out, " (bytes(flow.server_bytes)) " back"
                    }
                }
            }
        }
    }
}
