//! OpenTelemetry spans for runs and calls, by the conventions for MCP and for generative AI.
//!
//! Invariant: no script, argument, result or error message is in a span unless content was asked for.

use std::sync::Mutex;

use opentelemetry::global::{self, BoxedSpan};
use opentelemetry::trace::{Span as _, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags, Tracer};
use opentelemetry::{Context, KeyValue};
use serde_json::Value;

use crate::report::Report;
use crate::script::Language;
use crate::tool::TraceContext;
use crate::util::json;
use crate::util::sync::lock;
use crate::util::text::clip;
use crate::world::Target;

const MAX_CONTENT_BYTES: usize = 16 << 10;

/// What goes to OpenTelemetry's global tracer provider.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spans {
    /// Nothing. A request's trace context is still passed on.
    #[default]
    Off,
    /// A span for each run and each call.
    WithoutContent,
    /// The same, with the start of each script, its arguments and its results.
    WithContent,
}

/// Where new spans belong.
#[derive(Clone, Default)]
pub(crate) struct Tracing {
    pub spans: Spans,
    pub parent: Option<TraceContext>,
}

/// Ends when it is dropped.
pub(crate) struct Span {
    span: Option<Box<Mutex<BoxedSpan>>>,
    /// For what happens inside it.
    pub inside: Tracing,
}

impl Tracing {
    pub fn begin_run(&self, id: &str, user: Option<&str>, language: Language, code: &str) -> Span {
        let span = self.begin(SpanKind::Server);
        span.name_tool("execute_code");
        span.set("wasm_exec.run.id", || id.to_owned());
        span.set("wasm_exec.language", || language.to_string());
        user.into_iter().for_each(|user| span.set("user.id", || user.to_owned()));
        span.set_content("gen_ai.tool.call.arguments", || clip(code, MAX_CONTENT_BYTES).into_owned());
        span
    }

    pub fn begin_call(&self) -> Span {
        self.begin(SpanKind::Client)
    }

    fn begin(&self, kind: SpanKind) -> Span {
        if self.spans == Spans::Off {
            return Span { span: None, inside: self.clone() };
        }
        let parent = self.parent.as_ref().map_or_else(
            Context::new,
            |TraceContext { trace_id, span_id, flags, state }| {
                let state = state.as_ref().and_then(|state| state.parse().ok()).unwrap_or_default();
                let parent = SpanContext::new(
                    (*trace_id).into(),
                    (*span_id).into(),
                    TraceFlags::new(*flags),
                    true,
                    state,
                );
                Context::new().with_remote_span_context(parent)
            },
        );
        let tracer = global::tracer("wasm-exec");
        let span = tracer.span_builder("tools/call").with_kind(kind).start_with_context(&tracer, &parent);
        let own = span.span_context();
        let context = own.is_valid().then(|| TraceContext {
            trace_id: u128::from_be_bytes(own.trace_id().to_bytes()),
            span_id: u64::from_be_bytes(own.span_id().to_bytes()),
            flags: own.trace_flags().to_u8(),
            state: self.parent.as_ref().and_then(|parent| parent.state.clone()),
        });
        Span {
            span: Some(Box::new(span.into())),
            inside: Self { spans: self.spans, parent: context.or(self.parent.clone()) },
        }
    }
}

impl Span {
    pub fn end_run(self, report: &Report) {
        self.set("wasm_exec.fuel", || i64::try_from(report.usage.fuel).unwrap_or(i64::MAX));
        self.set("wasm_exec.calls", || report.calls.len() as i64);
        self.set_content("gen_ai.tool.call.result", || {
            clip(&report.reply_text(), MAX_CONTENT_BYTES).into_owned()
        });
        report.error.iter().for_each(|error| self.fail(&error.kind.to_string()));
    }

    /// `outcome` is `ok`, `unknown`, or the kind of failure.
    pub fn describe_call(&self, target: &Target, outcome: &str) {
        // A name that was not resolved is a script's own text.
        if target.returns.is_some() {
            self.name_tool(&target.tool);
            self.set("wasm_exec.server", || target.server.clone());
        }
        if outcome != "ok" {
            self.fail(if outcome == "failed" { "tool_error" } else { outcome });
        }
    }

    /// The call has not left, and gets another span when its run goes on.
    pub fn describe_paused_call(&self, target: &Target) {
        self.describe_call(target, "ok");
        self.mark_paused();
    }

    pub fn mark_paused(&self) {
        self.set("wasm_exec.paused", || true);
    }

    pub fn set_json(&self, key: &'static str, value: &Value) {
        self.set_content(key, || json::abridge(value, MAX_CONTENT_BYTES));
    }

    fn name_tool(&self, tool: &str) {
        self.span.iter().for_each(|span| lock(span).update_name(format!("tools/call {tool}")));
        self.set("mcp.method.name", || "tools/call");
        self.set("gen_ai.operation.name", || "execute_tool");
        self.set("gen_ai.tool.name", || tool.to_owned());
    }

    fn fail(&self, kind: &str) {
        self.set("error.type", || kind.to_owned());
        self.span.iter().for_each(|span| lock(span).set_status(Status::error("")));
    }

    fn set_content(&self, key: &'static str, text: impl FnOnce() -> String) {
        if self.inside.spans == Spans::WithContent {
            self.set(key, text);
        }
    }

    fn set<T: Into<opentelemetry::Value>>(&self, key: &'static str, value: impl FnOnce() -> T) {
        if let Some(span) = &self.span {
            lock(span).set_attribute(KeyValue::new(key, value()));
        }
    }
}
