use std::sync::Arc;

use axum::{Json, body::Bytes, extract::State, http::StatusCode};
use spoor_api::{EventsBody, Receipt};
use spoor_correlator::parse_events;

use crate::{
    clock::now,
    http::{blocking::with_tenant, refusal::Refusal},
    tenant::Tenant,
};

const MAX_EVENTS: usize = 10_000;

/// Send up to 10,000 endpoint and identity events
#[utoipa::path(
    post, path = "/api/v1/events", operation_id = "sendEvents",
    request_body(content((EventsBody = "application/json"), (String = "application/x-ndjson"))),
    responses(
        (status = 200, description = "Done", body = Receipt),
        (status = 422, description = "Every event was refused", body = Receipt),
    ),
)]
pub(super) async fn send(
    State(tenant): State<Arc<Tenant>>,
    body: Bytes,
) -> Result<(StatusCode, Json<Receipt>), Refusal> {
    let receipt = with_tenant(&tenant, move |tenant| {
        let (events, receipt) = parse_events(&body, now(), MAX_EVENTS).map_err(Refusal::bad_request)?;
        tenant.take_events(events)?;
        Ok(receipt)
    })
    .await?;
    let all_refused = receipt.refused > 0 && receipt.accepted + receipt.ignored == 0;
    let status = if all_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Ok((status, Json(receipt)))
}
