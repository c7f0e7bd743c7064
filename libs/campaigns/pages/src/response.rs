//! What analysts and policy decided: containment requests and the audit trail.

use maud::{Markup, html};
use spoor_api::{AuditEntry, ContainmentRequest, RequestState};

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
                    div { (w::words(request.action)) " " a.mono href=(medium.campaign_link(&request.campaign)) { (request.target) } }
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

pub(crate) fn history(entries: &[AuditEntry]) -> Markup {
    html! {
        @if entries.is_empty() { p.empty { "Nothing yet." } }
        ul.plain { @for entry in entries { li { div { (entry.act) div.muted { (w::time(entry.time)) " · " (entry.actor) } } } } }
    }
}
