//! Exporting spans over OTLP, if the standard `OTEL_*` variables ask for that.

use anyhow::{Context, ensure};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use wasm_exec::{Spans, TraceContext};

/// Dropping it sends the last spans.
pub(super) struct Exporter(SdkTracerProvider);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_ascii_lowercase()).filter(|value| !value.is_empty())
}

/// The variable for traces, or else the one for all signals.
fn otlp_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub(super) fn spans() -> Spans {
    let is_wanted = variable("OTEL_TRACES_EXPORTER")
        .map_or_else(|| otlp_variable("ENDPOINT").is_some(), |names| names.contains("otlp"));
    match variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").as_deref() {
        _ if !is_wanted || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") => Spans::Off,
        Some("true" | "span_only" | "span_and_event") => Spans::WithContent,
        _ => Spans::WithoutContent,
    }
}

/// That of the program which started us.
pub(super) fn inherited_context() -> Option<TraceContext> {
    TraceContext::parse(&std::env::var("TRACEPARENT").ok()?, std::env::var("TRACESTATE").ok().as_deref())
}

/// Call this outside any async runtime, since the exporter has its own.
pub(super) fn start() -> anyhow::Result<Option<Exporter>> {
    if spans() == Spans::Off {
        return Ok(None);
    }
    ensure!(
        otlp_variable("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
        "set `OTEL_EXPORTER_OTLP_PROTOCOL` to `http/protobuf`, and the endpoint to the collector's port for that, usually 4318"
    );
    crate::util::tls::install_tls();
    let exporter = SpanExporter::builder()
        .with_http()
        .build()
        .context("its `OTEL_EXPORTER_OTLP_*` variables are not usable")?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|given| given.contains("service.name"));
    let resource =
        if is_named { Resource::builder() } else { Resource::builder().with_service_name("wasm-exec") };
    let provider =
        SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build();
    opentelemetry::global::set_tracer_provider(provider.clone());
    Ok(Some(Exporter(provider)))
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}
