//! This replica's counters, for Prometheus.
//!
//! Invariant: no label holds text that a script chose, so the number of series is bounded.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use wasm_exec::{Language, Report};

use super::{App, Problem};

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub(super) struct Metrics {
    registry: Registry,
    runs: Counters<2>,
    run_seconds: Histogram,
    fuel: Counter,
    calls: Counters<2>,
    sandbox_bytes: Counter,
    model_bytes: Counter,
    responses: Counters<1>,
    admitted: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("wasm_exec");
        let run_seconds = Histogram::new(exponential_buckets(0.001, 3.0, 13));
        registry.register("run_duration_seconds", "Wall time of a run", run_seconds.clone());
        Self {
            runs: add(&mut registry, "runs", "Finished runs, by language and by `ok` or the kind of error"),
            run_seconds,
            fuel: add(&mut registry, "fuel", "Fuel spent"),
            calls: add(&mut registry, "tool_calls", "Calls that scripts made, by server and outcome"),
            sandbox_bytes: add(
                &mut registry,
                "sandbox_bytes",
                "Arguments and results that stayed in the sandbox",
            ),
            model_bytes: add(&mut registry, "model_bytes", "Replies to scripts, as a model gets them"),
            responses: add(&mut registry, "http_responses", "Responses, by status code"),
            admitted: add(&mut registry, "requests_in_flight", "Requests that are running or queued"),
            registry,
        }
    }
}

impl Metrics {
    pub fn count_run(&self, language: Language, report: &Report) {
        let outcome = report.error.as_ref().map_or_else(|| "ok".to_owned(), |error| error.kind.to_string());
        self.runs.get_or_create(&[("language", language.to_string()), ("outcome", outcome)]).inc();
        self.run_seconds.observe(report.usage.duration_ms / 1000.0);
        self.fuel.inc_by(report.usage.fuel);
        self.sandbox_bytes.inc_by(report.usage.sandbox_bytes as u64);
        self.model_bytes.inc_by(report.usage.model_bytes as u64);
        for call in &report.calls {
            let server = if call.was_resolved { label(&call.server) } else { String::new() };
            self.calls
                .get_or_create(&[("server", server), ("outcome", call.error.unwrap_or("ok").into())])
                .inc();
        }
    }

    pub fn count_response(&self, status: StatusCode) {
        self.responses.get_or_create(&[("code", status.as_str().to_owned())]).inc();
    }
}

/// Leaves out what the text format would need escaped.
fn label(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}

pub(super) async fn scrape(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Problem> {
    app.metrics.admitted.set(app.admission.admitted().try_into().unwrap_or(i64::MAX));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry).map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
