//! Servers that answer from a recording.
//!
//! Invariant: a read gets only an answer that was given after the same writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use wasm_exec::{
    Caller, CancellationToken, Executor, Failure, FailureKind, Tool, ToolSource, Tools, async_trait,
};

use super::answers::Line;
use super::recording::{Exchange, LIST_RESOURCES, Outcome, READ_RESOURCE, Recording, Written};
use super::writes::Writes;
use crate::util::sync::lock;

/// How the message of a call that could not be answered begins.
pub(crate) const NO_ANSWER: &str = "the recording has no answer to";

/// One script's, or one agent's, dealings with the stand-ins.
pub(super) struct Rehearsal {
    pub recording: Arc<Recording>,
    writes: Writes,
    live: Option<Live>,
    /// Fires when there is no point in going on.
    pub is_decided: CancellationToken,
    pub state: Mutex<State>,
}

/// The servers to ask for what the recording lacks.
#[derive(Clone)]
pub(super) struct Live {
    pub executor: Executor,
    /// They are disposable, and get every call.
    pub takes_writes: bool,
    /// By server, why it must not be asked.
    pub unfit: HashMap<String, String>,
}

#[derive(Default)]
pub(super) struct State {
    pub calls: Vec<Exchange>,
    /// The first call that ended it.
    pub stop: Option<Stop>,
    /// A write got the answer of another.
    pub has_borrowed: bool,
    pub new_answers: Vec<Line>,
    written: Written,
    /// The writes that have left for a live server, and that it has not turned down.
    sent: Vec<Exchange>,
    /// By key, and for a read by what had been written.
    times_asked: HashMap<(String, String), usize>,
}

#[derive(Clone)]
pub(super) enum Stop {
    WrongWrite(String),
    Unanswered(String),
}

pub(crate) struct StandIn {
    server: String,
    tools: Tools,
    rehearsal: Arc<Rehearsal>,
}

impl Rehearsal {
    pub fn new(recording: Arc<Recording>, writes: Writes, live: Option<Live>) -> Arc<Self> {
        let state = Mutex::new(State { written: recording.nothing_written.clone(), ..State::default() });
        Arc::new(Self { recording, writes, live, is_decided: CancellationToken::new(), state })
    }

    pub fn stand_ins(self: &Arc<Self>) -> Vec<(String, StandIn)> {
        let stand_in = |(server, listed): (&String, &wasm_exec::RecordedServer)| {
            let marked = |tool: &Arc<Tool>| match self.recording.is_read_only(server, &tool.name) {
                true => Arc::new(Tool::clone(tool).read_only()),
                false => tool.clone(),
            };
            let tools = listed.tools.iter().map(marked).collect();
            (server.clone(), StandIn { server: server.clone(), tools, rehearsal: self.clone() })
        };
        self.recording.servers.iter().map(stand_in).collect()
    }

    async fn answer(&self, server: &str, tool: &str, arguments: Value) -> Result<Value, Failure> {
        let call = Exchange {
            server: server.into(),
            tool: tool.into(),
            arguments: Arc::new(arguments),
            is_write: !self.recording.is_read_only(server, tool),
            outcome: Ok(Arc::default()),
            is_refused: false,
        };
        match self.find_answer(call).await {
            Ok(call) => {
                let state = &mut *lock(&self.state);
                state.written.add(&call);
                state.calls.push(call.clone());
                call.outcome.map(Arc::unwrap_or_clone)
            }
            Err(stop) => {
                lock(&self.state).stop.get_or_insert(stop.clone());
                self.is_decided.cancel();
                let (Stop::WrongWrite(message) | Stop::Unanswered(message)) = stop;
                Err(Failure::new(FailureKind::Unavailable, message))
            }
        }
    }

    async fn find_answer(&self, call: Exchange) -> Result<Exchange, Stop> {
        let (written, times) = {
            let state = &mut *lock(&self.state);
            // A script that goes on for a moment must not reach a live server.
            if let Some(stop) = state.stop.as_ref().filter(|_| self.live.is_some()) {
                return Err(stop.clone());
            }
            let written = state.written.clone();
            let after = if call.is_write { String::new() } else { written.to(&call.server).to_owned() };
            let times = state.times_asked.entry((call.key(), after)).or_default();
            (written, std::mem::replace(times, *times + 1))
        };
        if let Some(objection) =
            call.is_write.then(|| self.writes.objection(&call, times, &self.recording)).flatten()
        {
            return Err(Stop::WrongWrite(objection));
        }
        let (kept, recorded) =
            (self.recording.kept.to(&call, &written), self.recording.same_as(&call, &written));
        // Asking again changes nothing, so it gets the last answer again.
        let again = if call.is_write { None } else { recorded.last() };
        match &self.live {
            Some(live) if live.takes_writes && !live.unfit.contains_key(&call.server) => {
                self.ask(live, call, &written).await
            }
            _ if let Some(outcome) = kept.get(times).or(kept.last()) => Ok(call.with_live(outcome.clone())),
            _ if let Some(&same) = recorded.get(times).or(again) => Ok(same.clone()),
            _ if call.is_write => self.borrow(call),
            Some(live) if written.to(&call.server).is_empty() => self.ask(live, call, &written).await,
            _ if written.to(&call.server).is_empty() => Err(unanswered(&call, "")),
            _ if lock(&self.state)
                .calls
                .iter()
                .any(|made| made.is_effect() && made.server == call.server) =>
            {
                Err(unanswered(&call, " after the writes before it"))
            }
            _ => Err(unanswered(
                &call,
                " after the writes to other servers; if those cannot show in it, name it in `independentServers`",
            )),
        }
    }

    /// The answer to the most alike of the recorded writes.
    fn borrow(&self, call: Exchange) -> Result<Exchange, Stop> {
        let shared_expectations = |other: &&Exchange| match &self.writes {
            Writes::Expected(expected) => {
                expected.iter().filter(|write| write.matches(&call) && write.matches(other)).count()
            }
            _ => 0,
        };
        let shared_arguments = |other: &&Exchange| {
            call.arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, value)| other.arguments[name] == **value)
                .count()
        };
        let alike =
            self.recording.writes().filter(|other| other.name() == call.name() && other.has_succeeded());
        let best = alike
            .min_by_key(|other| std::cmp::Reverse((shared_expectations(other), shared_arguments(other))));
        let outcome =
            best.ok_or_else(|| unanswered(&call, ", nor to another write by that tool"))?.outcome.clone();
        lock(&self.state).has_borrowed = true;
        Ok(Exchange { outcome, ..call })
    }

    async fn ask(&self, live: &Live, call: Exchange, written: &Written) -> Result<Exchange, Stop> {
        if let Some(reason) = live.unfit.get(&call.server) {
            return Err(unanswered(&call, &format!(", and the live server was not asked: {reason}")));
        }
        let was_refused_before = self.recording.same_as(&call, written).iter().any(|same| same.is_refused);
        if call.is_write && !was_refused_before {
            let sent = &mut lock(&self.state).sent;
            sent.push(call.clone());
            if let Some(excess) = self.writes.excess(sent) {
                return Err(Stop::WrongWrite(excess));
            }
        }
        let outcome = live.executor.call(&call.server, &call.tool, Value::clone(&call.arguments)).await;
        if let Some(failure) = outcome.as_ref().err().filter(|failure| failure.kind != FailureKind::Failed) {
            return Err(unanswered(&call, &format!(", and the live server gave none: {failure}")));
        }
        let status = outcome
            .as_ref()
            .map_or_else(|failure| failure.status.map(u64::from), |result| result["status"].as_u64());
        if let Some(status @ (401 | 408 | 429 | 500..)) = status {
            return Err(unanswered(&call, &format!(", and the live server gave only HTTP {status}")));
        }
        let call = call.with_live(outcome.map(Arc::new));
        if call.is_write && call.is_refused && !was_refused_before {
            let sent = &mut lock(&self.state).sent;
            sent.iter().rposition(|write| write.key() == call.key()).map(|position| sent.remove(position));
        }
        if self.recording.kept.to(&call, written).is_empty() {
            lock(&self.state).new_answers.push(Line::answer(call.clone(), written));
        }
        Ok(call)
    }
}

impl Exchange {
    fn with_live(self, outcome: Outcome) -> Self {
        let answered = Self { outcome, ..self };
        Self { is_refused: !answered.has_succeeded(), ..answered }
    }
}

fn unanswered(call: &Exchange, more: &str) -> Stop {
    Stop::Unanswered(format!("{NO_ANSWER} {}{more}", call.in_brief()))
}

#[async_trait]
impl ToolSource for StandIn {
    async fn tools(&self) -> Result<Tools, Failure> {
        Ok(self.tools.clone())
    }

    fn cached_tools(&self) -> Option<Tools> {
        Some(self.tools.clone())
    }

    fn granted_urls(&self) -> Vec<String> {
        self.rehearsal.recording.servers[&self.server].urls.clone()
    }

    fn instructions(&self) -> Option<Arc<str>> {
        self.rehearsal.recording.servers[&self.server].instructions.as_deref().map(Arc::from)
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        _: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        self.rehearsal.answer(&self.server, tool, arguments.into()).await
    }

    async fn list_resources(&self) -> Result<Value, Failure> {
        self.rehearsal.answer(&self.server, LIST_RESOURCES, json!({})).await
    }

    async fn read_resource(&self, uri: &str, _: &Arc<dyn Caller>) -> Result<Value, Failure> {
        self.rehearsal.answer(&self.server, READ_RESOURCE, json!({"uri": uri})).await
    }
}
