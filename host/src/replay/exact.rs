//! A world that repeats a recorded run event by event, and notices the first departure from it.

use std::collections::VecDeque;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::journal::RecordedRun;
use crate::report::{ErrorKind, RunError};
use crate::store::trace::Event;
use crate::util::diff::{diff, request};
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Question, Reply, Until, Wake, World,
};

pub(crate) struct ExactReplay {
    events: VecDeque<Event>,
    /// Why the recorded run was stopped from outside, if it was.
    stop: Option<RunError>,
}

impl ExactReplay {
    pub fn new(run: &RecordedRun) -> Self {
        Self { events: run.events.iter().cloned().collect(), stop: run.end.stop().map(|(_, reason)| reason) }
    }

    pub fn of(events: Vec<Event>) -> Self {
        Self { events: events.into(), stop: None }
    }

    pub fn is_over(&self) -> bool {
        self.events.is_empty()
    }

    /// The error for a script that did `actual` where the trace has something else.
    fn departure(&self, subject: &str, actual: &str) -> RunError {
        let only_closing_is_left = self.events.iter().all(|event| matches!(event, Event::Abandon { .. }));
        if only_closing_is_left && let Some(stop) = &self.stop {
            return stop.clone();
        }
        let recorded = match self.events.front() {
            Some(Event::Call { call, .. }) => request(&call.name(), &call.arguments),
            Some(Event::Answer { id, .. }) => format!("the answer to call {id}\n"),
            Some(Event::Timer { deadline, .. }) => waiting(Some(*deadline)),
            Some(Event::Clock { from, .. }) => format!("a look at the clock at {from} µs\n"),
            Some(Event::Abandon { id, .. }) => format!("giving up on call {id}\n"),
            Some(Event::Ask { question, arguments, .. }) => request(&question.to_string(), arguments),
            Some(Event::File { op, .. }) => request("file", &json!(op)),
            _ => END.to_owned(),
        };
        let message = format!(
            "{subject} differs from the trace (- recorded, + replayed):\n{}",
            diff(&recorded, actual)
        );
        RunError::new(ErrorKind::Divergence, message)
    }
}

const END: &str = "the end of the run\n";

fn waiting(deadline: Option<Micros>) -> String {
    deadline.map_or("a wait for a call\n".to_owned(), |deadline| format!("a wait until {deadline} µs\n"))
}

#[async_trait]
impl World for ExactReplay {
    fn begin(&mut self, now: Micros) -> Micros {
        match self.events.pop_front_if(|event| matches!(event, Event::Begin { .. })) {
            Some(Event::Begin { at }) => at,
            _ => now,
        }
    }

    fn read_clock(&mut self, now: Micros) -> Micros {
        match self.events.pop_front_if(|event| matches!(event, Event::Clock { from, .. } if *from == now)) {
            Some(Event::Clock { at, .. }) => at,
            _ => now,
        }
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        let is_next =
            |event: &mut Event| matches!(event, Event::Call { id: i, call: c } if (*i, &*c) == (id, &call));
        match self.events.pop_front_if(is_next) {
            Some(_) => Ok(()),
            None => Err(self.departure(&format!("call {id}"), &request(&call.name(), &call.arguments))),
        }
    }

    async fn wait(&mut self, _: Micros, until: Until) -> Result<Wake, RunError> {
        let ends_this_wait = |event: &mut Event| match event {
            Event::Answer { .. } => until.takes_answers(),
            Event::Timer { deadline, .. } => until.deadline() == Some(*deadline),
            _ => false,
        };
        match self.events.pop_front_if(ends_this_wait) {
            Some(Event::Answer { id, at, answer }) => Ok(Wake { at, answer: Some((id, answer.into())) }),
            Some(Event::Timer { at, .. }) => Ok(Wake { at, answer: None }),
            _ => Err(self.departure("the next step", &waiting(until.deadline()))),
        }
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        match self.events.pop_front_if(|event| matches!(event, Event::Abandon { id: i, .. } if *i == id))? {
            Event::Abandon { answer, .. } => Some(answer.into()),
            _ => None,
        }
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        let is_next = |event: &mut Event| matches!(event, Event::Ask { question: q, arguments: a, .. } if (*q, &*a) == (question, &arguments));
        match self.events.pop_front_if(is_next) {
            Some(Event::Ask { reply, .. }) => Ok(reply.into()),
            _ => Err(self.departure("a discovery call", &request(&question.to_string(), &arguments))),
        }
    }

    fn file(&mut self, op: &FileOp, _: Option<&FileHandle>) -> Result<FileResult, RunError> {
        match self
            .events
            .pop_front_if(|event| matches!(event, Event::File { op: recorded, .. } if recorded == op))
        {
            Some(Event::File { reply, .. }) => Ok(reply.into()),
            _ => Err(self.departure("a file operation", &request("file", &json!(op)))),
        }
    }

    fn finish(&mut self) -> Result<(), RunError> {
        match self.events.front() {
            None => Ok(()),
            Some(Event::Call { id, .. }) => Err(self.departure(&format!("call {id}"), END)),
            Some(_) => Err(self.departure("the next step", END)),
        }
    }
}
