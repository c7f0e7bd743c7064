//! The authenticated endpoint for log shippers and forwarders. It answers 200 only for what JetStream has stored.

mod forwarders;
mod server;

use std::{convert::Infallible, net::SocketAddr, ops::ControlFlow, str::FromStr, sync::Arc, time::Duration};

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
use spoor_runtime::{
    Settings,
    bus::{Bus, Role},
};
use spoor_types::{Flow, HttpInput, Time, question::BackfillOffer};
use tokio::{sync::Semaphore, time::timeout};

pub use self::forwarders::Forwarders;
use super::Status;
use crate::{
    Fault, Output, Records, Tally, endpoint, files,
    forward::ForwarderHealth,
    live::{Receipt, now},
    logs::{self, LogOptions},
    segment,
};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_RECORDS: usize = 250_000;
/// Requests whose bodies are in memory at once. The rest wait.
const CONCURRENT_REQUESTS: usize = 8;
/// Of those, the ones that are being decompressed and parsed, which can take ten times the room.
const CONCURRENT_PARSES: usize = 2;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(50);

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
        .map(|tls| server::acceptor(&secrets.secret_path(&tls.certificate), &secrets.secret_path(&tls.key)));
    let (turns, parses) = (Semaphore::new(CONCURRENT_REQUESTS), Arc::new(Semaphore::new(CONCURRENT_PARSES)));
    let state = Arc::new(Endpoint { token_digests, turns, parses, status });
    let routes = Router::new()
        .route(endpoint::LOGS_PATH, post(take_logs).put(take_logs))
        .route(endpoint::SEGMENTS_PATH, post(take_segment))
        .route(endpoint::BACKFILL_PATH, post(take_backfill))
        .route(endpoint::HEALTH_PATH, get(show_health).post(take_health))
        .layer(middleware::from_fn_with_state(state.clone(), admit))
        // Load balancers probe without a token.
        .route("/", get(async || "Spoor ingest\n"))
        .with_state(state);
    let listener = server::listen(address)?;
    Ok((listener.local_addr()?, server::serve(listener, tls.transpose()?, routes)))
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

fn required<T: FromStr>(headers: &HeaderMap, name: &str) -> Result<T, Refusal> {
    optional(headers, name)?.ok_or_else(|| bad(format_args!("the header {name} is missing")))
}

fn forwarder_id(headers: &HeaderMap) -> Result<String, Refusal> {
    let id: String = required(headers, endpoint::FORWARDER_HEADER)?;
    let valid = (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    valid.then_some(id).ok_or_else(|| bad("a forwarder's id is up to 64 letters and digits"))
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

fn parse_logs(body: &[u8]) -> Result<(Records, Tally), Refusal> {
    let mut all = Records::default();
    let mut collect = |records: &mut Records| {
        all.append(records);
        if all.flows.len() + all.names.len() > MAX_RECORDS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut output = Output::new(&mut collect);
    let read = files::decompressed(body, files::Expansion::REQUEST)
        .map_err(Fault::from)
        .and_then(|text| logs::read(text, &LogOptions::default(), &mut output));
    match read.and_then(|()| output.finish()).and_then(Tally::unless_all_bad) {
        Ok(tally) => Ok((all, tally)),
        Err(Fault::Empty) => Ok((all, Tally::default())),
        Err(Fault::Stopped) => Err(too_large(format_args!("{MAX_RECORDS} records"))),
        Err(fault) => Err(bad(format_args!("cannot read the body: {fault}"))),
    }
}

async fn take_logs(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let body = read(body, MAX_BODY_BYTES).await?;
    let turn = endpoint.parses.clone().acquire_owned().await;
    let (receipt, tally) = off_thread(move || {
        let _turn = turn;
        let (mut records, tally) = parse_logs(&body)?;
        place(&mut records.flows, &headers)?;
        Ok((endpoint.status.collector.submit(&content_id(&headers, &body), &mut records), tally))
    })
    .await?;
    stored(receipt).await?;
    metrics::counter!("spoor_ingest_bad_records_total", "input" => "http").increment(tally.bad);
    Ok(Json(json!({ "flows": tally.flows, "other": tally.other, "bad": tally.bad, "warning": tally.describe_bad() })))
}

/// The flows of a segment, and its id.
async fn open_segment(headers: &HeaderMap, body: Body) -> Result<(Vec<Flow>, String), Refusal> {
    let (body, headers) = (read(body, segment::MAX_BYTES).await?, headers.clone());
    off_thread(move || {
        let mut flows = segment::decode(&body).map_err(bad)?;
        place(&mut flows, &headers)?;
        Ok((flows, content_id(&headers, &body)))
    })
    .await
}

async fn take_segment(
    State(endpoint): State<Arc<Endpoint>>,
    axum::Extension(Received(received)): axum::Extension<Received>,
    headers: HeaderMap,
    body: Body,
) -> Result<&'static str, Refusal> {
    let (forwarder, forwarders) = (forwarder_id(&headers)?, &endpoint.status.forwarders);
    let correction = forwarders.correction(&forwarder, required(&headers, endpoint::CLOCK_HEADER)?, received);
    let (mut flows, id) = open_segment(&headers, body).await?;
    if !(required(&headers, endpoint::AGAIN_HEADER)? && forwarders.was_last(&forwarder, &id).await) {
        if !endpoint.status.collector.trusts_timestamps() {
            flows.iter_mut().for_each(|flow| flow.start.0 = flow.start.0.saturating_add(correction));
        }
        let receipt = endpoint.status.collector.submit(&id, &mut Records { flows, names: Vec::new() });
        endpoint.status.collector.wait_for_forwarder();
        // The queue keeps the flows even if the link drops now, so the note must outlive this request too.
        let noting = tokio::spawn(async move {
            stored(receipt).await?;
            endpoint.status.forwarders.set_last(&forwarder, &id).await;
            Ok::<_, Refusal>(())
        });
        noting.await.map_err(|_| unavailable())??;
    }
    Ok(endpoint::STORED)
}

async fn take_backfill(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    body: Body,
) -> Result<&'static str, Refusal> {
    forwarder_id(&headers)?;
    let (flows, id) = open_segment(&headers, body).await?;
    if let Some(flow) = flows.iter().find(|flow| flow.start < Time(0) || flow.end() > now()) {
        return Err(bad(format_args!(
            "a backfill must be in the past, and a flow ends at {}. Check --time-zone",
            flow.end()
        )));
    }
    // A batch whose answer was lost must not be turned away as a second backfill, so the sender asks before it begins.
    if required::<u64>(&headers, endpoint::BATCH_HEADER)? == 0 {
        return check_backfill_is_welcome(&endpoint.status.bus).await.map(|()| endpoint::STORED);
    }
    stored(endpoint.status.collector.submit_backfill(&id, &flows)).await?;
    Ok(endpoint::STORED)
}

/// The graph would leave the flows out, long after their sender had been told that they were stored.
async fn check_backfill_is_welcome(bus: &Bus) -> Result<(), Refusal> {
    let answer = bus.ask(Role::Graph, Bytes::new(), Duration::from_secs(5), Duration::ZERO).await;
    let not_now = |reason: String| Err((StatusCode::SERVICE_UNAVAILABLE, reason));
    match answer.and_then(|answer| Ok(serde_json::from_slice(&answer.concat())?)) {
        Ok(BackfillOffer::Welcome) => Ok(()),
        Ok(BackfillOffer::HasBaseline) => {
            Err((StatusCode::CONFLICT, "the tenant has learned its baseline already, and takes no backfill".into()))
        }
        Ok(BackfillOffer::Busy) => not_now("the tenant is busy with another backfill, or behind with its flows".into()),
        Err(error) => not_now(error.to_string()),
    }
}

async fn take_health(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    body: Body,
) -> Result<&'static str, Refusal> {
    let mut health: ForwarderHealth = serde_json::from_slice(&read(body, 512 << 10).await?).map_err(bad)?;
    let site = optional(&headers, endpoint::SITE_HEADER)?;
    health.collector.exporters.truncate(endpoint::MAX_FORWARDED_EXPORTERS);
    for exporter in &mut health.collector.exporters {
        exporter.site = site.unwrap_or(exporter.site);
        endpoint.status.collector.publish_health(exporter);
    }
    endpoint.status.forwarders.set_health(&forwarder_id(&headers)?, health);
    if endpoint.status.forwarders.have_finished() {
        endpoint.status.collector.end_forwarded_replay();
    }
    Ok(endpoint::STORED)
}

async fn show_health(State(endpoint): State<Arc<Endpoint>>) -> Json<Value> {
    Json(json!(endpoint.status.report().ingest))
}
