//! The form that takes hosts out of a campaign.

use std::sync::Arc;

use axum::{Extension, extract::State, response::Redirect};
use spoor_api::HostSelection;
use spoor_correlator::Separation;

use crate::{
    http::{
        blocking::with_correlator,
        extract::{FormFields, PathText},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// `hosts` comes once for each ticked box, and may also hold typed addresses.
pub(super) async fn separate(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    let separation = match form.text("action") {
        Some("remove") => Separation::Remove,
        Some("split") => Separation::Split,
        _ => return Err(Refusal::bad_request("action: expected remove or split")),
    };
    let mut selection = HostSelection { hosts: Vec::new(), note: form.text("note").map(str::to_owned) };
    for (_, value) in form.0.iter().filter(|(name, _)| name == "hosts") {
        for text in value.split([',', ' ', '\t', '\r', '\n']).filter(|text| !text.is_empty()) {
            selection.hosts.push(text.parse().map_err(|error| Refusal::bad_request(format!("{text:.80}: {error}")))?);
        }
    }
    let outcome =
        with_correlator(&tenant, move |correlator| correlator.separate(&id, separation, &selection, &caller.name));
    let outcome = outcome.await?;
    let shown = if separation == Separation::Split { outcome.separated } else { outcome.remainder };
    Ok(Redirect::to(&format!("/campaigns/{shown}")))
}
