//! The middleware before every handler. It checks the caller's scope, and only then reads the body, within limits.
//!
//! tower-http's layers for limits would refuse before the caller is known, and without a [`Refusal`]'s body.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode},
    middleware::{Next, from_fn_with_state},
    response::Response,
    routing::MethodRouter,
};
use spoor_api::Scope;
use tokio::sync::Semaphore;

use super::{
    refusal::Refusal,
    session::{SessionCookie, header_text, is_same_origin},
};
use crate::{Tokens, clock::now, tenant::Tenant, tokens::Principal};

const MAX_BODY_BYTES: usize = 16 << 20;
/// For a route that needs no token.
const MAX_OPEN_BODY_BYTES: usize = 4 << 10;
/// Bodies over this size wait for one of a few permits, so that together they fit in memory.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const LARGE_BODIES_AT_ONCE: usize = 2;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Guard {
    pub tokens: Tokens,
    pub cookie: SessionCookie,
    large_bodies: Arc<Semaphore>,
}

/// How a caller shows who it is.
#[derive(Clone, Copy)]
pub(super) enum Credential {
    /// For the API. It takes no cookie, so no other site can make a browser call it.
    BearerToken,
    /// For the console.
    SessionCookie,
}

/// Guards a route. With a scope, its handler can take the caller as `Extension<Principal>`.
pub(super) fn guarded(
    route: MethodRouter<Arc<Tenant>>,
    credential: Credential,
    scope: Option<Scope>,
) -> MethodRouter<Arc<Tenant>> {
    route.route_layer(from_fn_with_state((credential, scope), admit))
}

async fn admit(
    State((credential, scope)): State<(Credential, Option<Scope>)>,
    Extension(guard): Extension<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    if matches!(credential, Credential::SessionCookie) && head.method == Method::POST && !is_same_origin(&head.headers)
    {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the form was not sent from this console"));
    }
    let mut limit = MAX_OPEN_BODY_BYTES;
    let mut permit = None;
    if let Some(scope) = scope {
        head.extensions.insert(guard.authorise(credential, scope, &head.headers)?);
        limit = MAX_BODY_BYTES;
        if body.size_hint().upper().is_none_or(|bytes| bytes > SMALL_BODY_BYTES) {
            permit = guard.large_bodies.clone().acquire_owned().await.ok();
        }
    }
    let request = Request::from_parts(head, read_body(body, limit).await?);
    // In a task of its own, so that a caller who hangs up does not free the permit while its body is still in use.
    let handler = tokio::spawn(async move {
        let _permit = permit;
        next.run(request).await
    });
    Ok(handler.await?)
}

async fn read_body(body: Body, limit: usize) -> Result<Body, Refusal> {
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes.into()),
        Ok(Err(_)) => {
            Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is cut short, or over {limit} bytes")))
        }
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute")),
    }
}

impl Guard {
    pub fn new(tenant: &str, tokens: Tokens) -> Self {
        Self {
            tokens,
            cookie: SessionCookie::new(tenant),
            large_bodies: Arc::new(Semaphore::new(LARGE_BODIES_AT_ONCE)),
        }
    }

    fn authorise(&self, credential: Credential, scope: Scope, headers: &HeaderMap) -> Result<Principal, Refusal> {
        let status = match self.identify(credential, headers) {
            Some(principal) if principal.may(scope) => return Ok(principal.clone()),
            Some(_) => StatusCode::FORBIDDEN,
            None => StatusCode::UNAUTHORIZED,
        };
        Err(Refusal::new(status, format!("this needs a {} token", scope.name())))
    }

    fn identify(&self, credential: Credential, headers: &HeaderMap) -> Option<&Principal> {
        match credential {
            Credential::BearerToken => {
                let (scheme, token) = header_text(headers, "authorization")?.split_once(' ')?;
                if !scheme.eq_ignore_ascii_case("bearer") {
                    return None;
                }
                self.tokens.principal_of(token.trim())
            }
            Credential::SessionCookie => {
                self.cookie.values(headers).iter().find_map(|session| self.tokens.principal_of_session(session, now()))
            }
        }
    }
}
