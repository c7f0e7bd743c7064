//! Signing in trades a token for a cookie.

use std::sync::Arc;

use axum::{
    Extension,
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Redirect, Response},
};
use spoor_api::Scope;
use spoor_pages::layout;

use crate::{
    clock::now,
    http::{extract::FormFields, guard::Guard, refusal::Refusal},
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
    let cookie = guard.cookie.set(&principal.session(now()), SESSION_SECONDS, &headers);
    Ok(([cookie], Redirect::to("/")).into_response())
}

pub(super) async fn sign_out(Extension(guard): Extension<Arc<Guard>>, headers: HeaderMap) -> Response {
    ([guard.cookie.set("", 0, &headers)], Redirect::to("/")).into_response()
}
