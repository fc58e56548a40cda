//! Messages to and from the application, each a line of a kind, a number and JSON.
//!
//! The first two stand outside the JSON, so that a body which cannot be read fails only its own request or call.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};

use crate::mcp::stdio::{self, Line, Lines};
use crate::util::sync::lock;
use crate::util::{json, units};

/// Lines waiting for an application that is slow to read. Past this, scripts wait.
const BACKLOG: usize = 64;
/// Until the config has been read.
const FIRST_LIMIT: usize = 64 * units::MIB;

pub(super) struct Link {
    outbox: mpsc::Sender<Vec<u8>>,
    questions: Mutex<HashMap<u64, oneshot::Sender<Message>>>,
    last_question: AtomicU64,
}

pub(super) struct Inbox(Lines<stdio::Input>);

pub(super) struct Message {
    pub kind: String,
    pub id: u64,
    /// Or the limit that it passed.
    body: Result<Vec<u8>, usize>,
}

/// Dropping it before the answer has come tells the application to stop working on it.
struct Asked<'a> {
    link: &'a Arc<Link>,
    id: u64,
}

impl Link {
    pub fn open() -> (Arc<Self>, Inbox) {
        let ((input, output), (outbox, queued)) = (stdio::standard_streams(), mpsc::channel(BACKLOG));
        tokio::spawn(stdio::write_all(queued, output));
        let link = Self { outbox, questions: Mutex::default(), last_question: AtomicU64::new(0) };
        (Arc::new(link), Inbox(Lines::new(input, FIRST_LIMIT)))
    }

    pub async fn send(&self, kind: &str, id: u64, body: &(impl Serialize + ?Sized)) {
        self.outbox.send(line(kind, id, body)).await.ok();
    }

    /// `None` once the application has gone.
    pub async fn ask(self: &Arc<Self>, kind: &str, body: &impl Serialize) -> Option<Message> {
        let (id, (answer, answered)) =
            (self.last_question.fetch_add(1, Ordering::Relaxed) + 1, oneshot::channel());
        lock(&self.questions).insert(id, answer);
        let _asked = Asked { link: self, id };
        let line = line(kind, id, body);
        // A place in the queue is kept for whoever waited first, and a run may not poll for minutes.
        if let Err(full) = self.outbox.try_send(line) {
            let outbox = self.outbox.clone();
            tokio::spawn(async move { outbox.send(full.into_inner()).await }).await.ok()?.ok()?;
        }
        answered.await.ok()
    }

    /// An answer that nobody waits for any more is dropped.
    pub fn deliver(&self, answer: Message) {
        let waiting = lock(&self.questions).remove(&answer.id);
        waiting.map(|waiting| waiting.send(answer));
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if lock(&self.link.questions).remove(&self.id).is_some() {
            let (link, id) = (self.link.clone(), self.id);
            tokio::spawn(async move { link.send("abandon", id, &()).await });
        }
    }
}

impl Inbox {
    pub fn set_limit(&mut self, bytes: usize) {
        self.0.limit = bytes;
    }

    /// `None` at the end of the input, and at a line that no SDK would write.
    pub async fn next(&mut self) -> Option<Message> {
        let (line, limit) = match self.0.next().await? {
            Line::Whole(line) => (line, None),
            Line::TooLong { limit, head, .. } => (head, Some(limit)),
        };
        let mut parts = line.splitn(3, |byte| *byte == b' ');
        let mut word = || str::from_utf8(parts.next()?).ok();
        let (kind, id) = (word()?.to_owned(), word()?.parse().ok()?);
        Some(Message { kind, id, body: limit.map_or(Ok(parts.next()?.to_vec()), Err) })
    }
}

impl Message {
    pub fn is_too_long(&self) -> bool {
        self.body.is_err()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let body = self.body.as_ref().map_err(|limit| {
            anyhow::anyhow!(
                "it is over the limit of {} (`wasmExec.limits.maxMessage`)",
                units::show_size(*limit)
            )
        })?;
        json::refuse_reserved_key(body)?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(|error| {
            // A place in this line would mean nothing to the application's author.
            let (path, problem) = (error.path().to_string(), error.inner().to_string());
            let problem = problem.rsplit_once(" at line ").map_or(problem.as_str(), |(problem, _)| problem);
            let problem = anyhow::anyhow!("{problem}");
            if path == "." {
                problem
            } else {
                problem.context(format!("`{}`", crate::util::text::clip(&path, 100)))
            }
        })
    }
}

fn line(kind: &str, id: u64, body: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut line = format!("{kind} {id} ").into_bytes();
    if let Err(error) = serde_json::to_writer(&mut line, body).context("the answer is not JSON") {
        return self::line("error", id, &format!("{error:#}"));
    }
    // A value that is passed on unparsed may have line breaks between its tokens.
    line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    line.push(b'\n');
    line
}
