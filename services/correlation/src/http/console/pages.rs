//! Fetches what each page shows.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{FromRequestParts, rejection::ExtensionRejection},
    http::{header::CONTENT_TYPE, request::Parts},
    response::{Html, IntoResponse, Response},
};
use spoor_api::{PageQuery, QueueQuery, Scope};
use spoor_pages::{Markup, Medium, layout};

use crate::{
    http::{
        blocking::{with_correlator, with_tenant},
        extract::{PathHost, PathText, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

const LATEST_REQUESTS: u32 = 100;
const LATEST_AUDIT_ENTRIES: u32 = 200;

type PageResult = Result<Html<String>, Refusal>;

/// Who is looking, and at which tenant.
pub(super) struct Viewer {
    pub tenant: Arc<Tenant>,
    name: String,
    pub medium: Medium,
}

impl FromRequestParts<Arc<Tenant>> for Viewer {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(parts: &mut Parts, tenant: &Arc<Tenant>) -> Result<Self, Self::Rejection> {
        let Extension(principal) = Extension::<Principal>::from_request_parts(parts, tenant).await?;
        let medium = if principal.may(Scope::Triage) { Medium::Triage } else { Medium::ReadOnly };
        Ok(Self { tenant: tenant.clone(), name: principal.name, medium })
    }
}

impl Viewer {
    pub fn page(&self, section: &str, content: Markup) -> Html<String> {
        Html(layout::console_page(&self.tenant.name, &self.name, section, content))
    }
}

pub(super) async fn style_sheet() -> Response {
    ([(CONTENT_TYPE, "text/css")], layout::STYLE).into_response()
}

pub(super) async fn queue(viewer: Viewer, QueryString(query): QueryString<QueueQuery>) -> PageResult {
    let state = query.state;
    let (page, counts) =
        with_correlator(&viewer.tenant, move |correlator| Ok((correlator.queue(&query)?, correlator.counts()?)))
            .await?;
    Ok(viewer.page("Queue", spoor_pages::queue::view(state, &page, &counts, viewer.medium)))
}

pub(super) async fn campaign(viewer: Viewer, PathText(id): PathText) -> PageResult {
    let campaign = with_correlator(&viewer.tenant, move |correlator| correlator.campaign(&id)).await?;
    Ok(viewer.page("Queue", spoor_pages::campaign::view(&campaign, viewer.medium)))
}

pub(super) async fn host(viewer: Viewer, PathHost(host): PathHost) -> PageResult {
    let host = with_tenant(&viewer.tenant, move |tenant| Ok(tenant.host(host)?)).await?;
    Ok(viewer.page("Host", spoor_pages::host::view(&host, viewer.medium)))
}

pub(super) async fn response(viewer: Viewer) -> PageResult {
    let (requests, entries) = with_correlator(&viewer.tenant, |correlator| {
        let requests = correlator.requests(&PageQuery::first(LATEST_REQUESTS))?;
        let entries = correlator.audit_trail(&PageQuery::first(LATEST_AUDIT_ENTRIES))?;
        Ok((requests.items, entries.items))
    })
    .await?;
    Ok(viewer.page("Response", spoor_pages::response::view(&requests, &entries, viewer.medium)))
}

pub(super) async fn health(viewer: Viewer) -> PageResult {
    let status = with_tenant(&viewer.tenant, |tenant| Ok(tenant.status()?)).await?;
    Ok(viewer.page("Health", spoor_pages::health::view(&status, viewer.medium)))
}
