//! Does what a form asks, and sends the browser to the page that shows the result.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use axum::{Extension, extract::State, response::Redirect};
use spoor_api::Rule;
use spoor_settings::parse_range;
use spoor_text::by_name;

use crate::{
    clock::now,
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
    let verdict =
        with_correlator(&tenant, move |correlator| correlator.judge(&id, judgement, &caller.name, &note)).await?;
    Ok(Redirect::to(&format!("/campaigns/{}", verdict.id)))
}

pub(super) async fn decide(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    let approve = form.parse("approve", str::parse)?.unwrap_or(false);
    let request = with_correlator(&tenant, move |correlator| correlator.decide(number, approve, &caller.name)).await?;
    Ok(Redirect::to(&format!("/campaigns/{}", request.campaign)))
}

pub(super) async fn suppress(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    form: FormFields,
) -> Result<Redirect, Refusal> {
    let days: u16 = form.parse("days", str::parse)?.unwrap_or(0);
    let rule = Rule {
        reason: form.text("reason").unwrap_or_default().to_owned(),
        expires: now().plus_seconds(i64::from(days) * 86_400),
        host: form.parse("host", parse_range)?,
        peer: form.parse("peer", parse_range)?,
        port: form.parse("port", str::parse)?,
        behaviour: form.parse("behaviour", by_name)?,
    };
    with_correlator(&tenant, move |correlator| correlator.suppress(rule, &caller.name)).await?;
    Ok(Redirect::to("/suppressions"))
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
