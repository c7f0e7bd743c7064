//! The Events that tell of a change of status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::runtime::events::{Event, EventType};

use super::conditions::{PAUSED, STARTING, UPGRADING, WAITING_FOR_TURN};
use crate::api::{FALSE, TRUE, TenantStatus};

/// One for each condition that has a new reason, except those of an ordinary start, and one for a new GPU demand.
pub fn events(before: &TenantStatus, after: &TenantStatus) -> Vec<Event> {
    let mut events = Vec::new();
    for condition in &after.conditions {
        if let Some(type_) = event_type(before.condition(&condition.type_), condition) {
            events.push(event(type_, &condition.reason, condition.message.clone()));
        }
    }
    if before.gpu.wanted != after.gpu.wanted {
        let note = format!("From {} to {} GPU pods.", before.gpu.wanted, after.gpu.wanted);
        events.push(event(EventType::Normal, "GpuDemandChanged", note));
    }
    events
}

/// `None` if the change is not worth an Event.
fn event_type(old: Option<&Condition>, new: &Condition) -> Option<EventType> {
    if old.is_some_and(|old| old.reason == new.reason) {
        return None;
    }
    let was_false = old.is_some_and(|old| old.status == FALSE);
    match (new.status.as_str(), new.reason.as_str()) {
        (FALSE, STARTING | WAITING_FOR_TURN) => None,
        (FALSE, PAUSED | UPGRADING) => Some(EventType::Normal),
        (FALSE, _) => Some(EventType::Warning),
        (TRUE, _) if was_false => Some(EventType::Normal),
        _ => None,
    }
}

fn event(type_: EventType, reason: &str, note: String) -> Event {
    Event { type_, reason: reason.into(), note: Some(note), action: "Reconcile".into(), secondary: None }
}
