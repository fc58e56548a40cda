//! What the servers answered, by what had been written to them at the time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use wasm_exec::{Failure, FailureKind, RecordedCall, RecordedServer, Trace};
use wildmatch::WildMatch;

use super::answers::KeptAnswers;
use super::expect::canonical;
use crate::util::{diff, json};

pub(super) type Outcome = Result<Arc<Value>, Failure>;

/// A call that reached a server, or its stand-in.
#[derive(Clone)]
pub(super) struct Exchange {
    pub server: String,
    pub tool: String,
    pub arguments: Arc<Value>,
    pub is_write: bool,
    pub outcome: Outcome,
    /// It failed, and changed nothing.
    pub is_refused: bool,
}

/// The writes that one server has had.
#[derive(Clone, Default)]
pub(super) struct Written {
    /// The same for the same writes in any order.
    pub in_any_order: u128,
    /// Of all that were sent, refused ones too. Empty before the first.
    pub in_order: String,
}

#[derive(Default)]
pub(super) struct Recording {
    pub servers: BTreeMap<String, RecordedServer>,
    pub exchanges: Vec<Exchange>,
    pub kept: KeptAnswers,
    /// Positions in `exchanges`, by key and by what had been written. A write is filed under nothing written.
    positions: HashMap<(String, u128), Vec<usize>>,
    read_only_tools: Vec<WildMatch>,
}

impl Recording {
    /// The traces are of runs that followed each other.
    pub fn new(traces: &[Trace], read_only_tools: &[String], kept: KeptAnswers) -> Self {
        let mut globs: Vec<_> = read_only_tools.iter().map(|glob| WildMatch::new(glob)).collect();
        let calls: Vec<_> = traces.iter().flat_map(Trace::sent_calls).collect();
        let reads: std::collections::HashSet<_> = calls
            .iter()
            .filter(|call| call.read_only)
            .map(|call| (&call.record.server, &call.record.tool))
            .collect();
        globs.extend(reads.into_iter().map(|(server, tool)| WildMatch::new(&format!("{server}.{tool}"))));
        let mut recording = Self { read_only_tools: globs, ..Self::default() };
        for listed in traces.iter().flat_map(Trace::servers).chain(kept.servers.iter().cloned()) {
            let known = recording.servers.entry(listed.server.clone()).or_insert_with(|| listed.clone());
            if known.partial && !listed.partial {
                *known = listed;
            } else if known.partial {
                let is_new =
                    |tool: &Arc<wasm_exec::Tool>| known.tools.iter().all(|other| other.name != tool.name);
                let more: Vec<_> = listed.tools.into_iter().filter(is_new).collect();
                known.tools.extend(more);
            }
        }
        recording.kept = kept;
        let mut written = HashMap::<String, Written>::new();
        for exchange in recording.exchanges_of(calls) {
            let written = written.entry(exchange.server.clone()).or_default();
            let state = if exchange.is_write { 0 } else { written.in_any_order };
            recording.positions.entry((exchange.key(), state)).or_default().push(recording.exchanges.len());
            written.add(&exchange);
            recording.exchanges.push(exchange);
        }
        recording
    }

    pub fn exchanges_of(&self, calls: Vec<RecordedCall>) -> Vec<Exchange> {
        let exchange = |RecordedCall { record, arguments, result, failure, .. }| {
            let is_ours =
                |failure: &Failure| matches!(failure.kind, FailureKind::UnknownTool | FailureKind::Denied);
            Some(Exchange {
                is_write: !self.is_read_only(&record.server, &record.tool),
                is_refused: !record.ok && !record.outcome_unknown,
                outcome: result.map(Ok).or(failure.filter(|failure| !is_ours(failure)).map(Err))?,
                server: record.server,
                tool: record.tool,
                arguments,
            })
        };
        calls.into_iter().filter_map(exchange).collect()
    }

    pub fn is_read_only(&self, server: &str, tool: &str) -> bool {
        let (name, mut listed) =
            (format!("{server}.{tool}"), self.servers.get(server).into_iter().flat_map(|list| &list.tools));
        tool.starts_with("resources/")
            || listed.any(|listed| listed.name == tool && listed.is_read_only())
            || self.read_only_tools.iter().any(|glob| glob.matches(&name))
    }

    /// Whether a tool that it does not list for this server does not exist.
    pub fn knows_all_tools_of(&self, server: &str) -> bool {
        self.servers.get(server).map_or(!self.kept.servers.is_empty(), |list| !list.partial)
    }

    /// Each time that the same call was made: a write at any point, and a read after the same writes.
    pub fn same_as(&self, call: &Exchange, written: &Written) -> Vec<&Exchange> {
        let positions =
            self.positions.get(&(call.key(), if call.is_write { 0 } else { written.in_any_order }));
        positions.into_iter().flatten().map(|&position| &self.exchanges[position]).collect()
    }

    pub fn writes(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.is_effect())
    }
}

impl Exchange {
    pub fn name(&self) -> String {
        format!("{}.{}", self.server, self.tool)
    }

    pub fn key(&self) -> String {
        Self::key_of(&self.server, &self.tool, &self.arguments)
    }

    pub fn key_of(server: &str, tool: &str, arguments: &Value) -> String {
        json::fingerprint(&json!([server, tool, canonical(arguments)]))
    }

    pub fn is_effect(&self) -> bool {
        self.is_write && !self.is_refused
    }

    pub fn has_succeeded(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|result| result["isError"] != true)
    }

    /// On several lines, for a diff.
    pub fn shown(&self) -> String {
        diff::request(&self.name(), &self.arguments)
    }

    pub fn in_brief(&self) -> String {
        format!("{}({})", self.name(), json::abridge(&self.arguments, 300))
    }
}

impl Written {
    pub fn add(&mut self, exchange: &Exchange) {
        if exchange.is_write {
            self.in_order = json::fingerprint(&json!([self.in_order, exchange.key()]));
        }
        if exchange.is_effect() {
            let hash = u128::from_str_radix(&exchange.key(), 16).unwrap_or_default();
            self.in_any_order = self.in_any_order.wrapping_add(hash);
        }
    }
}
