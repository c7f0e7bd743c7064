use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use spoor_api::{
    CampaignDetail, HostSelection, Page, PageQuery, QueueItem, QueueQuery, State as QueueState, VerdictBody,
    VerdictQuery,
};
use spoor_correlator::{Separation, StoreError};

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
    params(("id" = String, Path, description = "The id of a merged campaign still works."), VerdictQuery),
    request_body = VerdictBody,
    responses((status = 200, description = "Done", body = CampaignDetail)),
)]
pub(super) async fn give_verdict(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    QueryString(seen): QueryString<VerdictQuery>,
    JsonBody(verdict): JsonBody<VerdictBody>,
) -> Result<Json<CampaignDetail>, Refusal> {
    let campaign = with_correlator(&tenant, move |correlator| {
        correlator.check_verdict(&id, Some(verdict.judgement), seen.version.as_deref(), &caller.name)?;
        correlator.judge(&id, Some(verdict.judgement), &caller.name, &verdict.note.unwrap_or_default())?;
        correlator.campaign(&id)
    });
    Ok(Json(campaign.await?))
}

/// Take the verdict back
#[utoipa::path(
    delete, path = "/api/v1/campaigns/{id}/verdict", operation_id = "undoVerdict",
    params(("id" = String, Path, description = "The id of a merged campaign still works."), VerdictQuery),
    responses(
        (status = 200, description = "Done", body = CampaignDetail),
        (status = 204, description = "Done, and the campaign is past its retention"),
    ),
)]
pub(super) async fn undo_verdict(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    QueryString(seen): QueryString<VerdictQuery>,
) -> Result<Response, Refusal> {
    let response = with_correlator(&tenant, move |correlator| {
        correlator.check_verdict(&id, None, seen.version.as_deref(), &caller.name)?;
        correlator.judge(&id, None, &caller.name, "")?;
        match correlator.campaign(&id) {
            Err(StoreError::Unknown(_)) => Ok(StatusCode::NO_CONTENT.into_response()),
            campaign => Ok(Json(campaign?).into_response()),
        }
    });
    response.await
}

/// Remove hosts that are no victims
///
/// Their findings move to a withdrawn campaign, and later findings do not bring them back.
#[utoipa::path(
    post, path = "/api/v1/campaigns/{id}/remove-hosts", operation_id = "removeHosts",
    params(("id" = String, Path, description = "The id of a merged campaign still works.")),
    request_body = HostSelection,
    responses((status = 200, description = "The campaign without them", body = CampaignDetail)),
)]
pub(super) async fn remove_hosts(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    JsonBody(hosts): JsonBody<HostSelection>,
) -> Result<Json<CampaignDetail>, Refusal> {
    let campaign = with_correlator(&tenant, move |correlator| {
        let outcome = correlator.separate(&id, Separation::Remove, &hosts, &caller.name)?;
        correlator.campaign(&outcome.remainder)
    });
    Ok(Json(campaign.await?))
}

/// Make some of its hosts a campaign of their own
///
/// Later findings do not merge the two again.
#[utoipa::path(
    post, path = "/api/v1/campaigns/{id}/split", operation_id = "splitCampaign",
    params(("id" = String, Path, description = "The id of a merged campaign still works.")),
    request_body = HostSelection,
    responses((status = 200, description = "The new campaign", body = CampaignDetail)),
)]
pub(super) async fn split(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathText(id): PathText,
    JsonBody(hosts): JsonBody<HostSelection>,
) -> Result<Json<CampaignDetail>, Refusal> {
    let campaign = with_correlator(&tenant, move |correlator| {
        let outcome = correlator.separate(&id, Separation::Split, &hosts, &caller.name)?;
        correlator.campaign(&outcome.separated)
    });
    Ok(Json(campaign.await?))
}
