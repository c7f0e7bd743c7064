//! HTTP for the API and the console: one path from a request to a plain function, which checks who is asking first.

mod access;
mod routes;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::{Bytes, HttpBody},
    extract::{RawPathParams, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use serde::de::DeserializeOwned;
use spoor_correlator::{Correlator, StoreError};
use spoor_records::Host;
use tokio::sync::Semaphore;

pub(crate) use self::access::{Holder, SESSION_SECONDS};
pub use self::access::{Scope, Tokens};
use crate::{CorrelationService, console};

const MAX_BODY_BYTES: usize = 16 << 20;
/// For whoever has not signed in.
const MAX_OPEN_BODY_BYTES: usize = 4 << 10;
/// Bodies over this size wait for one of a few turns, so that together they fit in memory.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const LARGE_BODIES_AT_ONCE: usize = 2;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A method, a path, the scope that it needs if any, and what answers it.
pub(crate) type Route = (MethodFilter, &'static str, Option<Scope>, fn(&Call) -> Result<Response, Problem>);

pub(crate) struct Server {
    pub desk: Arc<CorrelationService>,
    pub tokens: Tokens,
    turns: Arc<Semaphore>,
}

/// A request that has been let in and read.
pub(crate) struct Call {
    pub server: Arc<Server>,
    pub holder: Option<Holder>,
    pub headers: HeaderMap,
    /// The path's one parameter.
    pub id: String,
    pub query: String,
    pub body: Bytes,
}

pub(crate) struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let status = match error {
            StoreError::Unknown(_) => StatusCode::NOT_FOUND,
            StoreError::Invalid(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl Call {
    pub fn with<T>(&self, work: impl FnOnce(&mut Correlator) -> Result<T, StoreError>) -> Result<T, Problem> {
        Ok(self.server.desk.with(work)?)
    }

    pub fn actor(&self) -> &str {
        self.holder.as_ref().map_or("", |holder| &holder.name)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_urlencoded::from_str(&self.query).map_err(Problem::bad)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_slice(&self.body).map_err(Problem::bad)
    }

    pub fn number(&self) -> Result<i64, Problem> {
        self.id.parse().map_err(|_| StoreError::Unknown(self.id.clone()).into())
    }

    pub fn host(&self) -> Result<Host, Problem> {
        #[derive(serde::Deserialize)]
        struct Site {
            site: Option<u16>,
        }
        let address =
            self.id.trim().parse().map_err(|_| Problem::bad(format!("{:.80} is not an IP address", self.id)))?;
        Ok(Host { site: self.query::<Site>()?.site.unwrap_or(0), address })
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn router(desk: Arc<CorrelationService>, tokens: Tokens) -> Router {
    let add = |router: Router<_>, &route: &Route| {
        let handler = move |State(server): State<Arc<Server>>, path: RawPathParams, request: Request| async move {
            let id = path.iter().next().map(|(_, value)| value.to_owned()).unwrap_or_default();
            let is_api = route.1.starts_with("/api/");
            let outcome = answer(server, route, is_api, id, request).await;
            harden(outcome.unwrap_or_else(|problem| if is_api { refusal(problem) } else { console::refusal(problem) }))
        };
        router.route(route.1, on(route.0, handler))
    };
    routes::ROUTES
        .iter()
        .chain(console::ROUTES)
        .fold(Router::new(), add)
        .fallback(async || refusal(Problem(StatusCode::NOT_FOUND, "no such path; see /api/v1/openapi.json".into())))
        .with_state(Arc::new(Server { desk, tokens, turns: Arc::new(Semaphore::new(LARGE_BODIES_AT_ONCE)) }))
}

async fn answer(
    server: Arc<Server>,
    route: Route,
    is_api: bool,
    id: String,
    request: Request,
) -> Result<Response, Problem> {
    let ((_, _, scope, handler), (head, body)) = (route, request.into_parts());
    // The API takes no cookie, so no other site can make a browser call it.
    let holder = if is_api {
        let credentials = header(&head.headers, "authorization").and_then(|value| value.split_once(' '));
        credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .and_then(|(_, token)| server.tokens.holder_of(token.trim()))
    } else if head.method == Method::POST && !console::is_same_origin(&head.headers) {
        return Err(Problem(StatusCode::FORBIDDEN, "the form was not sent from this console".into()));
    } else {
        console::signed_in(&server, &head.headers)
    };
    match (scope, holder) {
        (Some(scope), None) => {
            return Err(Problem(StatusCode::UNAUTHORIZED, format!("this needs a {} token", scope.name())));
        }
        (Some(scope), Some(holder)) if !holder.may(scope) => {
            return Err(Problem(StatusCode::FORBIDDEN, format!("this needs a {} token", scope.name())));
        }
        _ => {}
    }
    let (holder, limit) = (holder.cloned(), if scope.is_some() { MAX_BODY_BYTES } else { MAX_OPEN_BODY_BYTES });
    let is_large = scope.is_some() && body.size_hint().upper().is_none_or(|bytes| bytes > SMALL_BODY_BYTES);
    let turn = if is_large { server.turns.clone().acquire_owned().await.ok() } else { None };
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit))
        .await
        .map_err(|_| Problem(StatusCode::REQUEST_TIMEOUT, "the body took over a minute".into()))?
        .map_err(|_| Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is cut short, or over {limit} bytes")))?;
    let query = head.uri.query().unwrap_or_default().to_owned();
    let call = Call { server, holder, headers: head.headers, id, query, body };
    let outcome = tokio::task::spawn_blocking(move || (handler(&call), turn).0).await;
    outcome.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}

fn refusal(Problem(status, message): Problem) -> Response {
    let mut response = (status, Json(serde_json::json!({ "error": message }))).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
