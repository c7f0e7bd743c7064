//! What analysts and policy decided: containment requests and the audit trail.

use maud::{Markup, html};
use spoor_api::{AuditEntry, ContainmentRequest, Decision, RequestState};
use spoor_text::name_of;

use crate::{Medium, widgets as w};

pub fn view(latest: &[ContainmentRequest], entries: &[AuditEntry], medium: Medium) -> Markup {
    html! {
        h1 { "Response" }
        div.columns.even {
            div { (w::card("Latest containment requests", requests(latest, medium))) }
            div { (w::card("Audit trail", history(entries))) }
        }
    }
}

pub(crate) fn requests(requests: &[ContainmentRequest], medium: Medium) -> Markup {
    html! {
        @if requests.is_empty() { p.empty { "None." } }
        ul.plain {
            @for request in requests {
                li {
                    div {
                        (w::words(request.action)) " " a.mono href=(medium.campaign_link(&request.campaign)) { (request.target) }
                        @if request.site != 0 { " at site " (request.site) }
                        div { (state(request)) }
                        @if let Some(problem) = &request.problem { p.problem { (problem) } }
                    }
                    @if medium == Medium::Triage { (buttons(request)) }
                }
            }
        }
    }
}

fn state(request: &ContainmentRequest) -> Markup {
    html! {
        @match (request.state, &request.problem) {
            (RequestState::Approved, None) => span.badge.pending { "Being sent" },
            (RequestState::Approved, Some(_)) => span.badge.failed { "Not delivered, trying again" },
            (state, _) => (w::badge(state)),
        }
    }
}

fn buttons(request: &ContainmentRequest) -> Markup {
    let decisions: Vec<Decision> =
        Decision::ALL.into_iter().filter(|decision| decision.outcome(request.state).is_some()).collect();
    html! {
        @if !decisions.is_empty() {
            form.buttons method="post" action={ "/requests/" (request.number) } {
                @for decision in decisions {
                    @let outcome = decision.outcome(request.state);
                    button.primary[outcome == Some(RequestState::Approved)] name="decision" value=(name_of(decision)) {
                        @if outcome == Some(RequestState::Pending) { "Ask again" } @else { (w::words(decision)) }
                    }
                }
            }
        }
    }
}

pub(crate) fn history(entries: &[AuditEntry]) -> Markup {
    html! {
        @if entries.is_empty() { p.empty { "Nothing yet." } }
        ul.plain { @for entry in entries { li { div { (entry.act) div.muted { (w::time(entry.time)) " · " (entry.actor) } } } } }
    }
}
