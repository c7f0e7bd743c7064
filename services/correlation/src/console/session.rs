//! Signing in trades a token for a cookie.

use axum::{
    http::{HeaderMap, StatusCode, header::SET_COOKIE},
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::html;
use spoor_correlator::store::content_id;

use super::layout;
use crate::{
    api::{Call, Holder, Problem, SESSION_SECONDS, Scope, Server, header},
    workers::now,
};

/// Cookies ignore ports, and several tenants may be forwarded to one machine.
fn cookie_name(server: &Server) -> String {
    format!("spoor-{:.8}", content_id(&server.desk.tenant))
}

pub(crate) fn signed_in<'a>(server: &'a Server, headers: &HeaderMap) -> Option<&'a Holder> {
    let name = cookie_name(server);
    let cookies = header(headers, "cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
    cookies.filter(|(key, _)| *key == name).find_map(|(_, session)| server.tokens.holder_of_session(session, now()))
}

/// `SameSite` is not enough: another tenant's console may be on the same site.
pub(crate) fn is_same_origin(headers: &HeaderMap) -> bool {
    match header(headers, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => header(headers, "origin")
            .and_then(|origin| origin.split_once("://"))
            .is_some_and(|(_, host)| Some(host) == header(headers, "host")),
    }
}

pub(super) fn form(mistake: Option<&str>) -> Html<String> {
    layout::bare(
        "Sign in",
        html! {
            form method="post" action="/sign-in" {
                label { "Token" input type="password" name="token" autocomplete="current-password" required autofocus; }
                @if let Some(mistake) = mistake { p.problem role="alert" { (mistake) } }
                button.primary { "Sign in" }
            }
        },
    )
}

pub(super) fn sign_in(call: &Call) -> Result<Response, Problem> {
    let [(_, token)]: [(String, String); 1] =
        super::routes::fields(call)?.try_into().map_err(|_| Problem::bad("give a token"))?;
    Ok(match call.server.tokens.holder_of(token.trim()).filter(|holder| holder.may(Scope::Read)) {
        Some(holder) => with_cookie(call, &holder.session(now()), SESSION_SECONDS),
        None => {
            (StatusCode::UNAUTHORIZED, form(Some("That is not a read or triage token of this tenant."))).into_response()
        }
    })
}

pub(super) fn with_cookie(call: &Call, session: &str, seconds: i64) -> Response {
    let secure = if header(&call.headers, "origin").is_some_and(|origin| origin.starts_with("https:")) {
        "; Secure"
    } else {
        ""
    };
    let cookie =
        format!("{}={session}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", cookie_name(&call.server));
    ([(SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}
