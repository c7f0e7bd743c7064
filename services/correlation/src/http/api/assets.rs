//! Hosts, and the asset list that describes them.

use std::sync::Arc;

use axum::{Extension, Json, body::Bytes, extract::State};
use serde_json::{Value, json};
use spoor_api::{AssetsUploaded, HostDetail, Page, PageQuery, QueueQuery, SiteQuery};
use spoor_correlator::parse_assets;
use spoor_settings::Asset;

use crate::{
    http::{
        blocking::{with_correlator, with_tenant},
        extract::{PathHost, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// What is known of a host
#[utoipa::path(
    get, path = "/api/v1/hosts/{address}", operation_id = "getHost",
    params(("address" = String, Path), SiteQuery),
    responses((status = 200, description = "Done", body = HostDetail)),
)]
pub(super) async fn get_host(
    State(tenant): State<Arc<Tenant>>,
    PathHost(host): PathHost,
) -> Result<Json<Value>, Refusal> {
    let detail = with_tenant(&tenant, move |tenant| Ok(tenant.host(host)?)).await?;
    // A `Value` widens each f32, which keeps the digits that this route's clients have always been given.
    Ok(Json(json!(detail)))
}

/// The assets in the settings, then the uploaded ones
#[utoipa::path(
    get, path = "/api/v1/assets", operation_id = "listAssets",
    params(PageQuery),
    responses((status = 200, description = "Done", body = Page<Asset>)),
)]
pub(super) async fn list(
    State(tenant): State<Arc<Tenant>>,
    QueryString(query): QueryString<QueueQuery>,
) -> Result<Json<Page<Asset>>, Refusal> {
    Ok(Json(with_correlator(&tenant, move |correlator| correlator.assets(&query.page())).await?))
}

/// Replace the uploaded asset list
#[utoipa::path(
    put, path = "/api/v1/assets", operation_id = "uploadAssets",
    request_body(content((Vec<Asset> = "application/json"), (String = "text/csv"))),
    responses((status = 200, description = "Done", body = AssetsUploaded)),
)]
pub(super) async fn upload(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    body: Bytes,
) -> Result<Json<AssetsUploaded>, Refusal> {
    let uploaded = with_tenant(&tenant, move |tenant| {
        let assets = parse_assets(&body).map_err(Refusal::bad_request)?;
        Ok(tenant.correlator.with(|correlator| correlator.upload_assets(assets, &caller.name))?)
    });
    Ok(Json(uploaded.await?))
}
