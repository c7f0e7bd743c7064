//! Does what a form asks, and sends the browser to the page that shows the result.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use axum::{Extension, extract::State, response::Redirect};
use spoor_text::by_name;

use crate::{
    http::{
        blocking::with_correlator,
        extract::{FormFields, PathNumber, PathText, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

pub(super) async fn find_host(QueryString(query): QueryString<BTreeMap<String, String>>) -> Result<Redirect, Refusal> {
    let text = query.get("address").map_or("", |address| address.trim());
    let address: IpAddr = text.parse().map_err(Refusal::bad_request)?;
    Ok(Redirect::to(&format!("/hosts/{address}")))
}

/// A form with no judgement undoes the verdict.
pub(super) async fn judge(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    let judgement = form.parse("judgement", by_name)?;
    let note = form.text("note").unwrap_or_default().to_owned();
    let verdict = with_correlator(&tenant, move |correlator| {
        correlator.check_verdict(&id, judgement, form.text("version"), &caller.name)?;
        correlator.judge(&id, judgement, &caller.name, &note)
    })
    .await?;
    Ok(Redirect::to(&format!("/campaigns/{}", verdict.id)))
}

pub(super) async fn decide(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    let decision = form.parse("decision", by_name)?;
    let decision = decision.ok_or_else(|| Refusal::bad_request("the form has no decision; load the page again"))?;
    let request = with_correlator(&tenant, move |correlator| correlator.decide(number, decision, &caller.name)).await?;
    Ok(Redirect::to(&format!("/campaigns/{}", request.campaign)))
}

pub(super) async fn end_suppression(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<Redirect, Refusal> {
    with_correlator(&tenant, move |correlator| correlator.end_suppression(number, &caller.name)).await?;
    Ok(Redirect::to("/suppressions"))
}

pub(super) async fn send_test_alert(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    with_correlator(&tenant, move |correlator| correlator.send_test_alert(form.text("output"), &caller.name)).await?;
    Ok(Redirect::to("/health"))
}
