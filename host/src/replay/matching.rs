//! A world that answers a changed script, or another engine, from a trace.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::files::RecordedFiles;
use crate::broker::{Access, Progress};
use crate::discovery::{fold_name, split_qualified};
use crate::journal::{Moment, Ready, RecordedRun, Timeline};
use crate::report::{ErrorKind, RunError};
use crate::store::trace::Event;
use crate::tool::FailureKind;
use crate::util::diff::{diff, request};
use crate::util::text::clip;
use crate::util::{json, units};
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Question, Reply, Target, Until, Wake, World,
};

pub(crate) struct MatchingReplay {
    /// In the order in which they were made.
    calls: Vec<EarlierCall>,
    /// Their positions, by what they asked for.
    unused: HashMap<String, VecDeque<usize>>,
    timeline: Timeline,
    /// By the names that the recorded script used, and by the real ones.
    targets: BTreeMap<(String, String), Target>,
    ready: Ready,
    /// Calls that the recorded script gave up on before they were answered.
    unanswered: BTreeMap<CallId, Answer>,
    replies: HashMap<(Question, String), VecDeque<Reply>>,
    files: RecordedFiles,
    stop: Option<RunError>,
    /// With these to answer calls, the trace gives only their times.
    tools: Option<Arc<Access>>,
    now: Micros,
}

struct EarlierCall {
    call: Call,
    answer: Answer,
    ended: Moment,
    /// The script had stopped waiting for it.
    abandoned: bool,
    used: bool,
}

impl MatchingReplay {
    pub fn new(run: &RecordedRun, tools: Option<Arc<Access>>) -> Self {
        let (calls, timeline) = calls_and_times(&run.events);
        let mut replies = HashMap::<_, VecDeque<_>>::new();
        for event in &run.events {
            match event {
                Event::Ask { question: Question::Output, arguments, reply } => {
                    let as_text = Reply::from(reply.clone()).map(|value| value.to_string().into());
                    replies
                        .entry((Question::OutputText, json::canonical(arguments)))
                        .or_default()
                        .push_back(as_text);
                }
                Event::Ask { question, arguments, reply } => {
                    replies
                        .entry((*question, json::canonical(arguments)))
                        .or_default()
                        .push_back(reply.clone().into());
                }
                _ => {}
            }
        }
        let (mut targets, mut unused) = (BTreeMap::new(), HashMap::<_, VecDeque<_>>::new());
        for (position, earlier) in calls.iter().enumerate() {
            let target = &earlier.answer.target;
            unused.entry(key(target, &earlier.call)).or_default().push_back(position);
            targets.insert((target.server.clone(), target.tool.clone()), target.clone());
            targets.insert((earlier.call.server.clone(), earlier.call.tool.clone()), target.clone());
        }
        Self {
            calls,
            unused,
            timeline,
            targets,
            ready: Ready::default(),
            unanswered: BTreeMap::new(),
            replies,
            files: RecordedFiles::new(&run.events, tools.is_some()),
            stop: run.end.stop().map(|(_, reason)| reason),
            tools,
            now: 0,
        }
    }

    /// With no catalog to ask, an alias is resolved among the tools that the trace knows.
    fn resolve(&self, call: &Call) -> Target {
        let known = |server: &str, tool: &str| self.targets.get(&(server.to_owned(), tool.to_owned()));
        let by_alias = || {
            let servers: Vec<&str> = self.targets.values().map(|target| target.server.as_str()).collect();
            let (server, tool) = match call.server.as_str() {
                "" => split_qualified(&call.tool, &servers).ok()?,
                server => (server, call.tool.as_str()),
            };
            let folded = (fold_name(server), fold_name(tool));
            let is_alias = |target: &&Target| (fold_name(&target.server), fold_name(&target.tool)) == folded;
            known(server, tool).or_else(|| self.targets.values().find(is_alias))
        };
        known(&call.server, &call.tool).or_else(by_alias).cloned().unwrap_or_else(|| Target::unresolved(call))
    }

    fn no_answer(&self, id: CallId, target: &Target, call: &Call) -> RunError {
        let unused = || self.calls.iter().filter(|earlier| !earlier.used);
        let nearest = unused()
            .find(|earlier| earlier.answer.target.name() == target.name())
            .or_else(|| unused().next());
        let recorded = nearest.map(|earlier| request(&earlier.answer.target.name(), &earlier.call.arguments));
        divergence(format!(
            "call {id} has no answer in the trace (- the nearest unused one, + the script's):\n{}",
            diff(&recorded.unwrap_or_default(), &request(&target.name(), &call.arguments))
        ))
    }
}

#[async_trait]
impl World for MatchingReplay {
    fn begin(&mut self, now: Micros) -> Micros {
        self.timeline.begin.unwrap_or(now)
    }

    fn read_clock(&mut self, now: Micros) -> Micros {
        self.timeline.read_clock(now)
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        let target = self.resolve(&call);
        let Some(position) = self.unused.get_mut(&key(&target, &call)).and_then(VecDeque::pop_front) else {
            return match (&self.stop, &self.tools) {
                (Some(stop), _) if self.calls.iter().all(|earlier| earlier.used) => Err(stop.clone()),
                (_, None) => Err(self.no_answer(id, &target, &call)),
                (_, Some(tools)) => {
                    let answer = answer_by(tools, id, call).await;
                    self.ready.insert(id, Moment { order: 0, at: self.now }, answer);
                    Ok(())
                }
            };
        };
        let earlier = &mut self.calls[position];
        earlier.used = true;
        let mut answer = earlier.answer.clone();
        if let Some(tools) = self.tools.as_ref().filter(|_| has_reached_its_server(&answer)) {
            answer.outcome = answer_by(tools, id, call).await.outcome;
        }
        if earlier.abandoned && answer.was_cancelled() {
            self.unanswered.insert(id, answer);
        } else {
            self.ready.insert(id, earlier.ended, answer);
        }
        Ok(())
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        self.now = now;
        let timer = until.deadline().map(|at| Wake { at, answer: None });
        self.timeline.wake(&mut self.ready, until, usize::MAX).or(timer).ok_or_else(|| {
            let calls: Vec<_> = self
                .unanswered
                .iter()
                .map(|(id, answer)| format!("{id} (`{}`)", answer.target.name()))
                .collect();
            let message = format!(
                "call {} has no answer in the trace: the recorded run did not wait for it",
                calls.join(", ")
            );
            self.stop.clone().unwrap_or(divergence(message))
        })
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        self.ready.remove(id).or_else(|| self.unanswered.remove(&id))
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        match next_or_last(self.replies.get_mut(&(question, json::canonical(&arguments)))) {
            Some(reply) => Ok(reply),
            // With no schemas to check against, each call is judged when it is made.
            None if question == Question::Check => Ok(Ok(Value::Null)),
            None if let Some(tools) = self.tools.as_ref().filter(|_| is_discovery(question)) => {
                let (url, reply) =
                    (arguments["url"].as_str().map(str::to_owned), tools.answer(question, arguments).await);
                match (url, reply) {
                    (Some(url), Err(_)) => Err(divergence(format!(
                        "the trace does not say whether {} may be fetched so",
                        clip(&url, 200)
                    ))),
                    (_, reply) => Ok(reply),
                }
            }
            None => Err(not_recorded(&question.to_string(), &arguments)),
        }
    }

    fn file(&mut self, op: &FileOp, _: Option<&FileHandle>) -> Result<FileResult, RunError> {
        self.files.answer(op).ok_or_else(|| not_recorded("file", &json!(op)))
    }

    fn finish(&mut self) -> Result<(), RunError> {
        if let Some(path) = self.files.first_change_left_out() {
            return Err(divergence(format!("the script did not change `{path}` as the recorded one did")));
        }
        let mut unused = (1..).zip(&self.calls).filter(|(_, earlier)| !earlier.used && self.tools.is_none());
        let Some((number, first)) = unused.next() else { return Ok(()) };
        Err(divergence(format!(
            "the script never used {} in the trace; the first is that of call {number}:\n{}",
            units::count(1 + unused.count(), "answer"),
            diff(&request(&first.answer.target.name(), &first.call.arguments), "")
        )))
    }
}

async fn answer_by(tools: &Arc<Access>, id: CallId, call: Call) -> Answer {
    let progress = Arc::new(Progress::new(&call, Some(id), None));
    tools.clone().call(call, progress).await
}

fn has_reached_its_server(answer: &Answer) -> bool {
    let is_ours = |kind| matches!(kind, FailureKind::UnknownTool | FailureKind::Denied);
    !answer.outcome.as_ref().is_err_and(|failure| is_ours(failure.kind))
}

fn is_discovery(question: Question) -> bool {
    matches!(question, Question::Search | Question::Describe | Question::ListTools | Question::ListServers)
}

fn calls_and_times(events: &[Event]) -> (Vec<EarlierCall>, Timeline) {
    let (mut timeline, mut started, mut ended, mut now) =
        (Timeline::default(), HashMap::new(), BTreeMap::new(), 0);
    for (order, event) in events.iter().enumerate() {
        now = event.time().unwrap_or(now);
        let moment = Moment { order, at: now };
        match event {
            Event::Begin { at } => timeline.begin = Some(*at),
            Event::Clock { from, at } => timeline.add_clock_step(*from, *at),
            Event::Timer { deadline, .. } => timeline.add_timer(*deadline, moment),
            Event::Call { id, call } => drop(started.insert(*id, call.clone())),
            Event::Answer { id, answer, .. } | Event::Abandon { id, answer } => {
                if let Some(call) = started.remove(id) {
                    let (answer, abandoned) = (answer.clone().into(), matches!(event, Event::Abandon { .. }));
                    ended.insert(*id, EarlierCall { call, answer, ended: moment, abandoned, used: false });
                }
            }
            _ => {}
        }
    }
    (ended.into_values().collect(), timeline)
}

fn key(target: &Target, call: &Call) -> String {
    format!("{:?}{:?}{}", target.server, target.tool, json::fingerprint(&call.arguments))
}

/// Asking again has no effect on anything, so it gets the last answer again.
fn next_or_last<T: Clone>(replies: Option<&mut VecDeque<T>>) -> Option<T> {
    replies.and_then(|replies| if replies.len() > 1 { replies.pop_front() } else { replies.front().cloned() })
}

fn not_recorded(name: &str, arguments: &Value) -> RunError {
    divergence(format!("the trace has no answer to {name}({})", clip(&arguments.to_string(), 500)))
}

fn divergence(message: String) -> RunError {
    RunError::new(ErrorKind::Divergence, message)
}
