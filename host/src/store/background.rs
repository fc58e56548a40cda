//! A background run as it is stored: a journal of JSON lines, and small items beside it.
//!
//! | Area | Name | Holds |
//! |---|---|---|
//! | `Background` | `ID-OWNER` | [`Submission`], then [`Line`]s. Whoever claims it runs it. |
//! | `Timers` | `TIME-ID-OWNER-NONCE` | Nothing. From that time on, the run is to be looked at. |
//! | `Approvals` | `ID-OWNER` | The [`PendingApproval`]. |
//! | `Signals` | `ID-CALL`, `ID-tool-HASH`, `ID-refused-HASH-CALL` | A [`Verdict`]. |
//! | `Signals` | `cancel-ID` | Nothing. |

use std::collections::BTreeMap;

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session::VaultEntry;
use super::trace::{Event, Header, RecordedAnswer, Script};
use super::whole_lines;
use crate::world::{CallId, Target};

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub version: u32,
    pub id: String,
    /// With the groups that their identity provider named, unless they have a token.
    pub user: Option<(String, Option<Vec<String>>)>,
    pub client: String,
    pub header: Header,
    /// Its timeout is counted from the header's time.
    pub script: Script,
    pub allowed_tools: Option<Vec<String>>,
    pub read_only: bool,
    /// `traceparent` and `tracestate`.
    pub trace_context: Option<(String, Option<String>)>,
    /// A hash of what each server's name and each granted path stood for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    Event(Event),
    /// Stored before a write leaves.
    Sent {
        id: CallId,
        target: Target,
    },
    /// An answer that came as the run was paused, which the script has not seen yet.
    Answered {
        id: CallId,
        answer: RecordedAnswer,
    },
    /// The script had reached a wait.
    Waiting,
    /// Stored before a granted folder is changed.
    Changing {
        path: String,
    },
    Vault(Vec<VaultEntry>),
    /// It gave up its instance, and set this timer.
    Paused {
        timer: String,
    },
    /// It is over, and its record is about to be stored.
    Finished,
}

/// A call of a background run that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingApproval {
    /// The run's id.
    pub run: String,
    /// The call's number in its run. An answer names it, so that it cannot pass for one to a later call.
    pub call: u32,
    /// Whose run it is.
    pub user: Option<String>,
    /// As `server.tool`.
    pub tool: String,
    /// Whole, as the script wrote them.
    pub arguments: Value,
    /// Whether the answer may hold for the rest of the run.
    pub can_remember: bool,
    /// When it was first asked.
    pub asked_at: Timestamp,
    /// The run's deadline.
    pub expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub is_approved: bool,
}

/// With the length of its whole lines.
pub(crate) fn parse(bytes: &[u8]) -> anyhow::Result<(Submission, Vec<Line>, u64)> {
    const DAMAGED: &str = "its journal is damaged";
    let bytes = whole_lines(bytes);
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let submission = super::versioned::parse(lines.next().context(DAMAGED)?, VERSION.into(), DAMAGED)?;
    let lines = lines
        .map(|line| serde_json::from_slice(line).ok().context(DAMAGED))
        .collect::<anyhow::Result<_>>()?;
    Ok((submission, lines, bytes.len() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::to_line;

    #[test]
    fn reads_and_writes_format_1() {
        let saved = std::fs::read("fixtures/stored/background-v1.jsonl").unwrap();
        let (submission, lines, _) = parse(&saved).unwrap();
        let written: Vec<u8> =
            [to_line(&submission)].into_iter().chain(lines.iter().map(to_line)).flatten().collect();
        assert_eq!(String::from_utf8(written).unwrap(), String::from_utf8(saved).unwrap());
    }
}
