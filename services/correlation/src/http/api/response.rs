//! The response to campaigns: containment requests, and the audit trail.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use spoor_api::{AuditEntry, ContainmentRequest, Decision, Page, PageQuery, QueueQuery};

use crate::{
    http::{
        blocking::with_correlator,
        extract::{PathNumber, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// Containment requests, newest first
#[utoipa::path(
    get, path = "/api/v1/requests", operation_id = "listRequests",
    params(PageQuery),
    responses((status = 200, description = "Done", body = Page<ContainmentRequest>)),
)]
pub(super) async fn list_requests(
    State(tenant): State<Arc<Tenant>>,
    QueryString(query): QueryString<QueueQuery>,
) -> Result<Json<Page<ContainmentRequest>>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.requests(&query.page())).await?))
}

/// Send a pending request to the SOAR
#[utoipa::path(
    post, path = "/api/v1/requests/{number}/approve", operation_id = "approve",
    params(("number" = i64, Path)),
    responses((status = 200, description = "Done", body = ContainmentRequest)),
)]
pub(super) async fn approve(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<Json<ContainmentRequest>, Refusal> {
    decide(&tenant, number, Decision::Approve, caller).await
}

/// Drop a pending request
#[utoipa::path(
    post, path = "/api/v1/requests/{number}/reject", operation_id = "reject",
    params(("number" = i64, Path)),
    responses((status = 200, description = "Done", body = ContainmentRequest)),
)]
pub(super) async fn reject(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<Json<ContainmentRequest>, Refusal> {
    decide(&tenant, number, Decision::Reject, caller).await
}

/// Send a failed request again, or make a dry-run, protected or rejected one pending
#[utoipa::path(
    post, path = "/api/v1/requests/{number}/retry", operation_id = "retry",
    params(("number" = i64, Path)),
    responses((status = 200, description = "Done", body = ContainmentRequest)),
)]
pub(super) async fn retry(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<Json<ContainmentRequest>, Refusal> {
    decide(&tenant, number, Decision::Retry, caller).await
}

/// Drop an approved or failed request that the SOAR has not taken
#[utoipa::path(
    post, path = "/api/v1/requests/{number}/recall", operation_id = "recall",
    params(("number" = i64, Path)),
    responses((status = 200, description = "Done", body = ContainmentRequest)),
)]
pub(super) async fn recall(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    PathNumber(number): PathNumber,
) -> Result<Json<ContainmentRequest>, Refusal> {
    decide(&tenant, number, Decision::Recall, caller).await
}

async fn decide(
    tenant: &Arc<Tenant>,
    number: i64,
    decision: Decision,
    caller: Principal,
) -> Result<Json<ContainmentRequest>, Refusal> {
    Ok(Json(with_correlator(tenant, move |correlator| correlator.decide(number, decision, &caller.name)).await?))
}

/// Who did what, newest first
#[utoipa::path(
    get, path = "/api/v1/audit", operation_id = "listAudit",
    params(PageQuery),
    responses((status = 200, description = "Done", body = Page<AuditEntry>)),
)]
pub(super) async fn list_audit(
    State(tenant): State<Arc<Tenant>>,
    QueryString(query): QueryString<QueueQuery>,
) -> Result<Json<Page<AuditEntry>>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.audit_trail(&query.page())).await?))
}
