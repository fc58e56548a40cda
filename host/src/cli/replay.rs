//! `wasm-exec replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use wasm_exec::{Channel, Config, ErrorKind, Executor, Home, Language, Request, Trace};

use super::{progress, run, signals, terminal};
use crate::util::{text, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A trace that `--record` wrote
    trace: PathBuf,
    /// Run this script against the recorded answers instead
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Print only the report, as JSON
    #[arg(long)]
    json: bool,
    /// A config whose packages stand in for recorded ones that are not installed
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let trace = Trace::read(&args.trace)?;
    let changed = match &args.script {
        Some(path) => {
            let request =
                Request::new(Language::of_file(path).unwrap_or(trace.language()), text::read_file(path)?);
            Some(request.file_name(run::file_name(path).unwrap_or_default()))
        }
        None => None,
    };
    // A broken config that nobody named must not stop a replay, which may need none.
    let config = match Config::discover(args.config.as_deref()) {
        Err(_) if args.config.is_none() => Config::default(),
        config => config?.packages_alone(),
    };
    let executor = Executor::builder()
        .config(config)
        .engine_home(Home::locate())
        .on_progress(progress::bar())
        .build()?;
    let replaying = async {
        match changed {
            Some(request) => executor.replay_with(trace, request).await,
            None => executor.replay(&trace).await,
        }
    };
    let report = tokio::select! {
        report = replaying => report,
        code = signals::interrupted() => return Ok(code),
    };
    let holds = report.error.as_ref().is_none_or(|error| error.kind != ErrorKind::Divergence);
    if args.json {
        terminal::print_json(&report)?;
    } else {
        terminal::print(&report.stdout);
        terminal::write(Channel::Stderr, &report.stderr).ok();
        terminal::print_ending(&report);
        if holds {
            let outcome = if args.script.is_some() { "" } else { " and the outcome" };
            terminal::complain(
                "replay",
                &format!("{}{outcome} as recorded", units::count(report.calls.len(), "call")),
            );
        }
    }
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
