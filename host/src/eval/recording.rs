//! What the servers answered, by what had been written to them at the time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use wasm_exec::{CallRecord, Failure, FailureKind, RecordedCall, RecordedServer, Trace};
use wildmatch::WildMatch;

use super::answers::KeptAnswers;
use super::expect::canonical;
use crate::util::{diff, json};

pub(super) const LIST_RESOURCES: &str = "resources/list";
pub(super) const READ_RESOURCE: &str = "resources/read";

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

/// What a case says of its servers, that a trace cannot.
#[derive(Clone, Default)]
pub(super) struct Declarations {
    pub read_only_tools: Vec<String>,
    pub independent_servers: Arc<[String]>,
}

/// Hashes of the writes that have been made, in their order. One is empty before the first write.
#[derive(Clone, Default)]
pub(super) struct Written {
    by_group: HashMap<String, String>,
    independent_servers: Arc<[String]>,
}

#[derive(Default)]
pub(super) struct Recording {
    pub servers: BTreeMap<String, RecordedServer>,
    pub exchanges: Vec<Exchange>,
    pub kept: KeptAnswers,
    pub nothing_written: Written,
    /// By key and by what had been written, each position in `exchanges`.
    positions: HashMap<(String, String), Vec<usize>>,
    read_only_tools: Vec<WildMatch>,
}

impl Recording {
    /// The traces are of runs that followed each other.
    pub fn new(traces: &[Trace], declared: &Declarations, kept: KeptAnswers) -> Self {
        let mut globs: Vec<_> = declared.read_only_tools.iter().map(|glob| WildMatch::new(glob)).collect();
        let runs: Vec<_> = traces.iter().map(Trace::sent_calls).collect();
        let reads: std::collections::HashSet<_> = runs
            .iter()
            .flatten()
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
        recording.nothing_written.independent_servers = declared.independent_servers.clone();
        let mut written = recording.nothing_written.clone();
        runs.into_iter().for_each(|calls| recording.add_run(calls, &mut written));
        recording
    }

    fn add_run(&mut self, calls: Vec<RecordedCall>, written: &mut Written) {
        let is_write = |call: &&RecordedCall| !self.is_read_only(&call.record.server, &call.record.tool);
        let writes: Vec<_> = calls.iter().filter(is_write).map(|call| call.record.clone()).collect();
        for RecordedCall { record, arguments, result, failure, .. } in calls {
            let is_ours =
                |failure: &Failure| matches!(failure.kind, FailureKind::UnknownTool | FailureKind::Denied);
            let Some(outcome) = result.map(Ok).or(failure.filter(|failure| !is_ours(failure)).map(Err))
            else {
                continue;
            };
            let overlaps = |write: &CallRecord| {
                written.may_share_data(&write.server, &record.server)
                    && write.start_us < record.end_us
                    && record.start_us < write.end_us
            };
            let is_write = !self.is_read_only(&record.server, &record.tool);
            // Nothing says on which side of such a write a read was answered.
            let is_usable = is_write || !writes.iter().any(overlaps);
            let is_refused = !record.ok && !record.outcome_unknown;
            let exchange = Exchange {
                server: record.server,
                tool: record.tool,
                arguments,
                is_write,
                outcome,
                is_refused,
            };
            if is_usable {
                self.positions.entry(exchange.place(written)).or_default().push(self.exchanges.len());
            }
            written.add(&exchange);
            self.exchanges.push(exchange);
        }
    }

    pub fn is_read_only(&self, server: &str, tool: &str) -> bool {
        let (name, mut listed) =
            (format!("{server}.{tool}"), self.servers.get(server).into_iter().flat_map(|list| &list.tools));
        is_for_resources(tool)
            || listed.any(|listed| listed.name == tool && listed.is_read_only())
            || self.read_only_tools.iter().any(|glob| glob.matches(&name))
    }

    /// Whether a tool that it does not list for this server does not exist.
    pub fn knows_all_tools_of(&self, server: &str) -> bool {
        self.servers.get(server).map_or(!self.kept.servers.is_empty(), |list| !list.partial)
    }

    /// Each time that the same call was made: a write at any point, and a read after the same writes.
    pub fn same_as(&self, call: &Exchange, written: &Written) -> Vec<&Exchange> {
        let all = self.positions.get(&call.place(written)).map_or(&[][..], Vec::as_slice);
        all.iter().map(|&position| &self.exchanges[position]).collect()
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
        let mut arguments = canonical(arguments);
        if let Some(body) = json_body(&arguments) {
            arguments["body"] = body;
        }
        json::fingerprint(&json!([server, tool, arguments]))
    }

    /// A write is the same write whatever came before it.
    fn place(&self, written: &Written) -> (String, String) {
        (self.key(), if self.is_write { "" } else { written.to(&self.server) }.to_owned())
    }

    /// Apart from the headers of an HTTP reply, which hold its time.
    pub fn was_answered(&self, other: &Outcome) -> bool {
        match (&self.outcome, other) {
            (Ok(one), Ok(other)) => ["content", "contents", "structuredContent", "isError", "status"]
                .iter()
                .all(|key| one[key] == other[key]),
            (one, other) => one == other,
        }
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
    /// Those that can show in this server's answers.
    pub fn to(&self, server: &str) -> &str {
        self.by_group.get(self.group_of(server)).map_or("", String::as_str)
    }

    pub fn may_share_data(&self, server: &str, other: &str) -> bool {
        self.group_of(server) == self.group_of(other)
    }

    pub fn add(&mut self, exchange: &Exchange) {
        if exchange.is_effect() {
            let hash = self.by_group.entry(self.group_of(&exchange.server).to_owned()).or_default();
            *hash = json::fingerprint(&json!([hash, exchange.key()]));
        }
    }

    /// Two servers can show the same data, as those for files and for git do.
    fn group_of<'a>(&self, server: &'a str) -> &'a str {
        if self.independent_servers.iter().any(|name| name == server) { server } else { "" }
    }
}

/// The body of a `fetch`, if it is JSON text, whose spacing and order of keys mean nothing.
pub(super) fn json_body(arguments: &Value) -> Option<Value> {
    let text = arguments["body"].as_str().filter(|_| arguments["url"].is_string())?;
    let body: Value = json::parse(text.as_bytes()).ok()?;
    (body.is_object() || body.is_array()).then(|| canonical(&body))
}

pub(super) fn is_for_resources(tool: &str) -> bool {
    [LIST_RESOURCES, READ_RESOURCE].contains(&tool)
}
