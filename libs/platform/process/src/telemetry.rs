//! JSON logs, Prometheus metrics, and OpenTelemetry traces that cross NATS and gRPC.

use std::{collections::HashMap, time::Duration};

use anyhow::Context as _;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry::{propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::stderr::Stderr;

/// The W3C Trace Context header.
pub const TRACE_HEADER: &str = "traceparent";

/// Every histogram measures seconds.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

pub(crate) struct Telemetry {
    metrics: PrometheusHandle,
    traces: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Traces are exported when `OTEL_EXPORTER_OTLP_ENDPOINT` is set; the other standard `OTEL_*` variables apply.
    pub(crate) fn start(service: &'static str, level: Level) -> anyhow::Result<Self> {
        let traces = std::env::var_os("OTEL_EXPORTER_OTLP_ENDPOINT").map(|_| tracer_provider(service)).transpose()?;
        let export = traces.as_ref().map(|provider| {
            let own_spans = Targets::new().with_target("spoor", Level::INFO);
            tracing_opentelemetry::layer().with_tracer(provider.tracer("spoor")).with_filter(own_spans)
        });
        let logged = Targets::new().with_target("spoor", level).with_default(level.min(Level::WARN));
        let logs = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
        tracing_subscriber::registry().with(export).with(logs.with_writer(|| Stderr).with_filter(logged)).try_init()?;

        let metrics = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
        let upkeep = metrics.clone();
        // Without this, histogram samples pile up until somebody scrapes them.
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(10)).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self { metrics, traces })
    }

    pub(crate) fn metrics(&self) -> PrometheusHandle {
        self.metrics.clone()
    }

    pub(crate) fn flush(self) {
        if let Some(Err(error)) = self.traces.map(|provider| provider.shutdown()) {
            tracing::warn!(%error, "cannot export the last spans");
        }
    }
}

fn tracer_provider(service: &str) -> anyhow::Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build();
    let exporter = exporter.context("cannot export traces to OTEL_EXPORTER_OTLP_ENDPOINT")?;
    let resource = Resource::builder().with_service_name(format!("spoor-{service}")).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build())
}

/// The value of the `traceparent` header that names this span, when traces are on.
pub fn trace_header(span: &Span) -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers.remove(TRACE_HEADER)
}

/// Makes a span that has not been entered yet a child of the span that another process named in its header.
pub fn continue_trace(span: &Span, header: Option<&str>) {
    let Some(header) = header else { return };
    let headers = HashMap::from([(TRACE_HEADER.to_owned(), header.to_owned())]);
    // It fails only when traces are off in this process.
    span.set_parent(TraceContextPropagator::new().extract(&headers)).ok();
}
