//! Asking the person before a call that the policy wants approved.

use std::collections::HashMap;

use serde_json::Value;

use super::Access;
use crate::tool::{Approval, ApprovalRequest, Failure, FailureKind};
use crate::util::text::{clip, escape_controls, escape_json_controls};
use crate::util::units;
use crate::world::CallId;

/// A script that retries in a loop must not be able to wear the person down.
pub(crate) const MAX_REFUSALS: usize = 3;
const MAX_SHOWN_VALUE_BYTES: usize = 2000;

/// One run's approvals. The lock makes overlapping calls ask one at a time.
#[derive(Default)]
pub(super) struct Approvals(tokio::sync::Mutex<HashMap<String, Standing>>);

#[derive(Default)]
struct Standing {
    allowed_for_run: bool,
    refusals: usize,
}

/// Who wants the person asked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground {
    Policy,
    /// It wants a person to agree to each call, so no answer holds for a later one.
    Server,
}

impl Access {
    pub(super) async fn obtain_approval(
        &self,
        ground: Ground,
        name: &str,
        arguments: &Value,
        call: Option<CallId>,
    ) -> Result<(), Failure> {
        let caller = &self.caller;
        if !self.broker.policy.may_approve && !caller.checks_approvers() {
            let message = format!(
                "`{name}` needs approval by one of `wasmExec.policy.approvers`; run the script with `background: true`, and it will wait for them"
            );
            return Err(Failure::new(FailureKind::Denied, message));
        }
        let (source, note) = match ground {
            Ground::Policy => ("`wasmExec.policy.approve`, `toolRules`", ""),
            Ground::Server => (
                "its server asks for that",
                "\nIts server wants each call approved, so you will be asked each time.",
            ),
        };
        let mut standings = self.approvals.0.lock().await;
        let standing = standings.entry(name.to_owned()).or_default();
        let approval = match standing {
            Standing { allowed_for_run: true, .. } => Some(Approval::ForRun),
            Standing { refusals: MAX_REFUSALS.., .. } => Some(Approval::Refused),
            _ => {
                let question = question(name, arguments) + note;
                caller
                    .approve(&ApprovalRequest {
                        tool: name,
                        arguments,
                        question: &escape_controls(&question),
                        call,
                        can_remember: ground == Ground::Policy,
                    })
                    .await
            }
        };
        standing.allowed_for_run = ground == Ground::Policy && approval == Some(Approval::ForRun);
        let reason = match approval {
            Some(Approval::Once | Approval::ForRun) => return Ok(()),
            Some(Approval::Refused) => {
                standing.refusals += 1;
                "the person did not give it"
            }
            None if self.broker.site.get().is_some() && call.is_some() => {
                "there is nobody to ask; run it with `background: true`, and it will wait for an answer from the dashboard"
            }
            None => {
                "there is nobody to ask; run it at a terminal, from a client that supports elicitation, or with an approval callback"
            }
        };
        Err(Failure::new(FailureKind::Denied, format!("`{name}` needs approval ({source}), and {reason}")))
    }
}

/// Long values are cut one by one, so that a long one cannot push another out of sight.
pub(crate) fn question(name: &str, arguments: &Value) -> String {
    const MAX_SHOWN_ARGUMENTS: usize = 50;
    let mut lines = vec![format!("Allow a call to {name}?")];
    let arguments: Vec<_> = arguments.as_object().into_iter().flatten().collect();
    for (key, value) in arguments.iter().take(MAX_SHOWN_ARGUMENTS) {
        let value = value.to_string();
        let size = (value.len() > MAX_SHOWN_VALUE_BYTES)
            .then(|| format!(" ({} in all)", units::show_size(value.len())));
        let (key, start) = (clip(key, 100).escape_debug().to_string(), clip(&value, MAX_SHOWN_VALUE_BYTES));
        lines.push(format!("  {key}: {}{}", escape_json_controls(&start), size.unwrap_or_default()));
    }
    if arguments.len() > MAX_SHOWN_ARGUMENTS {
        lines.push(format!(
            "  … and {} not shown",
            units::count(arguments.len() - MAX_SHOWN_ARGUMENTS, "more argument")
        ));
    }
    lines.join("\n")
}
