//! Sends what waits in the outbox to the graph, the outputs and the SOAR. None waits for another.

use std::path::PathBuf;

use spoor_api::ContainmentRequest;
use spoor_bus::PublishError;
use spoor_correlator::{GRAPH, OutboxRow, SOAR};
use spoor_delivery::{Cause, Destination, Failure, Message};
use spoor_http::Egress;
use spoor_settings::{ContainmentMode, CorrelationSettings, Format, Output, OutputKind};

use super::{
    delivery_worker::{DeliveryWorker, body_of},
    soar_worker::SoarWorker,
};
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
        tenant.upstream.tell(&row.id, &body_of(row)?).map_err(|error| {
            let is_too_large = matches!(error.downcast_ref(), Some(PublishError::TooLarge { .. }));
            Failure::new(if is_too_large { Cause::Message } else { Cause::Destination }, format!("{error:#}"))
        })
    })
}

pub(crate) fn to_output(tenant: &Tenant, output: &Output, egress: &Egress) -> anyhow::Result<()> {
    let mut worker = DeliveryWorker::new(tenant, &output.name);
    let mut client = worker.open(secret_paths(output, egress), || Ok(<dyn Destination>::open(output, egress)?));
    let batch_size = client.current().map_or(1, |destination| destination.batch_size());
    let message = |row: &OutboxRow| match output.name.as_str() {
        SOAR => request_message(row),
        _ => Ok(Message::of(&body_of(row)?, output)),
    };
    let mut send = |rows: &[OutboxRow]| {
        let messages: Vec<Message> = rows.iter().map(message).collect::<Result<_, _>>()?;
        client.current()?.send_batch(&messages)
    };
    if output.name == SOAR {
        SoarWorker::new(tenant, worker).run(&mut send)
    }
    worker.run_in_batches(batch_size, &mut send)
}

fn secret_paths(output: &Output, egress: &Egress) -> Vec<PathBuf> {
    let identity = output.identity.iter().flat_map(|identity| [&identity.certificate, &identity.key]);
    let password = output.sasl.iter().map(|sasl| &sasl.password);
    let secrets = output.token.iter().chain(&output.ca).chain(identity).chain(password);
    secrets.map(|secret| egress.secret_path(secret)).collect()
}

fn request_message(row: &OutboxRow) -> Result<Message, Failure> {
    let request: ContainmentRequest = body_of(row)?;
    Ok(Message {
        id: row.id.clone(),
        key: request.campaign,
        tenant: request.tenant,
        namespace: request.namespace,
        time: request.time,
        severity: request.severity,
        format: Format::Json,
        body: row.body.clone(),
    })
}
