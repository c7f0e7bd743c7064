use std::sync::Arc;

use axum::{Extension, Json, extract::State, http::StatusCode};
use spoor_api::SetAsideList;

use crate::{
    http::{blocking::with_correlator, extract::PathNumber, refusal::Refusal},
    tenant::Tenant,
    tokens::Principal,
};

/// The oldest 100 messages that fail by themselves, and wait to be tried again
#[utoipa::path(
    get, path = "/api/v1/set-aside", operation_id = "listSetAside",
    responses((status = 200, description = "Done", body = SetAsideList)),
)]
pub(super) async fn list(State(tenant): State<Arc<Tenant>>) -> Result<Json<SetAsideList>, Refusal> {
    let items = with_correlator(&tenant, |correlator| correlator.set_aside_messages()).await?;
    Ok(Json(SetAsideList { items }))
}

/// Give up on one of those messages
#[utoipa::path(
    delete, path = "/api/v1/set-aside/{number}", operation_id = "discardSetAside",
    params(("number" = i64, Path)),
    responses((status = 204, description = "Done")),
)]
pub(super) async fn discard(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<StatusCode, Refusal> {
    with_correlator(&tenant, move |correlator| correlator.discard_set_aside(number, &caller.name)).await?;
    Ok(StatusCode::NO_CONTENT)
}
