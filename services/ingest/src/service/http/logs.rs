//! What log shippers send.

use std::{ops::ControlFlow, sync::Arc};

use axum::{Json, body::Body, extract::State, http::HeaderMap};
use serde_json::{Value, json};
use spoor_formats::{Fault, Output, Records, Tally, logs, logs::LogOptions};

use super::{
    admission::Endpoint,
    refusal::{Refusal, bad_request, too_large},
    request::{apply_site, content_id, off_thread, read_body, wait_until_stored},
};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_RECORDS: usize = 250_000;

fn parse_logs(body: &[u8]) -> Result<(Records, Tally), Refusal> {
    let mut all = Records::default();
    let mut collect = |records: &mut Records| {
        all.append(records);
        if all.flows.len() + all.names.len() > MAX_RECORDS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut output = Output::new(&mut collect);
    let read = spoor_files::decompressed(body, spoor_files::Expansion::REQUEST)
        .map_err(Fault::from)
        .and_then(|text| logs::read(text, &LogOptions::default(), &mut output));
    match read.and_then(|()| output.finish()).and_then(Tally::unless_all_bad) {
        Ok(tally) => Ok((all, tally)),
        Err(Fault::Empty) => Ok((all, Tally::default())),
        Err(Fault::Stopped) => Err(too_large(format_args!("{MAX_RECORDS} records"))),
        Err(fault) => Err(bad_request(format_args!("cannot read the body: {fault}"))),
    }
}

pub(super) async fn take_logs(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let body = read_body(body, MAX_BODY_BYTES).await?;
    let permit = endpoint.parses.clone().acquire_owned().await;
    let (receipt, tally) = off_thread(move || {
        let _permit = permit;
        let (mut records, tally) = parse_logs(&body)?;
        apply_site(&mut records.flows, &headers)?;
        Ok((endpoint.status.collector.submit(&content_id(&headers, &body), &mut records), tally))
    })
    .await?;
    wait_until_stored(receipt).await?;
    metrics::counter!("spoor_ingest_bad_records_total", "input" => "http").increment(tally.bad);
    Ok(Json(json!({ "flows": tally.flows, "other": tally.other, "bad": tally.bad, "warning": tally.describe_bad() })))
}
