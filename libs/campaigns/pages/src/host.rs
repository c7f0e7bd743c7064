//! One host: its campaigns, habits, contacts and signals.

use maud::{Markup, html};
use spoor_api::{GraphView, HostDetail};
use spoor_findings::question::HostView;
use spoor_records::proto;

use crate::{Medium, queue, widgets as w};

pub fn view(host: &HostDetail, medium: Medium) -> Markup {
    let HostDetail { record, graph } = host;
    let asset = &record.asset;
    html! {
        div.heading {
            div {
                p { (w::badge(asset.criticality)) @if asset.protected { (w::badge("protected")) } span.muted { (asset.owner) } }
                h1 { (asset.host.to_string()) " " span.muted { (asset.name) } }
                @match graph {
                    GraphView::Answered { graph: Some(view) } => p.summary { "Seen from " (w::time(view.first_seen)) " to " (w::time(view.last_seen)) },
                    GraphView::Answered { graph: None } => p.summary { "The graph has no internal host with this address." },
                    GraphView::Failed { problem } => p.problem { (problem) },
                }
                @for user in &record.users { span.chip.other { (user) } }
            }
            @if let GraphView::Answered { graph: Some(view) } = graph {
                div.figures {
                    (w::figure("Clients", view.clients))
                    (w::figure("Internal servers", view.inside_servers))
                    (w::figure("External peers", view.outside_servers))
                }
            }
        }
        (w::card("Campaigns", queue::rows(&record.campaigns, medium)))
        @if let GraphView::Answered { graph: Some(view) } = graph {
            div.columns.even { div { (w::card("Newest contacts", contacts(view))) } div { (w::card("Habits", habits(view))) } }
        }
        @if !record.signals.is_empty() {
            (w::card("Outside signals", html! { ol.timeline { @for signal in &record.signals { (w::signal(signal)) } } }))
        }
    }
}

fn habits(view: &HostView) -> Markup {
    let table = w::table(
        &["", "Last day", "Usual day, roughly", ""],
        "",
        html! {
            @for habit in &view.habits {
                @let amount = |value: f32| w::amount(value.into(), if habit.in_bytes { "B" } else { "" });
                tr {
                    td { (habit.name) } td { strong { (amount(habit.today)) } } td.muted { (amount(habit.usual)) }
                    td class=(if habit.today > 2.0 * habit.usual + 3.0 { "theft" } else { "probe" }) {
                        progress value=(habit.today) max=((3.0 * habit.usual).max(habit.today).max(1.0)) {}
                    }
                }
            }
        },
    );
    html! {
        (table)
        @if let Some(since) = view.counted_since { p.muted { "The last day is counted from " (w::time(since)) "." } }
    }
}

fn contacts(view: &HostView) -> Markup {
    w::table(
        &["First seen", "Peer", "Service", "Connections", "Server's clients"],
        "None.",
        html! {
            @for contact in &view.contacts {
                @let port = if contact.high_ports { "high ports".to_owned() } else { contact.port.to_string() };
                tr {
                    td.nowrap { (w::time(contact.first_seen)) }
                    td.nowrap { span.muted { (if contact.inbound { "from " } else { "to " }) } span.mono { (contact.peer.to_string()) } }
                    td.mono {
                        @match contact.proto {
                            proto::TCP => { "tcp/" (port) },
                            proto::UDP => { "udp/" (port) },
                            other => { "protocol " (other) },
                        }
                    }
                    td { (contact.connections) } td { (contact.clients) }
                }
            }
        },
    )
}
