//! Empties the outbox. Each destination has a thread of its own, so none waits for another.

use std::{io::Write, thread, time::Duration};

use spoor_correlator::{
    GRAPH, SOAR,
    containment::Request,
    outbox::{Parcel, STDOUT},
};
use spoor_delivery::{Destination, Failure, Message};
use spoor_http::Egress;
use spoor_settings::{ContainmentMode, CorrelationSettings, Format, Output, OutputKind};

use super::{CorrelationService, lock, note, now};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(900);

/// The SOAR is a webhook like any other, with a queue of its own.
pub(super) fn soar(settings: &CorrelationSettings) -> Option<Output> {
    let soar = settings.containment.soar.clone().filter(|_| settings.containment.mode != ContainmentMode::DryRun)?;
    let (name, kind) = (SOAR.to_owned(), OutputKind::Webhook);
    Some(Output { name, kind, url: soar.url, token: Some(soar.token), ca: soar.ca, ..Output::default() })
}

pub(super) fn serve_graph(desk: &CorrelationService) {
    deliver(desk, GRAPH, |parcel| {
        let told = desk.upstream.tell(&parcel.id, &serde_json::from_str(&parcel.body)?);
        told.map_err(|error| Failure { reason: format!("{error:#}"), this_message_only: false, retry_after: None })
    })
}

pub(super) fn serve_stdout(desk: &CorrelationService, mut output: Box<dyn Write + Send>) {
    deliver(desk, STDOUT, |parcel| {
        // One write, so that a reader never sees half a line.
        let line = spoor_delivery::render(&serde_json::from_str(&parcel.body)?, Format::Json) + "\n";
        Ok(output.write_all(line.as_bytes())?)
    })
}

pub(super) fn serve_output(desk: &CorrelationService, output: &Output, egress: &Egress) {
    let mut destination = loop {
        match <dyn Destination>::open(output, egress) {
            Ok(destination) => break destination,
            Err(error) => note(&desk.outputs, &output.name, Some(error.to_string())),
        }
        thread::sleep(LONGEST_PAUSE);
    };
    deliver(desk, &output.name, |Parcel { id, body, .. }| {
        if output.name != SOAR {
            return destination.send(&Message::of(&serde_json::from_str(body)?, output));
        }
        let Request { campaign: key, tenant, time, severity, .. } = serde_json::from_str(body)?;
        destination.send(&Message {
            id: id.clone(),
            key,
            tenant,
            time,
            severity,
            format: Format::Json,
            body: body.clone(),
        })
    })
}

pub(super) fn deliver(
    desk: &CorrelationService,
    name: &str,
    mut send: impl FnMut(&Parcel) -> Result<(), Failure>,
) -> ! {
    let mut pause = FIRST_PAUSE;
    loop {
        let outcome = next_parcel(desk, name).and_then(|parcel| match send(&parcel) {
            Ok(()) => {
                // While the disk is full, sending it again and again would only flood the destination.
                while let Err(error) = desk.with(|correlator| correlator.mark_delivered(name, &parcel)) {
                    note(&desk.outputs, name, Some(error.to_string()));
                    thread::sleep(FIRST_PAUSE);
                }
                Ok(())
            }
            Err(failure) if failure.this_message_only => {
                desk.with(|correlator| correlator.set_aside(&parcel))?;
                Err(failure)
            }
            Err(failure) => Err(failure),
        });
        let result = if outcome.is_ok() { "delivered" } else { "failed" };
        metrics::counter!("spoor_correlation_deliveries_total", "output" => name.to_owned(), "result" => result)
            .increment(1);
        note(&desk.outputs, name, outcome.as_ref().err().map(|failure| failure.reason.clone()));
        match outcome {
            Err(failure) if !failure.this_message_only => {
                // Jitter keeps hundreds of tenants from meeting a recovering SIEM in the same instant.
                let jittered = pause.mul_f64(0.5 + (now().0 % 1000) as f64 / 2000.0);
                thread::sleep(jittered.max(failure.retry_after.unwrap_or_default().min(LONGEST_ASKED_PAUSE)));
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            _ => pause = FIRST_PAUSE,
        }
    }
}

fn next_parcel(desk: &CorrelationService, name: &str) -> Result<Parcel, Failure> {
    let mut correlator = lock(&desk.correlator);
    loop {
        correlator.now = now();
        if let Some(parcel) = correlator.next_parcel(name)? {
            return Ok(parcel);
        }
        correlator =
            desk.changed.wait_timeout(correlator, LONGEST_PAUSE).unwrap_or_else(|poison| poison.into_inner()).0;
    }
}
