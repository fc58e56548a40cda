//! Has a model do one task twice: calling every upstream tool itself, and writing scripts.
//!
//! Invariant: every token figure is the provider's own. One that it did not give is never estimated.

mod attempt;
mod history;
mod model;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use wasm_exec::{Reply, Toolbox};

pub(crate) use self::attempt::{Approach, Attempt, Comparison, Tokens};
use self::attempt::{ModelCall, Outcome};
use self::history::UNSAVED;
#[cfg(feature = "http")]
pub(crate) use self::history::to_csv;
pub(crate) use self::history::{History, new_id};
pub(crate) use self::model::Model;
use crate::util::disk;
use crate::util::text::clip;

/// Both attempts get the same task.
const TASK: &str = "Use the tools to do what the user asks, then give the answer in plain text.";
/// More than any context window holds, so it only spares us from sending a request that must fail.
const MAX_RESULT_BYTES: usize = 8 << 20;
/// Of the tool calls in one turn, this many run at once.
const PARALLEL_CALLS: usize = 16;

/// The flags of `compare`, which `serve --http` takes too.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Options {
    /// Let a compared model call tools that are not read-only. Both attempts make real calls
    #[arg(long)]
    pub allow_writes: bool,
    /// Fail an attempt that has no answer after this many model calls
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_turns: u16,
}

type Save<'a> = &'a (dyn Fn(&Outcome) + Sync);

pub(crate) struct Comparer {
    pub toolbox: Toolbox,
    pub model: Arc<Model>,
    pub history: Arc<History>,
    pub options: Options,
}

impl Comparer {
    /// It is in the history from its start, and again after each model call, so that what was billed is never lost.
    pub async fn attempt(
        &self,
        approach: Approach,
        query: &str,
        comparison: Option<String>,
        stop: &CancellationToken,
    ) -> Attempt {
        let executor = self.toolbox.executor();
        let mut begun =
            Attempt { comparison, ..Attempt::new(approach, query, self.model.name(), Outcome::default()) };
        let (name, started) = (disk::blocking(|| self.history.begin(executor, &mut begun)), Instant::now());
        let save = |mut outcome: Outcome, answer: Option<Result<String, String>>| {
            let unfinished = answer.is_none();
            outcome.finish(
                answer.unwrap_or_else(|| Err("it is still going, or its process was killed".into())),
                started.elapsed(),
            );
            outcome.usage_complete &= !unfinished;
            let mut attempt = Attempt {
                comparison: begun.comparison.clone(),
                unfinished,
                ..Attempt::new(approach, query, self.model.name(), outcome)
            };
            if let Err(error) = disk::blocking(|| self.history.save(executor, &name, &attempt)) {
                attempt.result.warnings.push(format!("{UNSAVED}: {error}"));
            }
            attempt
        };
        let mut outcome = Outcome::default();
        let answer = stop
            .run_until_cancelled(
                self.try_way(approach, query, &mut outcome, &|so_far| drop(save(so_far.clone(), None))),
            )
            .await;
        outcome.stopped = answer.is_none();
        save(outcome, Some(answer.unwrap_or_else(|| Err("it was stopped".into()))))
    }

    async fn try_way(
        &self,
        approach: Approach,
        query: &str,
        outcome: &mut Outcome,
        save: Save<'_>,
    ) -> Result<String, String> {
        let servers = self.toolbox.executor().servers().await;
        outcome.warnings.extend(servers.iter().filter_map(|server| server.problem.clone()));

        // As a client of its own, it cannot find the answer in a session that an earlier attempt left.
        let mut toolbox = self.toolbox.clone().client(&format!("compare {}", jiff::Timestamp::now()));
        if !self.options.allow_writes {
            toolbox = toolbox.read_only();
        }
        let direct = toolbox.clone().without_scripts();
        if direct.definitions(Duration::ZERO).await.is_empty()
            && servers.iter().any(|server| !server.tools.is_empty())
        {
            let warning = "the model had no tool to call: none is annotated as read-only; see `--allow-writes` and `wasmExec.policy.readOnlyTools`";
            outcome.warnings.push(warning.to_owned());
        }
        let (tools, system) = match approach {
            Approach::TraditionalMcp => (direct, TASK.to_owned()),
            Approach::CodeExecutionMcp => {
                (toolbox.without_exposed(), format!("{TASK} {}", Toolbox::INSTRUCTIONS))
            }
        };
        let messages =
            vec![json!({"role": "system", "content": system}), json!({"role": "user", "content": query})];
        self.converse(messages, &tools, outcome, save).await
    }

    async fn converse(
        &self,
        mut messages: Vec<Value>,
        tools: &Toolbox,
        outcome: &mut Outcome,
        save: Save<'_>,
    ) -> Result<String, String> {
        let definitions = tools.definitions(Duration::ZERO).await;
        outcome.tools_loaded = definitions.len();
        let functions: Vec<Value> = definitions.iter().map(model::to_function).collect();
        for turn in 1..=self.options.max_turns {
            let completion = self.model.complete(&messages, &functions).await.map_err(|failure| {
                outcome.provider_failed = failure.provider_failed;
                failure.message
            })?;
            outcome.llm_calls.push(ModelCall {
                call_number: turn,
                latency: completion.latency.as_secs_f64(),
                tokens: completion.tokens,
                tool_calls: completion.calls.iter().map(|call| clip(&call.name, 100).into()).collect(),
            });
            save(outcome);
            if completion.calls.is_empty() {
                outcome.provider_failed = !completion.message.is_object();
                return completion.answer();
            }
            if turn == self.options.max_turns {
                // The model would never see the results, and the calls may be writes.
                break;
            }
            messages.push(completion.message);
            for calls in completion.calls.chunks(PARALLEL_CALLS) {
                let results = futures::future::join_all(calls.iter().map(|call| answer(tools, call))).await;
                messages.extend(calls.iter().zip(results).map(|(call, result)| {
                    json!({"role": "tool", "tool_call_id": call.id, "content": clip(&result, MAX_RESULT_BYTES)})
                }));
            }
        }
        Err(format!(
            "the model had no answer after {} turns; `--max-turns` allows more",
            self.options.max_turns
        ))
    }
}

async fn answer(tools: &Toolbox, call: &model::ToolCall) -> String {
    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let reply = match crate::util::json::parse::<Map<_, _>>(arguments.as_bytes()) {
        Ok(arguments) => tools.call(&call.name, arguments).await,
        Err(error) => Reply::error(format!("the arguments are not a JSON object: {error}")),
    };
    if reply.is_error { format!("The call failed.\n{}", reply.text()) } else { reply.text() }
}
