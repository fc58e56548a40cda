//! Judging the calls that stand in a script, before any is sent.
//!
//! Invariant: a call is refused here only if making it would be, and in the same words. The policy is
//! left to the call itself, where a denial is audited; a denied tool's schema is not looked at.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Access;
use super::call::Route;
use crate::discovery::{Unknowns, signature, split_qualified};
use crate::tool::{FailureKind, Tool};
use crate::util::text::clip;
use crate::world::Call;

/// For servers whose tools are not known yet. The script may never reach its call to one that hangs.
const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_PROBLEMS: usize = 10;
/// A report cuts an error's message at 8 KiB.
const MAX_MESSAGE_BYTES: usize = 7 * 1024;

/// A call as a guest's survey found it. `wit/sandbox.wit` describes the fields.
#[derive(Deserialize)]
pub(super) struct PlannedCall {
    line: u32,
    server: String,
    tool: String,
    literals: Map<String, Value>,
    computed: Vec<String>,
    has_more: bool,
}

#[derive(Serialize)]
pub(super) struct Refusal {
    line: u32,
    message: String,
}

struct Problem {
    line: u32,
    message: String,
    /// The server and the tool whose arguments are wrong.
    about: Option<(String, Arc<Tool>)>,
    /// An earlier call to its server might add the tool.
    may_be_added: bool,
}

enum Verdict {
    MayPass,
    Fails(Problem),
    /// The server's tools cannot be had, so none of its calls can be judged.
    Unlisted,
}

impl Access {
    /// Refuses only what is certain to fail if it is reached.
    pub(super) async fn precheck(&self, calls: Vec<PlannedCall>) -> Option<Refusal> {
        let names: Vec<&str> = self.broker.servers.iter().map(|server| server.name()).collect();
        let mut by_server: BTreeMap<&str, Vec<&PlannedCall>> = BTreeMap::new();
        for call in &calls {
            let server = match call.server.as_str() {
                "" => split_qualified(&call.tool, &names).unwrap_or_default().0,
                server => server,
            };
            by_server.entry(server).or_default().push(call);
        }
        let wait = MAX_WAIT.min(self.deadline.saturating_duration_since(Instant::now()) / 2);
        let judged = by_server.into_values().map(|calls| tokio::time::timeout(wait, self.judge_all(calls)));
        let mut problems: Vec<Problem> = join_all(judged).await.into_iter().flatten().flatten().collect();
        problems.sort_by_key(|problem| problem.line);
        Some(Refusal { line: problems.first()?.line, message: self.explain(&problems) })
    }

    /// The calls are all to one server.
    async fn judge_all(&self, calls: Vec<&PlannedCall>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (position, call) in calls.into_iter().enumerate() {
            if position > 0 {
                // A script chooses how much there is to check, so other runs get their turn.
                tokio::task::yield_now().await;
            }
            let verdict = match self.judge(call, false).await {
                // The cached list may be out of date.
                Verdict::Fails(_) => self.judge(call, true).await,
                verdict => verdict,
            };
            match verdict {
                Verdict::MayPass => {}
                Verdict::Fails(problem) => {
                    let may_be_added = problem.about.is_none() && position > problems.len();
                    problems.push(Problem { may_be_added, ..problem });
                }
                Verdict::Unlisted => break,
            }
            if problems.len() > MAX_PROBLEMS {
                break;
            }
        }
        problems
    }

    async fn judge(&self, planned: &PlannedCall, live: bool) -> Verdict {
        let (server, tool) = (planned.server.clone(), planned.tool.clone());
        let call = Call { server, tool, arguments: Arc::default(), resource: false };
        let fails = |message, about| {
            Verdict::Fails(Problem { line: planned.line, message, about, may_be_added: false })
        };
        let (tool, target) = match self.route(&call, live).await {
            Ok(Route { tool: Some(tool), target, .. }) => (tool, target),
            Err(failure) if failure.kind == FailureKind::UnknownTool => return fails(failure.message, None),
            _ => return Verdict::Unlisted,
        };
        if self.permit(&target.server, &target.tool, target.read_only).is_err()
            || self.broker.server_named(&target.server).is_ok_and(|server| !server.checks_arguments())
        {
            return Verdict::MayPass;
        }
        // A masked value is checked as what it stands for, which only the call may look up.
        let (mut literals, mut computed) = (Map::new(), planned.computed.clone());
        for (key, value) in &planned.literals {
            if self.broker.masker.has_token(value) {
                computed.push(key.clone());
            } else {
                literals.insert(key.clone(), value.clone());
            }
        }
        let checker = self.broker.knowledge.checker(&target.server, &tool);
        let literals = Value::Object(literals);
        let literals = self.without_none(&checker, &literals).unwrap_or(literals);
        match checker.check_planned(&literals, Unknowns { computed: &computed, has_more: planned.has_more }) {
            Ok(()) => Verdict::MayPass,
            Err(problems) => fails(
                format!("invalid arguments for `{}`:\n{problems}", target.name()),
                Some((target.server, tool)),
            ),
        }
    }

    /// Each problem under its line, then as many of the tools' signatures as there is room for.
    fn explain(&self, problems: &[Problem]) -> String {
        let shown = &problems[..problems.len().min(MAX_PROBLEMS)];
        let mut message = "the script was not run, because these calls would fail:".to_owned();
        for Problem { line, message: problem, .. } in shown {
            let problem = self.broker.redact(problem);
            message += &format!("\nline {line}: {}", clip(&problem, MAX_MESSAGE_BYTES / (shown.len() + 1)));
        }
        if problems.len() > shown.len() {
            message += "\nand more";
        }
        if shown.iter().any(|problem| problem.may_be_added) {
            message += "\nIf an earlier call adds a tool, call that tool inside `try`.";
        }
        let mut described = Vec::new();
        for about @ (server, tool) in shown.iter().filter_map(|problem| problem.about.as_ref()) {
            if !described.contains(&about) && message.len() < MAX_MESSAGE_BYTES {
                let signature = signature(server, &self.without_credentials(tool), None, self.language);
                message += &format!("\n\n{}", clip(&signature, MAX_MESSAGE_BYTES - message.len()));
                described.push(about);
            }
        }
        message
    }
}
