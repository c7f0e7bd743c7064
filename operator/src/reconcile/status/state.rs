//! What a condition says, without its type and its times.

use crate::api::{Component, FALSE, TRUE, UNKNOWN};

pub struct State {
    pub status: &'static str,
    pub reason: String,
    pub message: String,
}

pub fn holds(reason: &str, message: impl Into<String>) -> State {
    State { status: TRUE, reason: reason.into(), message: message.into() }
}

pub fn fails(reason: &str, message: impl Into<String>) -> State {
    State { status: FALSE, reason: reason.into(), message: message.into() }
}

pub fn unknown(reason: &str, message: impl Into<String>) -> State {
    State { status: UNKNOWN, reason: reason.into(), message: message.into() }
}

pub fn no_report_from(component: Component) -> State {
    unknown("NoReport", format!("The operator has no report from the {} service.", component.name()))
}
