//! Sends what waits in the outbox to the graph, standard output, the outputs and the SOAR. None waits for another.

use std::io::Write;

use spoor_api::ContainmentRequest;
use spoor_correlator::{GRAPH, OutboxRow, SOAR, STDOUT};
use spoor_delivery::{Destination, Failure, Message};
use spoor_http::Egress;
use spoor_settings::{ContainmentMode, CorrelationSettings, Format, Output, OutputKind};

use super::delivery_worker::DeliveryWorker;
use crate::tenant::Tenant;

/// With the SOAR, which is a webhook like any other, unless containment is a dry run.
pub(crate) fn outputs(settings: &CorrelationSettings) -> Vec<Output> {
    let mut outputs = settings.outputs.clone();
    if let Some(soar) = settings.containment.soar.clone()
        && settings.containment.mode != ContainmentMode::DryRun
    {
        outputs.push(Output {
            name: SOAR.to_owned(),
            kind: OutputKind::Webhook,
            url: soar.url,
            token: Some(soar.token),
            ca: soar.ca,
            ..Output::default()
        });
    }
    outputs
}

pub(crate) fn to_graph(tenant: &Tenant) -> anyhow::Result<()> {
    DeliveryWorker::new(tenant, GRAPH).run(&mut |row| {
        let outcome = tenant.upstream.tell(&row.id, &serde_json::from_str(&row.body)?);
        outcome.map_err(|error| Failure { reason: format!("{error:#}"), this_message_only: false, retry_after: None })
    })
}

pub(crate) fn to_stdout(tenant: &Tenant, mut stdout: Box<dyn Write + Send>) -> anyhow::Result<()> {
    DeliveryWorker::new(tenant, STDOUT).run(&mut |row| {
        // One write, so that a reader never sees half a line.
        let line = spoor_delivery::render(&serde_json::from_str(&row.body)?, Format::Json) + "\n";
        Ok(stdout.write_all(line.as_bytes())?)
    })
}

pub(crate) fn to_output(tenant: &Tenant, output: &Output, egress: &Egress) -> anyhow::Result<()> {
    let worker = DeliveryWorker::new(tenant, &output.name);
    let mut destination = worker.open(|| Ok(<dyn Destination>::open(output, egress)?))?;
    worker.run(&mut |row| {
        let message = match output.name.as_str() {
            SOAR => request_message(row)?,
            _ => Message::of(&serde_json::from_str(&row.body)?, output),
        };
        destination.send(&message)
    })
}

fn request_message(row: &OutboxRow) -> serde_json::Result<Message> {
    let request: ContainmentRequest = serde_json::from_str(&row.body)?;
    Ok(Message {
        id: row.id.clone(),
        key: request.campaign,
        tenant: request.tenant,
        time: request.time,
        severity: request.severity,
        format: Format::Json,
        body: row.body.clone(),
    })
}
