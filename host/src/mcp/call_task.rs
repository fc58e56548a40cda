//! One tool call under way, as its own task, so that it can outlive the request that started it.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use wasm_exec::{Caller, Reply, Toolbox};

use super::Server;
use super::abandoned::Note;
use super::arrival::Arrival;

/// Progress past this many unsent messages is dropped.
const PROGRESS_BACKLOG: usize = 16;

/// Dropping it cancels the call.
pub(super) struct CallTask {
    pub tool: String,
    pub reply: JoinHandle<Reply>,
    pub questions: mpsc::Receiver<Elicitation>,
    pub progress: mpsc::Receiver<String>,
    cancel: DropGuard,
}

/// Something that the call needs a person to answer. Dropping it says that there is nobody to ask.
pub(crate) struct Elicitation {
    /// Those of `elicitation/create`.
    pub params: Value,
    pub answer: oneshot::Sender<Value>,
}

impl CallTask {
    pub fn start(
        server: &Arc<Server>,
        toolbox: Toolbox,
        tool: String,
        arguments: Map<String, Value>,
        arrival: Option<Arrival>,
    ) -> Self {
        let (question_sender, questions) = mpsc::channel(1);
        let (progress_sender, progress) = mpsc::channel(PROGRESS_BACKLOG);
        let caller = Arc::new(Relay { questions: question_sender, progress: progress_sender });
        let cancel = server.closing.child_token();
        let reply = server.calls.spawn({
            let toolbox = toolbox.caller(caller).cancel_on(cancel.clone());
            let tool = tool.clone();
            async move { Arrival::in_order(arrival, toolbox.call(&tool, arguments)).await }
        });
        Self { tool, reply, questions, progress, cancel: cancel.drop_guard() }
    }

    /// Stops the call, and says what it had done if that can matter to a retry.
    pub async fn abandon(self) -> Option<Note> {
        drop(self.cancel);
        let reply = self.reply.await.ok()?;
        Some(Note { text: reply.aftermath()?, run: reply.report?.first_id })
    }
}

/// Hands what a run says to whichever request is waiting for it.
struct Relay {
    questions: mpsc::Sender<Elicitation>,
    progress: mpsc::Sender<String>,
}

#[async_trait]
impl Caller for Relay {
    async fn elicit(&self, params: Value) -> Option<Value> {
        let (answer, answered) = oneshot::channel();
        self.questions.send(Elicitation { params, answer }).await.ok()?;
        answered.await.ok()
    }

    fn progress(&self, message: &str) {
        self.progress.try_send(message.to_owned()).ok();
    }
}
