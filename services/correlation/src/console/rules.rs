//! What analysts and policy decided: suppressions, containment requests and the audit trail.

use std::collections::BTreeMap;

use maud::{Markup, html};
use spoor_correlator::{RequestState, audit::AuditEntry, containment::Request, suppression::Suppression};
use spoor_findings::Behaviour;
use spoor_text::name_of;

use super::{Medium, widgets as w};

pub(super) fn suppressions(rules: &[Suppression], prefilled: &BTreeMap<String, String>, medium: Medium) -> Markup {
    let rows = html! {
        @for Suppression { number, author, rule } in rules {
            tr {
                td.mono { (rule.conditions()) } td { (rule.reason) } td { (author) } td.nowrap { (w::time(rule.expires)) }
                td { @if medium == Medium::Triage { form method="post" action={ "/suppressions/" (number) } { button { "End now" } } } }
            }
        }
    };
    let form = html! {
        form.fields method="post" action="/suppressions" {
            @for (name, label) in [("host", "From host or range"), ("peer", "To peer or range"), ("port", "Port")] {
                label { (label) input name=(name) value=[prefilled.get(name)] placeholder="Any"; }
            }
            label {
                "Behaviour"
                select name="behaviour" {
                    option value="" { "Any" }
                    @for behaviour in Behaviour::ALL { option value=(name_of(behaviour)) { (w::words(behaviour)) } }
                }
            }
            label { "Days" input name="days" type="number" min="1" max="365" value="30" required; }
            label { "Reason" input name="reason" maxlength="250" required; }
            button.primary { "Suppress" }
        }
    };
    html! {
        h1 { "Suppressions" }
        p.summary { "A campaign is hidden while rules cover all of its evidence. It is kept, and alerts if it does anything else." }
        (w::card("Rules in force", w::table(&["Covers", "Reason", "By", "Until", ""], "None.", rows)))
        @if medium == Medium::Triage { (w::card("New rule", form)) }
    }
}

pub(super) fn response(latest: &[Request], entries: &[AuditEntry], medium: Medium) -> Markup {
    html! {
        h1 { "Response" }
        div.columns.even {
            div { (w::card("Latest containment requests", requests(latest, medium))) }
            div { (w::card("Audit trail", history(entries))) }
        }
    }
}

pub(super) fn requests(requests: &[Request], medium: Medium) -> Markup {
    html! {
        @if requests.is_empty() { p.empty { "None." } }
        ul.plain {
            @for request in requests {
                li {
                    div { (w::words(request.action)) " " a.mono href=(medium.campaign(&request.campaign)) { (request.target) } }
                    @if request.state == RequestState::Pending && medium == Medium::Triage {
                        form.buttons method="post" action={ "/requests/" (request.number) } {
                            button.primary name="approve" value="true" { "Approve" }
                            button name="approve" value="false" { "Reject" }
                        }
                    } @else { (w::badge(request.state)) }
                }
            }
        }
    }
}

pub(super) fn history(entries: &[AuditEntry]) -> Markup {
    html! {
        @if entries.is_empty() { p.empty { "Nothing yet." } }
        ul.plain { @for entry in entries { li { div { (entry.act) div.muted { (w::time(entry.time)) " · " (entry.actor) } } } } }
    }
}
