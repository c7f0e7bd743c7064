use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use spoor_api::{CampaignDetail, Page, PageQuery, QueueItem, QueueQuery, State as QueueState, VerdictBody};
use spoor_findings::Judgement;

use crate::{
    http::{
        blocking::with_correlator,
        extract::{JsonBody, PathText, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// One view of the queue, by priority
#[utoipa::path(
    get, path = "/api/v1/campaigns", operation_id = "listCampaigns",
    params(("state" = Option<QueueState>, Query, description = "Defaults to open."), PageQuery),
    responses((status = 200, description = "Done", body = Page<QueueItem>)),
)]
pub(super) async fn list(
    State(tenant): State<Arc<Tenant>>,
    QueryString(query): QueryString<QueueQuery>,
) -> Result<Json<Page<QueueItem>>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.queue(&query)).await?))
}

/// A campaign or a review item
#[utoipa::path(
    get, path = "/api/v1/campaigns/{id}", operation_id = "getCampaign",
    params(("id" = String, Path, description = "The id of a merged campaign still works.")),
    responses((status = 200, description = "Done", body = CampaignDetail)),
)]
pub(super) async fn get(
    State(tenant): State<Arc<Tenant>>,
    PathText(id): PathText,
) -> Result<Json<CampaignDetail>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.campaign(&id)).await?))
}

/// Judge it, and teach the tenant's model
#[utoipa::path(
    put, path = "/api/v1/campaigns/{id}/verdict", operation_id = "giveVerdict",
    params(("id" = String, Path, description = "The id of a merged campaign still works.")),
    request_body = VerdictBody,
    responses((status = 200, description = "Done", body = CampaignDetail)),
)]
pub(super) async fn give_verdict(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    JsonBody(verdict): JsonBody<VerdictBody>,
) -> Result<Json<CampaignDetail>, Refusal> {
    judge(&tenant, caller, id, Some(verdict.judgement), verdict.note.unwrap_or_default()).await
}

/// Take the verdict back
#[utoipa::path(
    delete, path = "/api/v1/campaigns/{id}/verdict", operation_id = "undoVerdict",
    params(("id" = String, Path, description = "The id of a merged campaign still works.")),
    responses((status = 200, description = "Done", body = CampaignDetail)),
)]
pub(super) async fn undo_verdict(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
) -> Result<Json<CampaignDetail>, Refusal> {
    judge(&tenant, caller, id, None, String::new()).await
}

async fn judge(
    tenant: &Arc<Tenant>,
    caller: Principal,
    id: String,
    judgement: Option<Judgement>,
    note: String,
) -> Result<Json<CampaignDetail>, Refusal> {
    let campaign = with_correlator(tenant, move |correlator| {
        correlator.judge(&id, judgement, &caller.name, &note)?;
        correlator.campaign(&id)
    });
    Ok(Json(campaign.await?))
}
