//! Small pieces that several views share.

use maud::{Markup, Render, html};
use serde::Serialize;
use spoor_alerts::Signal;
use spoor_findings::Stage;
use spoor_records::Time;
use spoor_text::name_of;

/// `lateral-movement` is "Lateral movement".
pub(crate) fn words(value: impl Serialize) -> String {
    let mut words = name_of(value).replace('-', " ");
    if let Some(initial) = words.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    words
}

pub(crate) fn badge(value: impl Serialize) -> Markup {
    html! { span class={ "badge " (name_of(&value)) } { (words(&value)) } }
}

pub(crate) fn time(time: Time) -> Markup {
    let text = time.whole_seconds().to_string();
    html! { time datetime=(text) title="UTC" { (text.replace('T', " ").trim_end_matches('Z')) } }
}

pub(crate) fn span(from: Time, to: Time) -> String {
    match (to.seconds() - from.seconds()) / 60.0 {
        minutes @ ..120.0 => format!("{minutes:.0} min"),
        minutes @ ..2880.0 => format!("{:.0} hours", minutes / 60.0),
        minutes => format!("{:.1} days", minutes / 1440.0),
    }
}

/// Three digits and a prefix.
pub(crate) fn amount(value: f64, unit: &str) -> String {
    let power = (value.max(1.0).log10() as i32 / 3).min(4);
    let scaled = value / 1000_f64.powi(power);
    let digits = usize::from(power > 0 && scaled < 100.0);
    format!("{scaled:.digits$} {}{unit}", ["", "k", "M", "G", "T"][power as usize]).trim_end().to_owned()
}

pub(crate) fn figure(label: &str, value: impl Render) -> Markup {
    html! { div.figure { span { (label) } strong { (value) } } }
}

pub(crate) fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

/// A table, or a sentence when it would have no rows.
pub(crate) fn table(headings: &[&str], empty: &str, rows: Markup) -> Markup {
    html! {
        @if rows.0.is_empty() { p.empty { (empty) } } @else {
            div.scroll { table { thead { tr { @for heading in headings { th { (heading) } } } } tbody { (rows) } } }
        }
    }
}

/// The class that gives a stage its colour, in the graph and wherever else it is shown.
pub(crate) fn colour(stage: Option<&Stage>) -> &'static str {
    match stage {
        Some(Stage::CommandAndControl) => "control",
        Some(Stage::LateralMovement) => "movement",
        Some(Stage::Collection | Stage::Exfiltration | Stage::Impact) => "theft",
        Some(Stage::Discovery | Stage::CredentialAccess) => "probe",
        _ => "other",
    }
}

pub(crate) fn stages(stages: &[Stage]) -> Markup {
    html! { @for stage in stages { span class={ "chip " (colour(Some(stage))) } { (words(stage)) } } }
}

pub(crate) fn signal(signal: &Signal) -> Markup {
    html! {
        li.other {
            div.when { (time(signal.time)) span.chip.other { (words(signal.kind)) } (stages(&signal.stages)) }
            p { (signal.description) }
            p.muted {
                (signal.source) " on " (signal.host.to_string())
                @if signal.confidence > 0.0 { (format!(" · confidence {:.0}%", signal.confidence * 100.0)) } @else { " · context only" }
                @if signal.shared_peer { " · other hosts or names share this address" }
                @for detail in signal.user.iter().chain(&signal.actors).chain(&signal.techniques).chain(&signal.hashes) { " · " (detail) }
            }
        }
    }
}
