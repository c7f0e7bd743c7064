//! HTTP for the API and the console. Every route lies behind [`guard`], which checks who is asking and bounds the body.

mod api;
mod blocking;
mod console;
mod extract;
mod guard;
mod refusal;
mod session;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue, StatusCode, header},
};
use tower_http::set_header::SetResponseHeaderLayer;

use self::{guard::Guard, refusal::Refusal};
use crate::{Tokens, tenant::Tenant};

const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) fn router(tenant: Arc<Tenant>, tokens: Tokens) -> Router {
    let guard = Arc::new(Guard::new(tenant.clone(), tokens));
    let mut router = api::router()
        .merge(console::router())
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "no such path; see /api/v1/openapi.json"))
        .with_state(tenant)
        .layer(Extension(guard))
        // The guard has applied each route's own limit by the time that an extractor reads the body.
        .layer(DefaultBodyLimit::disable());
    for (name, value) in SECURITY_HEADERS {
        router = router.layer(SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value)));
    }
    router
}
