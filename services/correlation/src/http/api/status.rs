use std::sync::Arc;

use axum::{Extension, Json, extract::State, http::StatusCode};
use spoor_api::{Status, TestAlertQuery, TestAlertQueued};

use crate::{
    http::{
        blocking::{with_correlator, with_tenant},
        extract::QueryString,
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// Learning progress, exporters, outputs and feeds
#[utoipa::path(
    get, path = "/api/v1/status", operation_id = "getStatus",
    responses((status = 200, description = "Done", body = Status)),
)]
pub(super) async fn get(State(tenant): State<Arc<Tenant>>) -> Result<Json<Status>, Refusal> {
    Ok(Json(with_tenant(&tenant, |tenant| Ok(tenant.status()?)).await?))
}

/// Queue a test alert for one output, or for all
#[utoipa::path(
    post, path = "/api/v1/test-alert", operation_id = "sendTestAlert",
    params(TestAlertQuery),
    responses((status = 202, description = "Queued", body = TestAlertQueued)),
)]
pub(super) async fn send_test_alert(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    QueryString(TestAlertQuery { output }): QueryString<TestAlertQuery>,
) -> Result<(StatusCode, Json<TestAlertQueued>), Refusal> {
    let message_id =
        with_correlator(&tenant, move |correlator| correlator.send_test_alert(output.as_deref(), &caller.name)).await?;
    Ok((StatusCode::ACCEPTED, Json(TestAlertQueued { message_id })))
}
