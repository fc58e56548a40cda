//! A world that writes down everything another one says.

use async_trait::async_trait;
use serde_json::Value;

use super::Journal;
use crate::report::RunError;
use crate::store::trace::Event;
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Question, Reply, Until, Wake, World,
};

pub(crate) struct Recording {
    pub world: Box<dyn World>,
    pub journal: Journal,
}

#[async_trait]
impl World for Recording {
    fn begin(&mut self, now: Micros) -> Micros {
        let at = self.world.begin(now);
        self.journal.write(|| Event::Begin { at });
        at
    }

    fn read_clock(&mut self, now: Micros) -> Micros {
        let at = self.world.read_clock(now);
        if at != now {
            self.journal.write(|| Event::Clock { from: now, at });
        }
        at
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        // Written before it is sent, so that a trace cut short by a crash names every call that left.
        self.journal.write(|| Event::Call { id, call: call.clone() });
        self.journal.check()?;
        self.world.start(id, call).await
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        self.journal.check()?;
        let wake = self.world.wait(now, until).await?;
        self.journal.write(|| Event::of_wake(&wake, now, until));
        Ok(wake)
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        let answer = self.world.abandon(id)?;
        self.journal.write(|| Event::Abandon { id, answer: answer.clone().into() });
        Some(answer)
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        self.journal.check()?;
        let reply = self.world.ask(question, arguments.clone()).await?;
        self.journal.write(|| Event::Ask { question, arguments, reply: reply.clone().into() });
        Ok(reply)
    }

    fn file(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileResult, RunError> {
        self.journal.check()?;
        let reply = self.world.file(op, handle)?;
        self.journal.write(|| Event::File { op: op.clone(), reply: reply.clone().into() });
        Ok(reply)
    }

    fn held_bytes(&self) -> usize {
        self.world.held_bytes() + self.journal.held_bytes()
    }

    fn finish(&mut self) -> Result<(), RunError> {
        self.world.finish().and(self.journal.check())
    }
}
