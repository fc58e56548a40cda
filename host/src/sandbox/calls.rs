//! A run's ledger of upstream requests: their budget, their bookkeeping and their results.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use super::bindings::mcp::{self, Completion, Form};
use crate::report::{CallRecord, ErrorKind, PYTHON_LITERAL, RunError};
use crate::script::Limits;
use crate::tool::rejection::may_have_effect;
use crate::tool::remarks::{Answered, Remarks};
use crate::tool::result::{self, Payload};
use crate::tool::{Failure, FailureKind};
use crate::util::json;
use crate::util::text::clip;
use crate::util::units::{self, MIB};
use crate::world::{Answer, Call, CallId, LIST_RESOURCES, Micros, READ_RESOURCE, Target};

/// Names are copied into the report and into logs.
const MAX_NAME_BYTES: usize = 256;
const SHOWN_ARGUMENT_BYTES: usize = 100;
const SKETCHED_RESULT_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Ledger {
    pub records: Vec<CallRecord>,
    pub moved_bytes: usize,
    pub remarks: Remarks,
    outstanding: BTreeMap<CallId, Outstanding>,
    /// The parsed size of the outstanding arguments, which the guest's memory limit does not count.
    held_bytes: usize,
    /// Calls that failed before they reached the `World`.
    refused: VecDeque<Completion>,
}

pub(super) struct Outstanding {
    form: Form,
    record: usize,
    held_bytes: usize,
}

impl Ledger {
    /// Enters a request. Gives the call to start, unless it has already failed.
    pub fn open(
        &mut self,
        id: CallId,
        request: mcp::Request,
        now: Micros,
        limits: &Limits,
    ) -> Result<Option<Call>, RunError> {
        if self.records.len() >= limits.max_calls {
            let message = format!(
                "the script went past its limit of {}; use fewer, or raise `--max-calls` (`wasmExec.limits.maxCalls`)",
                units::count(limits.max_calls, "call")
            );
            return Err(RunError::new(ErrorKind::Calls, message));
        }
        let resource = !matches!(request, mcp::Request::CallTool(_));
        let (server, tool, arguments, form) = match request {
            mcp::Request::CallTool(call) => (call.server, call.tool, call.arguments, call.form),
            mcp::Request::ListResources(server) => (server, LIST_RESOURCES.into(), "{}".into(), Form::Raw),
            mcp::Request::ReadResource(read) => {
                (read.server, READ_RESOURCE.into(), json!({"uri": read.uri}).to_string(), Form::Raw)
            }
        };
        let (server, tool) =
            (clip(&server, MAX_NAME_BYTES).into_owned(), clip(&tool, MAX_NAME_BYTES).into_owned());
        self.records.push(CallRecord {
            server: server.clone(),
            tool: tool.clone(),
            ok: false,
            error: Some(FailureKind::Cancelled.as_str()),
            outcome_unknown: false,
            reused: false,
            start_us: now,
            end_us: now,
            arguments: clip(&arguments, SHOWN_ARGUMENT_BYTES).into_owned(),
            was_resolved: false,
            read_only: false,
            failed_in_doubt: false,
            result: String::new(),
        });
        let parsed = self.parse(&arguments, limits);
        let held_bytes = parsed.as_ref().map_or(0, |(_, weight)| *weight);
        self.held_bytes += held_bytes;
        self.outstanding.insert(id, Outstanding { form, record: self.records.len() - 1, held_bytes });
        match parsed {
            Ok((value, _)) => {
                self.moved_bytes += arguments.len();
                Ok(Some(Call { server, tool, arguments: Arc::new(value), resource }))
            }
            Err(failure) => {
                let target = Target { server, tool, read_only: false, returns: None, wrapped: false };
                let completion = self.complete(id, &Answer::failed(target, failure), now)?;
                self.refused.push_back(completion);
                Ok(None)
            }
        }
    }

    /// The arguments, and about how much memory they now take.
    pub fn parse(&self, arguments: &str, limits: &Limits) -> Result<(Value, usize), Failure> {
        if arguments.len() > limits.max_message_bytes {
            let message = format!(
                "the arguments are {}, and the limit is {} (`wasmExec.limits.maxMessage`); send them in parts",
                units::show_size(arguments.len()),
                units::show_size(limits.max_message_bytes)
            );
            return Err(Failure::new(FailureKind::TooLarge, message));
        }
        let weight = json::weight(arguments);
        if self.held_bytes + weight > max_held_bytes(limits) {
            let message = "the unanswered calls hold too much data; send less in each, or await them in smaller batches";
            return Err(Failure::new(FailureKind::TooLarge, message));
        }
        let invalid =
            |problem: &str| Failure::new(FailureKind::InvalidArguments, format!("the arguments {problem}"));
        match json::parse(arguments.as_bytes()) {
            Ok(Value::Null) => Ok((json!({}), weight)),
            Ok(value @ Value::Object(_)) if json::depth(&value) <= json::MAX_DEPTH => Ok((value, weight)),
            Ok(Value::Object(_)) => Err(invalid(&format!("are nested more than {} deep", json::MAX_DEPTH))),
            Ok(_) => Err(invalid("must be one object of named values, such as {\"path\": \"a.txt\"}")),
            Err(error) => Err(invalid(&format!("cannot be sent as JSON: {error}"))),
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn take_refused(&mut self) -> Option<Completion> {
        self.refused.pop_front()
    }

    pub fn first_outstanding(&self) -> Option<CallId> {
        self.outstanding.keys().next().copied()
    }

    /// Whether the `World` has to be told that the guest no longer wants this call.
    pub fn withdraw(&mut self, id: CallId) -> bool {
        if let Ok(index) = self.refused.binary_search_by_key(&id, |completion| completion.id) {
            self.refused.remove(index);
        }
        self.outstanding.contains_key(&id)
    }

    /// Closes a call and shapes its answer for the guest.
    pub fn complete(&mut self, id: CallId, answer: &Answer, now: Micros) -> Result<Completion, RunError> {
        let Outstanding { form, record, .. } = self.close(id, Some(answer), now).ok_or_else(|| {
            RunError::new(
                ErrorKind::Divergence,
                format!("the trace answers call {id}, which is not outstanding"),
            )
        })?;
        let Target { server, tool, returns, wrapped, .. } = &answer.target;
        let payload = answer.outcome.clone().and_then(|result| {
            let payload = match (form, returns) {
                (Form::Value, Some(returns)) => result::value(&result, returns)?,
                (Form::Value, None) => result::value_in_early_trace(&result, *wrapped)?,
                (Form::FirstText, _) => result::first_text(&result)?,
                (Form::Raw, _) => Payload::Json(result.to_string()),
            };
            let call = Answered { server, tool, arguments: &self.records[record].arguments, result: &result };
            match form {
                Form::Value => self.remarks.note_value(call, returns.as_ref(), &payload),
                Form::FirstText | Form::Raw => self.remarks.note_raw(call),
            }
            self.moved_bytes += payload.text().len();
            Ok(payload)
        });
        self.records[record].result = match &payload {
            // A library such as `fetch` stands between it and the script.
            _ if matches!(form, Form::Raw) => String::new(),
            Ok(Payload::Json(text)) if text.len() <= SKETCHED_RESULT_BYTES => text.clone(),
            Ok(Payload::Json(text)) => if text.trim_start().starts_with('[') { "[]" } else { "{}" }.into(),
            Ok(Payload::Text(text)) if text.starts_with("[{'") || text.starts_with("{'") => {
                json!(PYTHON_LITERAL).to_string()
            }
            _ => "\"\"".into(),
        };
        Ok(Completion {
            id,
            outcome: payload.map(Into::into).map_err(|failure| to_wit(failure, server, tool)),
        })
    }

    /// With no answer, the call stays on record as cancelled before it was sent.
    pub fn close(&mut self, id: CallId, answer: Option<&Answer>, now: Micros) -> Option<Outstanding> {
        let call = self.outstanding.remove(&id)?;
        self.held_bytes -= call.held_bytes;
        let record = &mut self.records[call.record];
        record.end_us = now;
        let Some(answer) = answer else { return Some(call) };
        record.server.clone_from(&answer.target.server);
        record.tool.clone_from(&answer.target.tool);
        record.was_resolved = answer.target.returns.is_some();
        record.read_only = answer.target.read_only;
        record.ok = answer.succeeded();
        let kind = answer.outcome.as_ref().err().map_or(FailureKind::Failed, |failure| failure.kind);
        record.error = (!record.ok).then(|| kind.as_str());
        record.outcome_unknown = answer.outcome_unknown();
        record.reused = answer.reused;
        record.failed_in_doubt = !record.read_only
            && answer.outcome.as_ref().is_ok_and(|result| {
                result::refuse_error(result)
                    .is_err_and(|failure| may_have_effect(result, &failure, &record.arguments))
            });
        Some(call)
    }
}

/// The most that the parsed arguments of unanswered calls may take.
pub(super) fn max_held_bytes(limits: &Limits) -> usize {
    limits.max_message_bytes.saturating_mul(4).max(256 * MIB)
}

pub(super) fn to_wit(failure: Failure, server: &str, tool: &str) -> mcp::Failure {
    mcp::Failure {
        // The preludes split it into a `ToolError`'s `kind` and `status`.
        kind: failure.status.map_or_else(
            || failure.kind.as_str().into(),
            |status| format!("{} {status}", failure.kind.as_str()),
        ),
        server: server.into(),
        tool: tool.into(),
        message: failure.message,
    }
}

impl From<Payload> for mcp::Payload {
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::Json(text) => Self::Json(text),
            Payload::Text(text) => Self::Text(text),
        }
    }
}
