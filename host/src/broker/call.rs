//! One call's way to an upstream and back.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::approval::Ground;
use super::audit::{Audit, CallLine};
use super::fetching::percent_encoded_parts;
use super::spans::Span;
use super::{Access, Server};
use crate::discovery::{ArgumentChecker, resolve_server, resolve_tool, signature, split_qualified};
use crate::script::Language;
use crate::tool::{Failure, FailureKind, Returns, Tool, TraceContext};
use crate::util::sync::lock;
use crate::util::{json, units};
use crate::world::{Answer, Call, CallId, LIST_RESOURCES, Target};

/// How far a call has got, for whoever gives up on it.
pub(crate) struct Progress(Mutex<Stage>);

/// Told of a write just before it is sent, which waits until the future has succeeded.
pub(crate) type BeforeWrite = Box<dyn FnOnce(&Target) -> Option<Recorded> + Send>;
pub(crate) type Recorded = BoxFuture<'static, Result<(), Failure>>;

/// The decision while a person is being asked.
const AWAITING: &str = "asking";

struct Stage {
    id: Option<CallId>,
    before_write: Option<BeforeWrite>,
    target: Target,
    decision: &'static str,
    sent: bool,
}

impl Progress {
    pub fn new(call: &Call, id: Option<CallId>, before_write: Option<BeforeWrite>) -> Self {
        Self(Mutex::new(Stage {
            id,
            before_write,
            target: Target::unresolved(call),
            decision: "undecided",
            sent: false,
        }))
    }

    pub fn awaits_approval(&self) -> bool {
        lock(&self.0).decision == AWAITING
    }

    pub fn was_sent(&self) -> bool {
        lock(&self.0).sent
    }

    pub fn abandoned(&self) -> Answer {
        let stage = lock(&self.0);
        let failure = Failure::new(FailureKind::Cancelled, "the call was cancelled");
        Answer::failed(stage.target.clone(), Failure { outcome_unknown: stage.sent, ..failure })
    }
}

/// What a call's names stand for. A request for resources has no tool.
pub(super) struct Route {
    upstream: Arc<Server>,
    pub tool: Option<Arc<Tool>>,
    pub target: Target,
}

impl Access {
    /// Dropping the future cancels the call upstream.
    pub async fn call(self: Arc<Self>, call: Call, progress: Arc<Progress>) -> Answer {
        let is_logged = self.broker.audit.as_ref().is_some_and(|audit| audit.with_arguments);
        // Held only if the log needs them, so that large ones can be moved upstream and not copied.
        let arguments = if is_logged { call.arguments.clone() } else { Arc::default() };
        let mut line = AuditOnDrop {
            access: &self,
            arguments,
            progress: &progress,
            started: Instant::now(),
            outcome: None,
            span: self.tracing.begin_call(),
        };
        line.span.set_json("gen_ai.tool.call.arguments", &call.arguments);
        let outcome =
            TraceContext::around(line.span.inside.parent.clone(), self.attempt(call, &progress)).await;
        outcome.iter().for_each(|result| line.span.set_json("gen_ai.tool.call.result", result));
        let outcome = outcome.map_err(|failure| self.sanitise(failure, &progress));
        let answer = Answer {
            target: lock(&progress.0).target.clone(),
            outcome: outcome.map(Arc::new),
            reused: false,
        };
        line.outcome = Some(outcome_name(&answer));
        answer
    }

    /// Calls a tool outside any script, and gives the whole MCP result.
    pub async fn call_tool(
        self: &Arc<Self>,
        server: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, Failure> {
        let arguments = Arc::new(if arguments.is_null() { json!({}) } else { arguments });
        let call = Call { server: server.into(), tool: tool.into(), arguments, resource: false };
        let progress = Arc::new(Progress::new(&call, None, None));
        let answer =
            tokio::time::timeout_at(self.deadline.into(), self.clone().call(call, progress.clone())).await;
        self.broker.flush_audit().await;
        let late = || {
            Failure::new(
                FailureKind::Timeout,
                format!("`{server}.{tool}` did not answer within `wasmExec.limits.timeout`"),
            )
        };
        answer
            .map_err(|_| Failure { outcome_unknown: progress.was_sent(), ..late() })?
            .outcome
            .map(Arc::unwrap_or_clone)
    }

    /// What a call would reach, or else its refusal. Starts nothing whose tools are known.
    pub async fn permitted_target(&self, call: &Call) -> Result<Target, Answer> {
        let route = match self.route(call, false).await {
            Ok(route) => Ok(route),
            // The cached list may be out of date.
            Err(_) => self.route(call, true).await,
        };
        let unrouted = |failure| {
            Answer::failed(Target::unresolved(call), self.sanitise(failure, &Progress::new(call, None, None)))
        };
        let Route { target, .. } = route.map_err(unrouted)?;
        match self.permit(&target.server, &target.tool, target.read_only) {
            Ok(()) => Ok(target),
            Err(denial) => Err(Answer::failed(target, denial)),
        }
    }

    /// Logs a call that was settled without asking an upstream.
    pub fn audit_unsent(&self, call: &Call, answer: &Answer) {
        let decision = if answer.reused { "reused" } else { "denied" };
        self.audit_call(&answer.target, &call.arguments, decision, outcome_name(answer), Instant::now());
    }

    async fn attempt(&self, call: Call, progress: &Progress) -> Result<Value, Failure> {
        let broker = &self.broker;
        let decide = |decision| lock(&progress.0).decision = decision;
        let Route { upstream, tool, target } = self
            .in_order(&call, async {
                if broker.user.is_some() {
                    Box::pin(self.offer_login(&call)).await;
                }
                self.route(&call, true).await
            })
            .await?;
        let name = target.name();
        lock(&progress.0).target = target.clone();

        decide("denied");
        self.permit(&target.server, &target.tool, target.read_only)?;
        if self.changed_servers.get().is_some_and(|changed| changed.contains(&target.server)) {
            let message = format!(
                "`{name}` was not called: its server's entry in the config, or a variable in that, has changed since this run began"
            );
            return Err(Failure::new(FailureKind::Denied, message));
        }
        broker.redactor.refuse_marker(&call.arguments)?;
        let mut arguments = call.arguments.clone();
        if broker.masker.is_active() {
            let from_anywhere = broker.policy.unmask.matches(&name);
            if upstream.url_grant().is_some() {
                for text in percent_encoded_parts(Arc::make_mut(&mut arguments)) {
                    broker.masker.unmask_in_url(text, &target.server, from_anywhere, &self.vault)?;
                }
            }
            broker.masker.unmask(
                Arc::make_mut(&mut arguments),
                &target.server,
                from_anywhere,
                &self.vault,
            )?;
        }
        decide("allowed");
        if let Some(tool) = &tool
            && upstream.checks_arguments()
        {
            self.check_arguments(&target.server, tool, &mut arguments, &call.arguments)?;
        }
        let needs_consent = tool.as_ref().is_some_and(|tool| tool.needs_consent());
        if needs_consent
            || broker.policy.approve.matches(&name)
            || upstream.asks_for(&target.tool, target.read_only)
        {
            decide(AWAITING);
            let (ground, id) =
                (if needs_consent { Ground::Server } else { Ground::Policy }, lock(&progress.0).id);
            self.obtain_approval(ground, &name, &call.arguments, id)
                .await
                .inspect_err(|_| decide("denied"))?;
            decide("approved");
        }
        let timeout = upstream.call_timeout().or(broker.call_timeout);
        let latest_start =
            timeout.map_or(self.deadline, |timeout| self.deadline.min(Instant::now() + timeout));
        self.take_turn(&name, target.read_only, latest_start).await?;
        self.record_departure(&target, &call.arguments, progress).await.inspect_err(|_| decide("denied"))?;

        lock(&progress.0).sent = true;
        drop(call);
        let sending = self.send(&upstream, tool.as_deref(), &target, Arc::unwrap_or_clone(arguments));
        let mut result = match timeout {
            None => sending.await?,
            Some(timeout) => tokio::time::timeout(timeout, sending).await.map_err(|_| {
                let message = format!(
                    "`{name}` did not answer within {} (`wasmExec.limits.callTimeout`); it may still have taken effect",
                    units::show_duration(timeout)
                );
                Failure::new(FailureKind::Timeout, message).with_unknown_outcome()
            })??,
        };
        // From here on the tool has done its work, whether or not the script can be told so.
        if json::depth(&result) > json::MAX_DEPTH {
            let message = format!("the result of `{name}` is nested more than {} deep", json::MAX_DEPTH);
            return Err(Failure::new(FailureKind::TooLarge, message).with_unknown_outcome());
        }
        self.scrub_encoded_text(&mut result, &target.server).map_err(Failure::with_unknown_outcome)?;
        broker.redactor().redact(&mut result);
        broker
            .masker
            .mask_result(&mut result, &target.server, &self.vault)
            .map_err(Failure::with_unknown_outcome)?;
        if let Some(tool) = &tool {
            broker.knowledge.observe(&target.server, tool, &result);
        }
        Ok(result)
    }

    /// Waits until those who keep records have this call in them.
    async fn record_departure(
        &self,
        target: &Target,
        arguments: &Value,
        progress: &Progress,
    ) -> Result<(), Failure> {
        let (before_write, decision) = {
            let mut stage = lock(&progress.0);
            (stage.before_write.take(), stage.decision)
        };
        let recorded = match before_write {
            Some(before_write) if !target.read_only => before_write(target),
            _ => None,
        };
        let audited = self.audit_before_sending(target, arguments, decision);
        // Overlapping calls share one sync, and still leave in the order in which they got here.
        let _in_order = tokio::task::unconstrained(self.departures.lock()).await;
        for record in recorded.into_iter().chain(audited) {
            record.await?;
        }
        Ok(())
    }

    pub(super) fn audit_before_sending(
        &self,
        target: &Target,
        arguments: &Value,
        decision: &'static str,
    ) -> Option<Recorded> {
        let audit = self.broker.audit.as_ref()?;
        Some(audit.before_sending(self.audit_line(audit, target, arguments, decision)))
    }

    /// With `live`, an allowed tool is looked up in the running server's own list.
    pub(super) async fn route(&self, call: &Call, live: bool) -> Result<Route, Failure> {
        let upstreams = &self.broker.servers;
        let servers: Vec<&str> = upstreams.iter().map(|upstream| upstream.name()).collect();
        let (server, wanted) = match call.server.as_str() {
            "" if !call.resource => split_qualified(&call.tool, &servers)?,
            server => (server, call.tool.as_str()),
        };
        if self.means_skills(server) {
            let message = "a skill is imported, not called as a tool: `import { … } from \"./skills/NAME\"`, \
                or in Python `from skills.NAME import …`";
            return Err(Failure::new(FailureKind::UnknownTool, message));
        }
        let upstream = upstreams[resolve_server(server, &servers)?].clone();
        let server = upstream.name();
        if call.resource {
            let target = Target { server: server.into(), read_only: true, ..Target::unresolved(call) };
            return Ok(Route { upstream, tool: None, target });
        }
        let visible =
            |tool: &Tool| self.permit(server, &tool.name, self.broker.is_read_only(server, tool)).is_ok();
        let known = upstream.known_tools();
        let is_denied =
            |tools: &Arc<[_]>| resolve_tool(server, wanted, tools, &visible).is_ok_and(|tool| !visible(tool));
        let tools = match known {
            Some(tools) if !live || is_denied(&tools) => tools,
            _ => upstream.tools_with(wanted, upstream.live_tools()).await?,
        };
        let tool = upstream.source.in_full(resolve_tool(server, wanted, &tools, &visible)?);
        let target = Target {
            server: server.into(),
            tool: tool.name.clone(),
            read_only: self.broker.is_read_only(server, &tool),
            returns: Some(Returns::of(&tool)),
            wrapped: false,
        };
        Ok(Route { upstream, tool: Some(tool), target })
    }

    /// `written` is the arguments as the script wrote them, with tokens in place of private data.
    fn check_arguments(
        &self,
        server: &str,
        tool: &Arc<Tool>,
        arguments: &mut Arc<Value>,
        written: &Value,
    ) -> Result<(), Failure> {
        let checker = self.broker.knowledge.checker(server, tool);
        if let Some(fewer) = self.without_none(&checker, arguments) {
            *arguments = Arc::new(fewer);
        }
        let Err(mut problems) = checker.check(arguments) else { return Ok(()) };
        let fewer = self.without_none(&checker, written);
        let written = fewer.as_ref().unwrap_or(written);
        // A message quotes values, perhaps cut short so that the masker would no longer know them.
        if **arguments != *written {
            problems =
                checker.check(written).err().unwrap_or("- a masked value does not fit its parameter".into());
        }
        let signature = signature(server, tool, None, self.language);
        let message = format!("invalid arguments for `{server}.{}`:\n{problems}\n\n{signature}", tool.name);
        Err(Failure::new(FailureKind::InvalidArguments, message))
    }

    /// In Python, `None` is also how an optional argument is not given.
    pub(super) fn without_none(&self, checker: &ArgumentChecker, arguments: &Value) -> Option<Value> {
        if self.language == Language::Python { checker.without_absent(arguments) } else { None }
    }

    async fn send(
        &self,
        upstream: &Arc<Server>,
        tool: Option<&Tool>,
        target: &Target,
        arguments: Value,
    ) -> Result<Value, Failure> {
        let caller = self.guarded_caller(upstream.name());
        match (tool, arguments) {
            (Some(tool), Value::Object(arguments)) => {
                upstream.source.call(&tool.name, arguments, &caller).await
            }
            (Some(_), _) => {
                Err(Failure::new(FailureKind::InvalidArguments, "the arguments must be one object"))
            }
            (None, _) if target.tool == LIST_RESOURCES => upstream.source.list_resources().await,
            (None, arguments) => {
                upstream.source.read_resource(arguments["uri"].as_str().unwrap_or_default(), &caller).await
            }
        }
    }

    /// A failure can quote an upstream: its error, its stderr or its schema.
    fn sanitise(&self, failure: Failure, progress: &Progress) -> Failure {
        let message = self.broker.redact(&failure.message);
        // These quote the script's own arguments, and masking those would tell it a value's token.
        if matches!(
            failure.kind,
            FailureKind::InvalidArguments | FailureKind::UnknownTool | FailureKind::Denied
        ) && !progress.was_sent()
        {
            return Failure { message, ..failure };
        }
        let masked = self.broker.masker.mask_text(&message, &lock(&progress.0).target.server, &self.vault);
        Failure { message: masked.unwrap_or_else(|refusal| refusal.message), ..failure }
    }

    pub(super) fn audit_call(
        &self,
        target: &Target,
        arguments: &Value,
        decision: &'static str,
        outcome: &'static str,
        started: Instant,
    ) {
        if let Some(audit) = &self.broker.audit {
            audit.call(self.audit_line(audit, target, arguments, decision), outcome, started.elapsed());
        }
    }

    fn audit_line<'a>(
        &'a self,
        audit: &Audit,
        target: &'a Target,
        arguments: &Value,
        decision: &'static str,
    ) -> CallLine<'a> {
        let mut arguments = audit.with_arguments.then(|| arguments.clone());
        arguments.iter_mut().for_each(|arguments| self.broker.redactor().redact(arguments));
        CallLine { run_id: &self.run_id, user: self.broker.user.as_deref(), target, decision, arguments }
    }
}

fn outcome_name(answer: &Answer) -> &'static str {
    match &answer.outcome {
        Ok(_) if answer.succeeded() => "ok",
        Ok(_) => FailureKind::Failed.as_str(),
        Err(failure) if failure.outcome_unknown => "unknown",
        Err(failure) => failure.kind.as_str(),
    }
}

/// Writes a call's audit line and ends its span however it ends, being dropped included.
struct AuditOnDrop<'a> {
    access: &'a Access,
    arguments: Arc<Value>,
    progress: &'a Progress,
    started: Instant,
    outcome: Option<&'static str>,
    span: Span,
}

impl Drop for AuditOnDrop<'_> {
    fn drop(&mut self) {
        let outcome = self.outcome.unwrap_or_else(|| outcome_name(&self.progress.abandoned()));
        let stage = lock(&self.progress.0);
        if self.outcome.is_none() && !stage.sent && self.access.is_pausing.load(Ordering::Relaxed) {
            return self.span.describe_paused_call(&stage.target);
        }
        self.span.describe_call(&stage.target, outcome);
        self.access.audit_call(&stage.target, &self.arguments, stage.decision, outcome, self.started);
    }
}
