use std::sync::Arc;

use axum::{Extension, Json, extract::State, http::StatusCode};
use spoor_api::{Rule, RuleAdded, SuppressionList};

use crate::{
    http::{
        blocking::with_correlator,
        extract::{JsonBody, PathNumber},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// The rules in force, at most 1,000
#[utoipa::path(
    get, path = "/api/v1/suppressions", operation_id = "listSuppressions",
    responses((status = 200, description = "Done", body = SuppressionList)),
)]
pub(super) async fn list(State(tenant): State<Arc<Tenant>>) -> Result<Json<SuppressionList>, Refusal> {
    let items = with_correlator(&tenant, |correlator| Ok(correlator.suppressions().to_vec())).await?;
    Ok(Json(SuppressionList { items }))
}

/// Add a rule, which also applies to existing campaigns
#[utoipa::path(
    post, path = "/api/v1/suppressions", operation_id = "suppress",
    request_body = Rule,
    responses((status = 201, description = "Done", body = RuleAdded)),
)]
pub(super) async fn add(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    JsonBody(rule): JsonBody<Rule>,
) -> Result<(StatusCode, Json<RuleAdded>), Refusal> {
    let number = with_correlator(&tenant, move |correlator| correlator.suppress(rule, &caller.name)).await?;
    Ok((StatusCode::CREATED, Json(RuleAdded { number })))
}

/// End a rule now
#[utoipa::path(
    delete, path = "/api/v1/suppressions/{number}", operation_id = "endSuppression",
    params(("number" = i64, Path)),
    responses((status = 204, description = "Done")),
)]
pub(super) async fn end(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<StatusCode, Refusal> {
    with_correlator(&tenant, move |correlator| correlator.end_suppression(number, &caller.name)).await?;
    Ok(StatusCode::NO_CONTENT)
}
