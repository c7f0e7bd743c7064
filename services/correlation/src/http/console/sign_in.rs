//! Signing in trades a token for a cookie.

use std::sync::Arc;

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Redirect, Response},
};
use spoor_api::Scope;
use spoor_pages::layout;

use crate::{
    clock::now,
    http::{blocking::with_correlator, extract::FormFields, guard::Guard, refusal::Refusal},
    tenant::Tenant,
    tokens::SESSION_SECONDS,
};

pub(super) async fn form() -> Html<String> {
    Html(layout::sign_in_page(None))
}

pub(super) async fn sign_in(
    Extension(guard): Extension<Arc<Guard>>,
    headers: HeaderMap,
    FormFields(fields): FormFields,
) -> Result<Response, Refusal> {
    let [(_, token)] = &fields[..] else { return Err(Refusal::bad_request("give a token")) };
    let Some(principal) = guard.tokens.principal_of(token).filter(|principal| principal.may(Scope::Read)) else {
        let page = layout::sign_in_page(Some("That is not a read or triage token of this tenant."));
        return Ok((StatusCode::UNAUTHORIZED, Html(page)).into_response());
    };
    let cookie = guard.cookie.set(&principal.session_cookie(now()), SESSION_SECONDS, &headers);
    Ok(([cookie], Redirect::to("/")).into_response())
}

/// Ends the session for good, so that a copy of its cookie is of no use either.
pub(super) async fn sign_out(
    State(tenant): State<Arc<Tenant>>,
    Extension(guard): Extension<Arc<Guard>>,
    headers: HeaderMap,
) -> Response {
    let cleared = [guard.cookie.set("", 0, &headers)];
    for session in guard.sessions(&headers) {
        if let Err(refusal) = with_correlator(&tenant, move |correlator| correlator.end_session(session.ends)).await {
            let message = format!(
                "This browser is signed out, but a copy of its cookie works until you withdraw the token: {}",
                refusal.message
            );
            return (refusal.status, cleared, Html(layout::error_page(&message, None))).into_response();
        }
    }
    (cleared, Redirect::to("/")).into_response()
}
