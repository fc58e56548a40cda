//! A world that answers from a failed run what it can, and makes only the new calls.
//!
//! Invariant: no write that succeeded, or may have, is sent a second time.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;

use super::diff::{diff, request};
use super::past::{Moment, Past, PastCall, Ready, key};
use crate::RunError;
use crate::broker::Access;
use crate::failure::{Failure, FailureKind};
use crate::files::{FileOp, FileResult};
use crate::sync::lock;
use crate::world::{Answer, Call, CallId, LiveWorld, Micros, Question, Reply, Target, Until, Wake, World};

/// Shared with the executor, which carries what was not used over to the next resume.
pub(crate) type SharedPast = Arc<Mutex<Past>>;

type Index = HashMap<String, VecDeque<usize>>;

pub(crate) struct Resume {
    live: LiveWorld,
    access: Arc<Access>,
    past: SharedPast,
    succeeded: Index,
    /// Writes that were sent and never answered.
    unknown: Index,
    /// Known to have failed, so making them again is no sign that the arguments have drifted.
    failed: Index,
    ready: Ready,
    live_calls: HashSet<CallId>,
}

impl Resume {
    pub fn new(live: LiveWorld, access: Arc<Access>, shared: SharedPast) -> Self {
        let past = lock(&shared);
        let succeeded = past.index(|past| answer(past).succeeded());
        let unknown = past.index(|past| answer(past).outcome_unknown() && !past.answer.target.read_only);
        // A refusal by an earlier resume is a denial, and must not count as having been tried.
        let failed = past.index(|past| match answer(past).outcome {
            Ok(_) => !answer(past).succeeded(),
            Err(failure) => !failure.outcome_unknown && failure.kind != FailureKind::Denied,
        });
        drop(past);
        Self {
            live,
            access,
            past: shared,
            succeeded,
            unknown,
            failed,
            ready: Ready::default(),
            live_calls: HashSet::new(),
        }
    }

    /// `None` means that the call is new and should be made.
    fn recall(&mut self, target: &Target, call: &Call) -> Option<Result<(Moment, Answer), String>> {
        let (key, past) = (key(target, call), &mut *lock(&self.past));
        let take = |index: &mut Index| index.get_mut(&key).and_then(VecDeque::pop_front);
        if let Some(position) = take(&mut self.succeeded) {
            let past = &mut past.calls[position];
            past.used = true;
            return Some(Ok((past.ended, Answer { reused: true, ..answer(past) })));
        }
        let name = target.name();
        if self.unknown.contains_key(&key) {
            return Some(Err(format!(
                "the earlier run sent this call to `{name}` and got no answer, so its outcome is unknown and it was not sent again\n\
                 hint: check whether it took effect, leave it out of the resumed script, and if need be make it in a run without `resume`"
            )));
        }
        if let Some(position) = take(&mut self.failed) {
            past.calls[position].used = true;
            return None;
        }
        let is_unused_write = |past: &&PastCall| {
            let recorded = &past.answer.target;
            !past.used
                && (&recorded.server, &recorded.tool) == (&target.server, &target.tool)
                && answer(past).succeeded()
        };
        let expected = past.calls.iter().filter(|_| !target.read_only).find(is_unused_write)?;
        Some(Err(format!(
            "this call to `{name}` was not sent: the earlier run made one with other arguments, and sending it could repeat that write (- earlier, + now):\n{}\n\
             hint: make the earlier calls with the same arguments, so that they are answered from the journal; new calls can follow them",
            diff(&request(&name, &expected.call.arguments), &request(&name, &call.arguments))
        )))
    }
}

fn answer(past: &PastCall) -> Answer {
    past.answer.clone().into()
}

#[async_trait]
impl World for Resume {
    fn begin(&mut self, now: Micros) -> Micros {
        let begin = lock(&self.past).begin.filter(|&begin| begin >= now);
        begin.unwrap_or_else(|| self.live.begin(now))
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        // Whatever today's policy refuses goes the usual way, and is refused there.
        let target = self.access.permitted_target(&call).await;
        match target.and_then(|target| Some((self.recall(&target, &call)?, target))) {
            Some((Ok((moment, answer)), target)) => {
                self.access.audit_unsent(&target, &call, "reused");
                self.ready.insert(id, moment, answer);
            }
            Some((Err(refusal), target)) => {
                self.access.audit_unsent(&target, &call, "denied");
                let answer = Answer::failed(target, Failure::new(FailureKind::Denied, refusal));
                self.ready.insert(id, Moment { order: 0, at: 0 }, answer);
            }
            None => {
                self.live_calls.insert(id);
                self.live.start(id, call).await?;
            }
        }
        Ok(())
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        let recalled = if self.live_calls.is_empty() {
            lock(&self.past).wake(&mut self.ready, until)
        } else {
            // A jump to the past's time would use up the timeouts of calls that are really under way.
            until
                .takes_answers()
                .then(|| self.ready.take_next())
                .flatten()
                .map(|wake| Wake { at: now, ..wake })
        };
        let wake = match recalled {
            Some(wake) => wake,
            None => self.live.wait(now, until).await?,
        };
        if let Some((id, _)) = &wake.answer {
            self.live_calls.remove(id);
        }
        Ok(Wake { at: wake.at.max(now), ..wake })
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        self.live_calls.remove(&id);
        self.ready.remove(id).or_else(|| self.live.abandon(id))
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        self.live.ask(question, arguments).await
    }

    fn file(&mut self, op: &FileOp) -> Result<FileResult, RunError> {
        self.live.file(op)
    }
}
