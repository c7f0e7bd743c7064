//! The authenticated endpoint for log shippers and forwarders. It answers 200 only for what JetStream has stored.

mod admission;
mod forwarded;
mod logs;
mod refusal;
mod request;
mod tokens;

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::{
    Json, Router,
    extract::State,
    middleware,
    routing::{get, post},
};
use serde_json::{Value, json};
use spoor_http_server::{Limits, Server, ServerTls};
use spoor_process::Settings;
use spoor_settings::HttpInput;
use tokio::net::TcpListener;

use self::{
    admission::{Endpoint, admit},
    tokens::Tokens,
};
use super::status::Status;
use crate::{endpoint, live};

const LIMITS: Limits = Limits { connections: 900, head_timeout: Duration::from_secs(20), buffer_bytes: 64 << 10 };
const LISTEN_BACKLOG: i32 = 1024;

/// Binds at once, and serves for as long as the future is polled.
pub fn start(
    address: SocketAddr,
    input: &HttpInput,
    secrets: &Settings,
    status: Arc<Status>,
) -> anyhow::Result<(SocketAddr, impl Future<Output = Infallible> + use<>)> {
    let tokens = Tokens::new(secrets.secret_path(&input.token))?;
    let tls = input
        .tls
        .as_ref()
        .map(|tls| ServerTls::load(&secrets.secret_path(&tls.certificate), &secrets.secret_path(&tls.key)));
    let state = Arc::new(Endpoint::new(tokens, status));
    let routes = Router::new()
        .route(endpoint::LOGS_PATH, post(logs::take_logs).put(logs::take_logs))
        .route(endpoint::SEGMENTS_PATH, post(forwarded::take_segment))
        .route(endpoint::BACKFILL_PATH, post(forwarded::take_backfill))
        .route(endpoint::HEALTH_PATH, get(show_health).post(forwarded::take_health))
        .layer(middleware::from_fn_with_state(state.clone(), admit))
        // Load balancers probe without a token.
        .route("/", get(async || "Spoor ingest\n"))
        .with_state(state);
    let server = Server { tls: tls.transpose()?, limits: LIMITS };
    let listener = listen(address).with_context(|| format!("cannot listen on {address} for HTTP"))?;
    Ok((listener.local_addr()?, server.serve(listener, routes)))
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = live::bind(address, socket2::Type::STREAM)?;
    socket.listen(LISTEN_BACKLOG)?;
    TcpListener::from_std(socket.into())
}

async fn show_health(State(endpoint): State<Arc<Endpoint>>) -> Json<Value> {
    Json(json!(endpoint.status.report().ingest))
}
