//! What forwarders send: segments, backfills and their health.

use std::{str::FromStr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use spoor_bus::Bus;
use spoor_findings::question::BackfillOffer;
use spoor_formats::{Records, segment};
use spoor_records::{Flow, Time};

use super::{Endpoint, Received, Refusal, bad, content_id, off_thread, optional, place, read, stored, unavailable};
use crate::{endpoint, forward::ForwarderHealth, live::now};

fn required<T: FromStr>(headers: &HeaderMap, name: &str) -> Result<T, Refusal> {
    optional(headers, name)?.ok_or_else(|| bad(format_args!("the header {name} is missing")))
}

fn forwarder_id(headers: &HeaderMap) -> Result<String, Refusal> {
    let id: String = required(headers, endpoint::FORWARDER_HEADER)?;
    let valid = (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    valid.then_some(id).ok_or_else(|| bad("a forwarder's id is up to 64 letters and digits"))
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

pub(super) async fn take_segment(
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

pub(super) async fn take_backfill(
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
    let not_now = |reason: String| Err((StatusCode::SERVICE_UNAVAILABLE, reason));
    match bus.ask_backfill_offer(Duration::from_secs(5)).await {
        Ok(BackfillOffer::Welcome) => Ok(()),
        Ok(BackfillOffer::HasBaseline) => {
            Err((StatusCode::CONFLICT, "the tenant has learned its baseline already, and takes no backfill".into()))
        }
        Ok(BackfillOffer::Busy) => not_now("the tenant is busy with another backfill, or behind with its flows".into()),
        Err(error) => not_now(error.to_string()),
    }
}

pub(super) async fn take_health(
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
