//! The suppression rules in force, and the form for a new one.

use std::collections::BTreeMap;

use maud::{Markup, html};
use spoor_api::Suppression;
use spoor_findings::Behaviour;
use spoor_text::name_of;

use crate::{Medium, widgets as w};

pub fn view(rules: &[Suppression], prefilled: &BTreeMap<String, String>, medium: Medium) -> Markup {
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
