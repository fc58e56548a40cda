//! The world as it is: real upstreams, real files and, unless told otherwise, real time.

mod real_time;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt, MaybeDone, maybe_done};
use serde_json::Value;

pub(crate) use self::real_time::RealTime;

use crate::broker::{Access, BeforeWrite, Progress};
use crate::files::Grants;
use crate::report::RunError;
use crate::util::disk;
use crate::world::{
    Answer, Call, CallId, FileError, FileHandle, FileOp, FileReply, FileResult, Micros, Question, Reply,
    Until, Wake, World, inside,
};

pub(crate) struct LiveWorld {
    access: Arc<Access>,
    grants: Arc<Grants>,
    /// `None` in a deterministic run, where no real time passes.
    clock: Option<RealTime>,
    max_in_flight: usize,
    /// In the order they were made. The first `max_in_flight` are under way and the rest queue.
    /// An answer keeps its place until the guest takes it, which bounds the answers held.
    calls: VecDeque<Pending>,
}

struct Pending {
    id: CallId,
    progress: Arc<Progress>,
    answer: MaybeDone<BoxFuture<'static, Answer>>,
}

impl LiveWorld {
    pub fn new(
        access: Arc<Access>,
        grants: Arc<Grants>,
        clock: Option<RealTime>,
        max_in_flight: usize,
    ) -> Self {
        Self { access, grants, clock, max_in_flight, calls: VecDeque::new() }
    }

    pub async fn send(&mut self, id: CallId, call: Call, before_write: Option<BeforeWrite>) {
        let progress = Arc::new(Progress::new(&call, Some(id), before_write));
        let mut answer = maybe_done(self.access.clone().call(call, progress.clone()).boxed());
        if self.calls.len() < self.max_in_flight {
            // One poll puts it on its way, in the script's order, while the script carries on.
            poll_fn(|cx| Poll::Ready(answer.poll_unpin(cx).is_ready())).await;
        }
        self.calls.push_back(Pending { id, progress, answer });
    }

    /// Whether all that is under way is waiting for a person who `is_being_asked`, or has an answer that is not wanted yet.
    pub fn is_idle(&self, is_being_asked: bool, takes_answers: bool) -> bool {
        self.calls.iter().take(self.max_in_flight).all(|call| match call.answer {
            MaybeDone::Future(_) => is_being_asked && call.progress.awaits_approval(),
            _ => !takes_answers,
        })
    }

    /// Moves every call that is under way forward, and finds the first that the guest may take.
    fn poll_calls(&mut self, cx: &mut Context<'_>) -> Option<usize> {
        let mut first_done = None;
        for (index, call) in self.calls.iter_mut().take(self.max_in_flight).enumerate() {
            if call.answer.poll_unpin(cx).is_ready() {
                first_done.get_or_insert(index);
            }
        }
        first_done.filter(|&index| index == 0 || self.clock.is_some())
    }

    fn take(&mut self, index: usize) -> Option<(CallId, Answer)> {
        let mut call = self.calls.remove(index)?;
        let answer = std::pin::Pin::new(&mut call.answer).take_output();
        Some((call.id, answer.unwrap_or_else(|| call.progress.abandoned())))
    }
}

#[async_trait]
impl World for LiveWorld {
    fn begin(&mut self, now: Micros) -> Micros {
        self.clock.as_mut().map_or(now, |clock| clock.catch_up(now))
    }

    fn read_clock(&mut self, now: Micros) -> Micros {
        self.clock.as_mut().map_or(now, |clock| clock.read(now))
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        self.send(id, call, None).await;
        Ok(())
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        let delay = match &mut self.clock {
            Some(clock) => {
                clock.catch_up(now);
                until.deadline().map(|deadline| Duration::from_micros(deadline.saturating_sub(now)))
            }
            None if until.takes_answers() && !self.calls.is_empty() => None,
            None => Some(Duration::ZERO),
        };
        let mut timer = std::pin::pin!(async {
            match delay {
                // Even a sleep of no length would wait for the timer's next millisecond.
                Some(Duration::ZERO) => {}
                Some(delay) => tokio::time::sleep(delay).await,
                None => std::future::pending().await,
            }
        });
        let answer = poll_fn(|cx| match self.poll_calls(cx) {
            Some(index) if until.takes_answers() => Poll::Ready(self.take(index)),
            _ => timer.as_mut().poll(cx).map(|()| None),
        })
        .await;
        let earliest = match (&answer, until.deadline()) {
            (None, Some(deadline)) => deadline.max(now),
            _ => now,
        };
        Ok(Wake { at: self.begin(earliest), answer })
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        let index = self.calls.binary_search_by_key(&id, |call| call.id).ok()?;
        let call = &mut self.calls[index];
        // Its answer may have come in while the guest was busy.
        if call.progress.was_sent() {
            tokio::task::unconstrained(&mut call.answer).now_or_never();
        }
        self.take(index).map(|(_, answer)| answer)
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        let access = self.access.clone();
        let mut reply = std::pin::pin!(access.answer(question, arguments));
        Ok(poll_fn(|cx| {
            self.poll_calls(cx);
            reply.as_mut().poll(cx)
        })
        .await)
    }

    fn file(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileResult, RunError> {
        let mut changed = self.access.changed_servers.get().into_iter().flatten();
        if let Some(path) = changed.find(|path| inside(path, op.path()).is_some()) {
            return Err(RunError::host(format!(
                "`{path}` has been granted as another folder since this run began"
            )));
        }
        if op.changes_files() && self.access.is_read_only() {
            return Ok(Err(FileError::ReadOnly));
        }
        let mut reply = disk::blocking(|| self.grants.apply(op, handle));
        match (&self.clock, &mut reply) {
            (None, Ok(FileReply::File { times, identity, .. })) => (*times, *identity) = (None, None),
            (None, Ok(FileReply::Dir { times })) => *times = None,
            _ => {}
        }
        Ok(reply)
    }
}
