//! What the Python and TypeScript SDKs drive: requests on standard input, and the application's own
//! functions as tools. `sdk/PROTOCOL.md` has the messages.
//!
//! Invariant: whatever an SDK could get wrong in its own way is decided here.

mod cancelled;
mod functions;
mod link;
mod options;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::task::TaskTracker;
use wasm_exec::{CancellationToken, Report, Toolbox, Trace};

use self::cancelled::Cancelled;
use self::functions::Application;
use self::link::{Inbox, Link, Message};
use self::options::{FileName, Run, Start, ToolCall};
use crate::util::sync::lock;

/// Once the application has gone, how long its runs get to finish their records.
const LAST_RECORDS: Duration = Duration::from_secs(3);
/// How long `definitions` waits for exposed tools whose server has never been listed.
const MAX_LIST_WAIT: Duration = Duration::from_secs(30);

type Work = BoxFuture<'static, anyhow::Result<Box<RawValue>>>;

struct Server {
    link: Arc<Link>,
    toolbox: Toolbox,
    /// Whose sessions these are.
    name: String,
    under_way: Mutex<HashMap<u64, UnderWay>>,
    cancelled: Arc<Cancelled>,
}

#[derive(Clone, Default)]
struct UnderWay {
    cancel: CancellationToken,
    ended: CancellationToken,
}

#[derive(Serialize)]
struct Ran<'a> {
    id: &'a str,
    report: &'a Report,
}

/// Serves until the input ends or `stop` does.
pub(crate) async fn serve(stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let (link, mut inbox) = Link::open();
    let Some(first) = inbox.next().await else { return Ok(()) };
    let server = match Server::start(&link, &first) {
        Ok(server) => Arc::new(server),
        Err(error) => {
            link.send("error", first.id, &format!("{error:#}")).await;
            // The application closes the input once it has read that.
            while inbox.next().await.is_some() {}
            return Ok(());
        }
    };
    link.send("result", first.id, &()).await;

    let (executor, tasks) = (server.toolbox.executor().clone(), TaskTracker::new());
    inbox.set_limit(executor.limits().max_message_bytes.saturating_add(executor.limits().max_script_bytes));
    tokio::select! {
        _ = tokio::spawn(server.take_requests(inbox, tasks.clone())) => {}
        () = stop => {}
    }
    executor.expect_lost_replies();
    executor.close();
    tasks.close();
    tokio::time::timeout(LAST_RECORDS, tasks.wait()).await.ok();
    executor.shutdown().await;
    Ok(())
}

impl Server {
    fn start(link: &Arc<Link>, message: &Message) -> anyhow::Result<Self> {
        anyhow::ensure!(message.kind == "start", "the first message must be `start`");
        let start: Start = message.parse()?;
        let name = start.name.clone();
        let toolbox = start.open(link)?.client(&name);
        toolbox.executor().warm_up();
        Ok(Self { link: link.clone(), toolbox, name, under_way: Mutex::default(), cancelled: Arc::default() })
    }

    async fn take_requests(self: Arc<Self>, mut inbox: Inbox, tasks: TaskTracker) {
        while let Some(message) = inbox.next().await {
            match message.kind.as_str() {
                "return" | "raise" | "reject" => self.link.deliver(message),
                "cancel" => {
                    if let Some(request) = lock(&self.under_way).get(&message.id) {
                        request.cancel.cancel();
                    }
                }
                _ => {
                    let (server, id, request) = (self.clone(), message.id, UnderWay::default());
                    lock(&self.under_way).insert(id, request.clone());
                    let work = self.begin(&message, request.cancel);
                    tasks.spawn(async move {
                        let _ends = request.ended.drop_guard();
                        match async { work?.await }.await {
                            Ok(result) => server.link.send("result", id, &result).await,
                            Err(error) => server.link.send("error", id, &format!("{error:#}")).await,
                        }
                        lock(&server.under_way).remove(&id);
                    });
                }
            }
        }
    }

    fn client(&self, scope: Option<&str>) -> String {
        scope.map_or_else(|| self.name.clone(), |scope| json!([self.name, scope]).to_string())
    }

    /// Starts a run before it returns, so that a session's scripts keep the order in which they were sent.
    fn begin(&self, message: &Message, cancel: CancellationToken) -> anyhow::Result<Work> {
        let (link, id, toolbox) = (self.link.clone(), message.id, self.toolbox.clone());
        let (executor, cancelled) = (toolbox.executor().clone(), self.cancelled.clone());
        let caller = |approves| Arc::new(Application { link: self.link.clone(), request: id, approves });
        Ok(match message.kind.as_str() {
            "run" => {
                let run: Run = message.parse()?;
                let (streams, caller, client) =
                    (run.stream, caller(run.approves), self.client(run.scope.as_deref()));
                let request = run.into_request(&executor.limits())?.client(&client).caller(caller);
                let mut running = executor.start(request.cancel_on(cancel.clone()));
                async move {
                    while streams && let Some(printed) = running.next_output().await {
                        link.send("output", id, &printed).await;
                    }
                    let report = running.report().await;
                    cancelled.note(&report, &cancel);
                    ran(&report)
                }
                .boxed()
            }
            "replay" => {
                let path: std::path::PathBuf = message.parse()?;
                async move {
                    let trace = tokio::task::spawn_blocking(|| Trace::read(path)).await??;
                    ran(&cancel
                        .run_until_cancelled(executor.replay(&trace))
                        .await
                        .context("the replay was cancelled")?)
                }
                .boxed()
            }
            "definitions" => async move {
                let tools = toolbox.definitions(MAX_LIST_WAIT).await;
                Ok(to_raw_value(&json!({"instructions": Toolbox::INSTRUCTIONS, "tools": tools}))?)
            }
            .boxed(),
            "callTool" => {
                let ToolCall { name, scope, arguments, approves } = message.parse()?;
                let toolbox = toolbox
                    .client(&self.client(scope.as_deref()))
                    .caller(caller(approves))
                    .cancel_on(cancel.clone());
                async move {
                    let reply = toolbox.call(&name, arguments).await;
                    reply.report.iter().for_each(|report| cancelled.note(report, &cancel));
                    let text = reply.text();
                    let content = reply.text.map(|text| json!({"type": "text", "text": text})).into_iter();
                    let mut content: Vec<_> = content.chain(reply.blocks).collect();
                    if content.is_empty() {
                        content.push(json!({"type": "text", "text": text}));
                    }
                    Ok(to_raw_value(&json!({"text": text, "content": content, "isError": reply.is_error}))?)
                }
                .boxed()
            }
            "readFile" => {
                let FileName { run, name } = message.parse()?;
                async move {
                    let data = executor.read_file(&run, &name).await?;
                    let data = data.with_context(|| format!("`{name}` is no longer kept"))?;
                    Ok(to_raw_value(&BASE64_STANDARD.encode(data))?)
                }
                .boxed()
            }
            "interrupted" => {
                let name = self.name.clone();
                let mut stopping: Vec<_> = lock(&self.under_way).values().cloned().collect();
                stopping.retain(|request| request.cancel.is_cancelled());
                async move {
                    for request in stopping {
                        request.ended.cancelled().await;
                    }
                    let runs = executor.take_interrupted(&name).await.into_iter();
                    let runs = runs.map(
                        |run| json!({"resume": run.id, "text": run.to_string(), "unsettled": run.unsettled}),
                    );
                    Ok(to_raw_value(&runs.chain(cancelled.take()).collect::<Vec<_>>())?)
                }
                .boxed()
            }
            kind => bail!("there is no request `{kind}`"),
        })
    }
}

fn ran(report: &Report) -> anyhow::Result<Box<RawValue>> {
    Ok(to_raw_value(&Ran { id: &report.id, report })?)
}
