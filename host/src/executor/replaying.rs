//! Running a trace again, or another script in its place.

use std::sync::Arc;
use std::time::Instant;

use super::{Executor, Request, origin};
use crate::broker::{Access, Broker, Requester, Server};
use crate::config::Settings;
use crate::journal::Trace;
use crate::replay::{self, ChangedScript};
use crate::report::{Report, RunError};
use crate::source::ToolSource;
use crate::util::units;

impl Executor {
    /// Runs a trace again, calling no tool. The error is of the kind `divergence` exactly when the
    /// script did not do what it did before.
    pub async fn replay(&self, trace: &Trace) -> Report {
        let (process, turn) = (&self.0.process, self.0.turns.claim());
        turn.take().await;
        replay::replay(
            &process.sandbox,
            trace,
            None,
            self.0.runtimes.of(trace.language()),
            process.closing.clone(),
        )
        .await
    }

    /// Runs a request against a trace's answers. It must make the recorded calls, in any order. If it
    /// is the very script that was recorded, this is [`replay`](Self::replay).
    pub async fn replay_with(&self, trace: Trace, request: Request) -> Report {
        if request.repeats(&trace) {
            return self.replay(&trace).await;
        }
        self.replay_changed(trace, request, None).await
    }

    /// Runs a request with a trace's clock, randomness, files and skills, while `servers` answer its calls.
    /// A `divergence` means that it needed one of those that the trace does not have.
    pub async fn run_in_place_of(
        &self,
        trace: Trace,
        request: Request,
        servers: Vec<(String, impl ToolSource)>,
    ) -> Report {
        let servers: Vec<_> =
            servers.into_iter().map(|(name, source)| Server::new(name, Arc::new(source), None)).collect();
        let broker = match Broker::new(&[], &servers, &Settings::default(), &self.0.process.hosting, None) {
            Ok(broker) => Arc::new(broker),
            Err(error) => return Report { error: Some(RunError::host(error)), ..Report::default() },
        };
        let requester = Requester { language: request.language, ..Requester::default() };
        let tools = broker.access(requester, origin::run_id(), Instant::now() + units::LONGEST);
        self.replay_changed(trace, request, Some(tools)).await
    }

    async fn replay_changed(&self, mut trace: Trace, request: Request, tools: Option<Arc<Access>>) -> Report {
        let (origin, recorded) = trace.setup_mut();
        if let Some(seed) = request.seed.filter(|seed| *seed != origin.seed) {
            (origin.seed, origin.key) = (seed, None);
        }
        (origin.now, recorded.limits) =
            (request.now.unwrap_or(origin.now), recorded.limits.lowered_by(&request.limits));
        let Request { language, name, code, input, cancel, .. } = request;
        let changed = ChangedScript { language, name: name.unwrap_or_default(), code, input, tools };
        let turn = self.0.turns.claim();
        turn.take().await;
        replay::replay(&self.0.process.sandbox, &trace, Some(changed), self.0.runtimes.of(language), cancel)
            .await
    }
}

impl Request {
    /// Whether this is the script that was recorded, with nothing set that would make it run otherwise.
    pub fn repeats(&self, trace: &Trace) -> bool {
        let (origin, recorded) = (&trace.header.origin, &trace.last().script);
        self.seed.is_none_or(|seed| seed == origin.seed)
            && self.now.is_none_or(|now| now == origin.now)
            && recorded.limits.lowered_by(&self.limits) == recorded.limits
            && (self.language, &self.code) == (recorded.language, &recorded.code.replace("\r\n", "\n"))
            && (self.input.is_none() || self.input == recorded.input)
    }
}
