//! `wasm-exec serve`: an MCP server, on stdio or over HTTP.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use wasm_exec::{Config, Executor, Home, Roots, Service, Toolbox};

use super::options::{ConfigArgs, PolicyArgs, RunLimitArgs};
use super::signals;
use crate::mcp;
use crate::util::disk;

/// After a signal, how long a client that is slow to read gets.
const LAST_REPLIES: Duration = Duration::from_secs(3);

/// How long the calls of background runs get to come back, so that they are not left in doubt.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: ConfigSource,
    #[cfg(feature = "http")]
    #[command(flatten)]
    http: crate::http::Options,
}

/// The config's file, and the flags that change it.
#[derive(clap::Args)]
struct ConfigSource {
    #[command(flatten)]
    config: ConfigArgs,
    /// Write a trace of every run into this folder
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Answer from recorded tools in place of the config's servers: a trace, a folder of traces, or an eval case
    #[arg(long, value_name = "TRACE")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    limits: RunLimitArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub(crate) async fn main(mut args: Args) -> anyhow::Result<ExitCode> {
    let stand_ins = args.source.replay.as_deref().map(crate::eval::stand_ins).transpose()?;
    if let (Some(_), record @ None) = (&stand_ins, &mut args.source.record) {
        let home = Home::locate().context("name a folder for the agent's traces with `--record`")?;
        let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), std::process::id());
        eprintln!(
            "The agent's traces go to {}",
            record.insert(home.data.join("replays").join(name)).display()
        );
    }
    let config = args.source.load()?;
    let builder = |config| {
        stand_ins
            .into_iter()
            .flatten()
            .fold(super::executor(config), |builder, (name, source)| builder.source(name, source))
    };
    #[cfg(feature = "http")]
    if let Some(address) = args.http.address {
        config.check_users()?;
        let (executor, hangups) = (builder(config).keep_history().build()?, signals::hangups());
        let reload = async |service: &Service| reload_on(hangups, &args.source, service).await;
        return crate::http::serve(executor, address, args.http, signals::asked_to_stop, reload).await;
    }
    serve_stdio(builder(config).build()?).await
}

impl ConfigSource {
    fn load(&self) -> anyhow::Result<Config> {
        let mut config = self.config.load()?;
        if self.replay.is_some() {
            config.forget_servers();
        }
        self.limits.apply(&mut config);
        self.policy.apply(&mut config);
        let record = config.record_folder_mut();
        *record = self.record.clone().or(record.take());
        if let Some(folder) = record {
            disk::create_private_dir(folder)
                .with_context(|| format!("cannot record into `{}`", folder.display()))?;
        }
        Ok(config)
    }
}

#[cfg(feature = "http")]
async fn reload_on(hangups: impl futures::Stream, source: &ConfigSource, service: &Service) {
    let mut hangups = std::pin::pin!(hangups);
    while futures::StreamExt::next(&mut hangups).await.is_some() {
        match source.load().and_then(|config| Ok(service.reload(config)?)) {
            Ok(unchanged) if unchanged.is_empty() => eprintln!("The config was reloaded."),
            Ok(unchanged) => eprintln!(
                "The config was reloaded, but these change only with a restart: {}",
                unchanged.join(", ")
            ),
            Err(error) => super::terminal::complain(
                "error",
                &format!("the config was not reloaded, and nothing has changed: {error:#}"),
            ),
        }
    }
}

async fn serve_stdio(executor: Executor) -> anyhow::Result<ExitCode> {
    let interrupted = signals::interrupted();
    executor.set_roots(&Roots::Undecided);
    executor.warm_up();
    let (service, server) = (Service::start(executor.clone()), mcp::Server::new(executor.clone()));
    let mut serving = std::pin::pin!(mcp::stdio::serve(&server, Toolbox::new(executor)));
    let outcome = tokio::select! {
        served = &mut serving => served.map(|()| ExitCode::SUCCESS),
        code = interrupted => {
            tokio::time::timeout(LAST_ANSWERS, service.drain()).await.ok();
            // The runs end as cancelled, and their replies say what they had done and how to resume.
            let last_replies = async { tokio::join!(server.close(), serving) };
            tokio::time::timeout(LAST_REPLIES, last_replies).await.ok();
            Ok(code)
        }
    };
    tokio::time::timeout(LAST_ANSWERS, service.drain()).await.ok();
    server.close().await;
    service.shutdown().await;
    outcome
}
