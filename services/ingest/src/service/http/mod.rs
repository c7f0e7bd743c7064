//! The authenticated endpoint for log shippers and forwarders. It answers 200 only for what JetStream has stored.

mod forwarded;
mod forwarders;
mod logs;

use std::{convert::Infallible, net::SocketAddr, str::FromStr, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use spoor_http_server::{Limits, Server, ServerTls};
use spoor_process::Settings;
use spoor_records::{Flow, Time};
use spoor_settings::HttpInput;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};

pub use self::forwarders::Forwarders;
use super::Status;
use crate::{
    endpoint,
    live::{self, Receipt, now},
};

/// Requests whose bodies are in memory at once. The rest wait.
const CONCURRENT_REQUESTS: usize = 8;
/// Of those, the ones that are being decompressed and parsed, which can take ten times the room.
const CONCURRENT_PARSES: usize = 2;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(50);
const LIMITS: Limits = Limits { connections: 900, head_timeout: Duration::from_secs(20), buffer_bytes: 64 << 10 };
const LISTEN_BACKLOG: i32 = 1024;

struct Endpoint {
    /// Digests are compared, so that the time that a comparison takes says nothing about a token.
    token_digests: Vec<[u8; 32]>,
    turns: Semaphore,
    parses: Arc<Semaphore>,
    status: Arc<Status>,
}

type Refusal = (StatusCode, String);

/// Binds at once, and serves for as long as the future is polled.
pub fn start(
    address: SocketAddr,
    input: &HttpInput,
    secrets: &Settings,
    status: Arc<Status>,
) -> anyhow::Result<(SocketAddr, impl Future<Output = Infallible> + use<>)> {
    let tokens = endpoint::read_tokens(&secrets.secret_path(&input.token))?;
    let token_digests = tokens.iter().map(|token| Sha256::digest(token).into()).collect();
    let tls = input
        .tls
        .as_ref()
        .map(|tls| ServerTls::load(&secrets.secret_path(&tls.certificate), &secrets.secret_path(&tls.key)));
    let (turns, parses) = (Semaphore::new(CONCURRENT_REQUESTS), Arc::new(Semaphore::new(CONCURRENT_PARSES)));
    let state = Arc::new(Endpoint { token_digests, turns, parses, status });
    let routes = Router::new()
        .route(endpoint::LOGS_PATH, post(logs::take_logs).put(logs::take_logs))
        .route(endpoint::SEGMENTS_PATH, post(forwarded::take_segment))
        .route(endpoint::BACKFILL_PATH, post(forwarded::take_backfill))
        .route(endpoint::HEALTH_PATH, get(show_health).post(forwarded::take_health))
        .layer(middleware::from_fn_with_state(state.clone(), admit))
        // Load balancers probe without a token.
        .route("/", get(async || "Spoor ingest\n"))
        .with_state(state);
    let server = Server { tls: tls.transpose()?, limits: Some(LIMITS) };
    let listener = listen(address).with_context(|| format!("cannot listen on {address} for HTTP"))?;
    Ok((listener.local_addr()?, server.serve(listener, routes)))
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = live::bind(address, socket2::Type::STREAM)?;
    socket.listen(LISTEN_BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// When a request's head came, before any wait for its turn.
#[derive(Clone, Copy)]
struct Received(Time);

/// No body is read before its token has been checked.
async fn admit(State(endpoint): State<Arc<Endpoint>>, mut request: Request, next: Next) -> Response {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let response = if token.is_some_and(|token| endpoint.token_digests.contains(&Sha256::digest(token).into())) {
        request.extensions_mut().insert(Received(now()));
        let in_turn = async {
            let _turn = endpoint.turns.acquire().await;
            next.run(request).await
        };
        timeout(REQUEST_TIMEOUT, in_turn).await.unwrap_or_else(|_| unavailable().into_response())
    } else {
        let message = "send the tenant's token as `Authorization: Bearer TOKEN`";
        (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
    };
    metrics::counter!("spoor_ingest_http_requests_total", "status" => response.status().as_str().to_owned())
        .increment(1);
    response
}

fn unavailable() -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, "the flows could not be stored in time. Send them again".into())
}

fn bad(problem: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, problem.to_string())
}

fn too_large(limit: impl std::fmt::Display) -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("a request may hold at most {limit}"))
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    axum::body::to_bytes(body, limit).await.map_err(|_| too_large(format_args!("{limit} bytes")))
}

async fn stored(receipt: Option<Receipt>) -> Result<(), Refusal> {
    receipt.ok_or_else(unavailable)?.await.map_err(|_| unavailable())
}

fn optional<T: FromStr>(headers: &HeaderMap, name: &str) -> Result<Option<T>, Refusal> {
    let parse = |value: &header::HeaderValue| value.to_str().ok().and_then(|text| text.parse().ok());
    headers
        .get(name)
        .map(|value| parse(value).ok_or_else(|| bad(format_args!("the header {name} is not valid"))))
        .transpose()
}

/// The same request gives the same id, so one that is sent again is stored once.
fn content_id(headers: &HeaderMap, body: &[u8]) -> String {
    let mut digest = Sha256::new();
    for name in [endpoint::SITE_HEADER, endpoint::FORWARDER_HEADER, endpoint::BATCH_HEADER] {
        digest.update(headers.get(name).map_or(&[][..], |value| value.as_bytes()));
        digest.update(b"\n");
    }
    digest.chain_update(body).finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn place(flows: &mut [Flow], headers: &HeaderMap) -> Result<(), Refusal> {
    if let Some(site) = optional(headers, endpoint::SITE_HEADER)? {
        flows.iter_mut().for_each(|flow| flow.site = site);
    }
    Ok(())
}

/// Parsing is kept off the threads that talk to NATS.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}

async fn show_health(State(endpoint): State<Arc<Endpoint>>) -> Json<Value> {
    Json(json!(endpoint.status.report().ingest))
}
