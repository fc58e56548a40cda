//! What the host keeps for one instance, and its side of the `mcp`, `output` and `packages` imports.

use std::sync::Arc;

use chacha20::ChaCha20;
use chacha20::cipher::KeyIvInit;
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::cli::WasiCliCtx;

use super::bindings::{mcp, output, packages};
use super::budget::Share;
use super::calls::{self, Ledger};
use super::checkpoints::Checkpoints;
use super::clock::Clock;
use super::memory::Memory;
use super::output::{Channel, Output};
use super::runtime::Library;
use super::survey;
use super::wasi::FileTable;
use crate::report::RunError;
use crate::script::Limits;
use crate::tool::result::Payload;
use crate::util::json;
use crate::world::{CallId, Origin, Question, RandomKey, Until, World};

/// Open files, streams and listings. Each costs the host memory.
const MAX_HANDLES: usize = 4096;
const MAX_UNCOUNTED_JSON_BYTES: usize = 16 * 1024;

pub(super) struct State {
    pub run: Run,
    pub clock: Clock,

    pub random: ChaCha20,
    pub timezone: Option<String>,
    pub files: FileTable,
    pub listed_bytes: usize,

    pub table: ResourceTable,
    pub cli: WasiCliCtx,
    last_call: CallId,
    pub memory: Memory,
}

/// The part of the state that each script in a session starts afresh.
pub(super) struct Run {
    pub world: Box<dyn World>,
    pub limits: Limits,
    pub ledger: Ledger,
    pub output: Output,
    pub checkpoints: Checkpoints,
}

impl State {
    pub fn new(origin: &Origin, library: Arc<Library>, run: Run, share: Share) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            clock: Clock::new(origin.now),
            random: random_stream(origin.seed, origin.key),
            timezone: origin.timezone.clone(),
            files: FileTable::new(origin.mounts.clone(), library, run.limits.max_tmp_bytes),
            listed_bytes: 0,
            memory: Memory::new(run.limits.memory_bytes, share),
            table,
            cli: WasiCliCtx::default(),
            last_call: 0,
            run,
        }
    }

    /// Waits until all runs' memory has room for what the host holds for this one.
    pub async fn make_room(&mut self) -> Result<(), RunError> {
        self.make_room_for(0).await
    }

    /// Parsing can take fifty times the text, so the room has to be there first.
    async fn make_room_to_parse(&mut self, json: &str) -> Result<(), RunError> {
        let weight = if json.len() > MAX_UNCOUNTED_JSON_BYTES { json::weight(json) } else { 0 };
        // What is heavier is refused before it is parsed.
        self.make_room_for(if weight > calls::max_held_bytes(&self.run.limits) { 0 } else { weight }).await
    }

    async fn make_room_for(&mut self, more_bytes: usize) -> Result<(), RunError> {
        let Run { world, ledger, output, .. } = &self.run;
        let held_bytes =
            self.files.tmp_bytes() + ledger.held_bytes() + output.held_bytes() + world.held_bytes();
        self.memory.hold_in_host(held_bytes + more_bytes).await
    }

    pub fn abandon(&mut self, id: CallId) {
        let answer = self.run.world.abandon(id);
        self.run.ledger.close(id, answer.as_ref(), self.clock.now());
    }

    async fn wait_until(&mut self, until: Until) -> Result<Option<mcp::Completion>, RunError> {
        let wake = self.run.checkpoints.rest(self.run.world.wait(self.clock.now(), until)).await?;
        self.clock.advance_to(wake.at);
        wake.answer.map(|(id, answer)| self.run.ledger.complete(id, &answer, self.clock.now())).transpose()
    }
}

/// Part of the trace format.
pub(super) fn random_stream(seed: u64, key: Option<RandomKey>) -> ChaCha20 {
    let mut from_seed = [0; 32];
    from_seed[..8].copy_from_slice(&seed.to_le_bytes());
    let key = key.map_or(from_seed, |RandomKey(key)| key);
    ChaCha20::new(&key.into(), &[0; 12].into())
}

impl mcp::Host for State {
    async fn check(&mut self, calls: Vec<mcp::PlannedCall>) -> Result<Result<(), mcp::Refusal>> {
        self.run.checkpoints.pass().await?;
        let verdict = self.run.world.ask(Question::Check, survey::to_question(calls)).await?;
        Ok(verdict.ok().and_then(|verdict| survey::to_refusal(&verdict)).map_or(Ok(()), Err))
    }

    async fn start(&mut self, request: mcp::Request) -> Result<CallId> {
        self.run.checkpoints.pass().await?;
        self.make_room_to_parse(if let mcp::Request::CallTool(call) = &request {
            &call.arguments
        } else {
            ""
        })
        .await?;
        self.last_call = self.last_call.wrapping_add(1);
        if let Some(call) =
            self.run.ledger.open(self.last_call, request, self.clock.now(), &self.run.limits)?
        {
            self.run.world.start(self.last_call, call).await?;
        }
        Ok(self.last_call)
    }

    async fn wait(&mut self, deadline_ns: Option<u64>) -> Result<Option<mcp::Completion>> {
        self.run.checkpoints.pass().await?;
        if let Some(refused) = self.run.ledger.take_refused() {
            return Ok(Some(refused));
        }
        let deadline = deadline_ns.map(|deadline| deadline.div_ceil(1000));
        let is_due = deadline.is_none_or(|deadline| deadline <= self.clock.now());
        if is_due && self.run.ledger.first_outstanding().is_none() {
            return Ok(None);
        }
        Ok(self.wait_until(Until::Answer { deadline }).await?)
    }

    async fn sleep(&mut self, deadline_ns: u64) -> Result<()> {
        self.run.checkpoints.pass().await?;
        self.wait_until(Until::Time { deadline: deadline_ns.div_ceil(1000) }).await?;
        Ok(())
    }

    async fn cancel(&mut self, id: CallId) -> Result<()> {
        self.run.checkpoints.pass().await?;
        if self.run.ledger.withdraw(id) {
            self.abandon(id);
        }
        Ok(())
    }

    async fn ask(
        &mut self,
        question: mcp::Question,
        arguments: String,
    ) -> Result<Result<mcp::Payload, mcp::Failure>> {
        self.run.checkpoints.pass().await?;
        let question = match question {
            mcp::Question::Search => Question::Search,
            mcp::Question::Describe => Question::Describe,
            mcp::Question::ListServers => Question::ListServers,
            mcp::Question::ListTools => Question::ListTools,
            mcp::Question::Output => Question::OutputText,
            mcp::Question::LoadSkill => Question::LoadSkill,
            mcp::Question::SaveSkill => Question::SaveSkill,
        };
        self.make_room_to_parse(&arguments).await?;
        let arguments = match self.run.ledger.parse(&arguments, &self.run.limits) {
            Ok((arguments, _)) => arguments,
            Err(failure) => return Ok(Err(calls::to_wit(failure, "", ""))),
        };
        let [server, tool] =
            ["server", "tool"].map(|key| arguments[key].as_str().unwrap_or_default().to_owned());
        Ok(match self.run.world.ask(question, arguments).await? {
            Ok(Value::String(json)) if question == Question::OutputText => Ok(mcp::Payload::Json(json)),
            Ok(value) => Ok(Payload::from(&value).into()),
            Err(failure) => Err(calls::to_wit(failure, &server, &tool)),
        })
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.clock.now().saturating_mul(1000))
    }
}

impl output::Host for State {
    async fn write(&mut self, channel: output::Channel, text: String) -> Result<()> {
        self.run.checkpoints.pass().await?;
        let channel = match channel {
            output::Channel::Stdout => Channel::Stdout,
            output::Channel::Stderr => Channel::Stderr,
        };
        self.run.output.write(channel, &text)?;
        self.run.output.flush().await;
        Ok(self.make_room().await?)
    }

    async fn emit(&mut self, block: String) -> Result<Result<(), String>> {
        self.run.checkpoints.pass().await?;
        Ok(self.run.output.emit(&block))
    }
}

impl packages::Host for State {
    fn compiled(&mut self, path: String) -> Result<Option<Vec<u8>>> {
        self.run.checkpoints.pass_without_yielding()?;
        Ok(self.files.library.compiled(&path)?)
    }

    fn advice(&mut self, name: String) -> Result<String> {
        self.run.checkpoints.pass_without_yielding()?;
        Ok(self.files.library.advice(&name))
    }
}
