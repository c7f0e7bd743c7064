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
    blocking::with_correlator,
    refusal::Refusal,
    session::{SessionCookie, header_text, is_same_origin},
};
use crate::{
    Tokens,
    clock::now,
    tenant::Tenant,
    tokens::{Principal, Session},
};

const MAX_BODY_BYTES: usize = 16 << 20;
/// For a route that needs no token.
const MAX_OPEN_BODY_BYTES: usize = 4 << 10;
/// Bodies over this size wait for one of a few permits, so that together they fit in memory.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const LARGE_BODIES_AT_ONCE: usize = 2;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Guard {
    tenant: Arc<Tenant>,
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
        head.extensions.insert(guard.authorise(credential, scope, &head.headers).await?);
        spoor_http_server::mark_authenticated(&head.extensions);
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
    pub fn new(tenant: Arc<Tenant>, tokens: Tokens) -> Self {
        Self {
            cookie: SessionCookie::new(&tenant.name),
            tenant,
            tokens,
            large_bodies: Arc::new(Semaphore::new(LARGE_BODIES_AT_ONCE)),
        }
    }

    /// Those of the request's cookies that a present token signed. They may have been signed out.
    pub fn sessions(&self, headers: &HeaderMap) -> Vec<Session> {
        self.cookie.values(headers).iter().filter_map(|cookie| self.tokens.session_of(cookie, now())).collect()
    }

    async fn authorise(&self, credential: Credential, scope: Scope, headers: &HeaderMap) -> Result<Principal, Refusal> {
        let caller = match credential {
            Credential::BearerToken => bearer_token(headers).and_then(|token| self.tokens.principal_of(token)),
            Credential::SessionCookie => self.signed_in(headers).await?,
        };
        let status = match caller {
            Some(principal) if principal.may(scope) => return Ok(principal),
            Some(_) => StatusCode::FORBIDDEN,
            None => StatusCode::UNAUTHORIZED,
        };
        Err(Refusal::new(status, format!("this needs a {} token", scope.name())))
    }

    async fn signed_in(&self, headers: &HeaderMap) -> Result<Option<Principal>, Refusal> {
        for Session { principal, ends } in self.sessions(headers) {
            if !with_correlator(&self.tenant, move |correlator| correlator.session_has_ended(ends)).await? {
                return Ok(Some(principal));
            }
        }
        Ok(None)
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}
