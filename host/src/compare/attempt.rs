//! What an attempt cost, and which of two won. These types are the HTTP API and the stored history.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Approach {
    /// Every tool's definition is loaded, and every result passes through the model.
    TraditionalMcp,
    /// The model has our four tools.
    CodeExecutionMcp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub success: bool,
    pub approach: Approach,
    pub query: String,
    pub model: String,
    /// The model's name starts with `scripted`, so these figures are not a real model's.
    pub scripted: bool,
    pub finished_at: Timestamp,
    pub result: Outcome,
    /// Names its pair. The first release stored none.
    #[serde(default)]
    pub comparison: Option<String>,
    /// It is still going, or its process was killed.
    #[serde(default)]
    pub unfinished: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub success: bool,
    pub final_output: Option<String>,
    pub error: Option<String>,
    /// In seconds.
    pub time: f64,
    pub llm_calls: Vec<ModelCall>,
    /// Of the calls whose usage the provider reported.
    pub total_tokens: Tokens,
    /// Whether that was all of them.
    pub usage_complete: bool,
    pub tools_loaded: usize,
    /// Upstream servers that the attempt had to do without.
    pub warnings: Vec<String>,
    /// A person stopped it, or its server shut down.
    #[serde(default)]
    pub stopped: bool,
    /// It ended because the provider was busy, down or out of quota, and not because of what it was sent.
    #[serde(default)]
    pub provider_failed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ModelCall {
    /// From 1.
    pub call_number: u16,
    /// In seconds, without retries.
    pub latency: f64,
    pub tokens: Option<Tokens>,
    /// The names of the tools that the model asked for.
    pub tool_calls: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

/// The attempts at one question, of which either may be missing.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Comparison {
    pub id: Option<String>,
    pub query: Option<String>,
    pub traditional_mcp: Option<Attempt>,
    pub code_execution_mcp: Option<Attempt>,
    pub winner: Option<Approach>,
    /// Why there is no winner, where that is not plain.
    pub note: Option<String>,
}

impl Approach {
    pub const BOTH: [Self; 2] = [Self::TraditionalMcp, Self::CodeExecutionMcp];

    pub fn label(self) -> &'static str {
        match self {
            Self::TraditionalMcp => "direct calls",
            Self::CodeExecutionMcp => "code execution",
        }
    }
}

impl Attempt {
    pub(super) fn new(approach: Approach, query: &str, model: &str, result: Outcome) -> Self {
        let (query, scripted, finished_at) =
            (query.to_owned(), model.starts_with("scripted"), Timestamp::now());
        Self {
            success: result.success,
            approach,
            query,
            model: model.to_owned(),
            scripted,
            finished_at,
            result,
            comparison: None,
            unfinished: true,
        }
    }

    /// Whether it says anything of its approach. One whose first request was refused, say for having too
    /// many tools, does not, and nor does one that was stopped or that the provider failed.
    fn objection(&self) -> Option<String> {
        let way = if self.approach == Approach::TraditionalMcp { "The direct way" } else { "Code execution" };
        match &self.result {
            _ if self.unfinished || self.result.stopped => Some(format!("{way} was not run to its end.")),
            Outcome { llm_calls, error: Some(error), .. } if llm_calls.is_empty() => {
                Some(format!("{way} could not be tried: {error}"))
            }
            Outcome { provider_failed: true, error: Some(error), .. } => {
                Some(format!("{way} was cut short by the provider: {error}"))
            }
            _ => None,
        }
    }
}

impl Outcome {
    /// No request costs nothing, so a zero means that the provider does not count.
    pub fn known_tokens(&self) -> Option<Tokens> {
        (self.usage_complete && self.total_tokens.total_tokens > 0).then_some(self.total_tokens)
    }

    pub(super) fn finish(&mut self, answer: Result<String, String>, time: Duration) {
        self.success = answer.is_ok();
        self.error = answer.as_ref().err().cloned();
        self.final_output = answer.ok();
        self.time = time.as_secs_f64();
        // A request that was under way when it stopped may have been billed too.
        self.usage_complete = !self.stopped
            && !self.provider_failed
            && !self.llm_calls.is_empty()
            && self.llm_calls.iter().all(|call| call.tokens.is_some());
        let sum = |part: fn(Tokens) -> u64| {
            self.llm_calls.iter().filter_map(|call| call.tokens).map(part).fold(0, u64::saturating_add)
        };
        self.total_tokens = Tokens {
            prompt_tokens: sum(|tokens| tokens.prompt_tokens),
            completion_tokens: sum(|tokens| tokens.completion_tokens),
            total_tokens: sum(|tokens| tokens.total_tokens),
        };
    }
}

impl Comparison {
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.traditional_mcp.iter().chain(&self.code_execution_mcp)
    }

    /// Whether the attempt is the half that this one lacks.
    pub fn lacks(&self, attempt: &Attempt) -> bool {
        self.attempts().all(|other| {
            other.approach != attempt.approach && other.query == attempt.query && other.model == attempt.model
        })
    }

    pub fn add(&mut self, attempt: Attempt) {
        (self.id, self.query) = (self.id.take().or(attempt.comparison.clone()), Some(attempt.query.clone()));
        match attempt.approach {
            Approach::TraditionalMcp => self.traditional_mcp = Some(attempt),
            Approach::CodeExecutionMcp => self.code_execution_mcp = Some(attempt),
        }
        let note = self.attempts().find_map(Attempt::objection);
        self.note = note;
        let pair = self.traditional_mcp.as_ref().zip(self.code_execution_mcp.as_ref());
        self.winner = pair.filter(|_| self.note.is_none()).and_then(winner);
    }
}

/// The one that answered with fewer tokens. A failure never wins, and neither does an unknown figure.
fn winner((first, second): (&Attempt, &Attempt)) -> Option<Approach> {
    let tokens = |attempt: &Attempt| attempt.result.known_tokens().map(|tokens| tokens.total_tokens);
    match (first.success, second.success) {
        (false, false) => None,
        (true, false) => Some(first.approach),
        (false, true) => Some(second.approach),
        (true, true) => match tokens(first)?.cmp(&tokens(second)?) {
            std::cmp::Ordering::Less => Some(first.approach),
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Greater => Some(second.approach),
        },
    }
}
