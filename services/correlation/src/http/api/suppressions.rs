use std::sync::Arc;

use axum::{Extension, Json, extract::State, http::StatusCode};
use spoor_api::{Rule, RuleAdded, RulePreview, SuggestedRules, SuppressionList};

use crate::{
    http::{
        blocking::with_correlator,
        extract::{JsonBody, PathNumber, PathText},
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
    let items = with_correlator(&tenant, |correlator| Ok(correlator.suppressions())).await?;
    Ok(Json(SuppressionList { items }))
}

/// The narrowest rules that would hide a campaign
#[utoipa::path(
    get, path = "/api/v1/campaigns/{id}/suggested-rules", operation_id = "suggestRules",
    params(("id" = String, Path)),
    responses((status = 200, description = "Done", body = SuggestedRules)),
)]
pub(super) async fn suggest(
    State(tenant): State<Arc<Tenant>>,
    PathText(id): PathText,
) -> Result<Json<SuggestedRules>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.suggest_rules(&id)).await?))
}

/// What up to 50 rules would hide, without adding them
#[utoipa::path(
    post, path = "/api/v1/suppressions/preview", operation_id = "previewRules",
    request_body(content = Vec<Rule>, description = "Their reasons may be empty."),
    responses((status = 200, description = "Done", body = RulePreview)),
)]
pub(super) async fn preview(
    State(tenant): State<Arc<Tenant>>,
    JsonBody(rules): JsonBody<Vec<Rule>>,
) -> Result<Json<RulePreview>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.preview_rules(rules)).await?))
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
