//! `wasm-exec run`.

use std::io::{Read, Write};

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use cap_std::fs::{Dir, OpenOptions};
use jiff::Timestamp;
use serde_json::Value;
use wasm_exec::{Channel, ErrorKind, Executor, Home, Language, Limits, Report, Request, TimeZone};

use super::options::{ConfigArgs, PolicyArgs, RunLimitArgs};
use super::{EXIT_HOST, progress, signals, telemetry, terminal};
use crate::util::units::{self, MIB};
use crate::util::{disk, json, owner, text};

const EXIT_LIMIT: u8 = 124;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("script").required(true))]
pub(crate) struct Args {
    /// The script, or `-` to read it from standard input
    #[arg(group = "script")]
    file: Option<PathBuf>,
    /// The script itself
    #[arg(short = 'e', long = "eval", value_name = "CODE", group = "script", allow_hyphen_values = true)]
    code: Option<String>,
    /// js, ts or python [default: from the extension, else ts]
    #[arg(long)]
    lang: Option<Language>,
    #[command(flatten)]
    config: ConfigArgs,
    /// Print only the report, as JSON
    #[arg(long)]
    json: bool,
    /// The value of `mcp.input`
    #[arg(long, value_name = "JSON|@FILE", value_parser = parse_input, allow_hyphen_values = true)]
    input: Option<Input>,
    /// Copy the files that the script leaves in its working directory into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Make all randomness follow from this, that of secrets too [default: fresh]
    #[arg(long, value_name = "N", help_heading = "Reproducing")]
    seed: Option<u64>,
    /// When the script's clock starts [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = parse_time, help_heading = "Reproducing")]
    now: Option<Timestamp>,
    /// Take real time out: a fixed seed and start, calls that finish in order, timers that fire at once
    #[arg(long, help_heading = "Reproducing")]
    deterministic: bool,
    /// Write a trace for `replay`
    #[arg(long, value_name = "TRACE", help_heading = "Reproducing")]
    record: Option<PathBuf>,
    #[command(flatten)]
    limits: RunLimitArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Clone)]
enum Input {
    Json(Value),
    File(PathBuf),
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let mut config = args.config.load()?;
    args.limits.apply(&mut config);
    args.policy.apply(&mut config);
    *config.record_folder_mut() = None;
    let limits = config.limits_mut();
    let streams = !args.json && limits.max_output.is_none();
    limits.max_output.get_or_insert(64 * MIB);
    let executor = Executor::builder()
        .config(config)
        .home(Home::locate())
        .local_zone(TimeZone::of_machine())
        .on_progress(progress::bar())
        .spans(telemetry::spans())
        .for_one_run()
        .build()?;

    let mut request = request(&args, &executor.limits())?;
    if streams {
        request = request.on_output(terminal::write);
    }
    let interrupted = signals::interrupted();
    let mut running = std::pin::pin!(executor.run(request));
    let (mut report, signal) = tokio::select! {
        report = &mut running => (report, None),
        code = interrupted => {
            executor.close();
            (running.await, Some(code))
        }
    };
    let copied = match &args.out {
        Some(folder) => copy_files(&executor, &mut report, folder).await,
        None => Ok(()),
    };
    if args.json {
        terminal::print_json(&report)?;
    } else {
        if !streams {
            terminal::print(&report.stdout);
            terminal::write(Channel::Stderr, &report.stderr).ok();
        }
        terminal::print_ending(&report);
    }
    executor.policy_warnings().iter().for_each(|warning| terminal::complain("warning", warning));
    executor.shutdown().await;
    // The process is about to end, which unmaps the pool sooner than taking it apart would.
    std::mem::forget(executor.clone());
    copied?;
    Ok(signal.unwrap_or(exit_code(&report)))
}

/// A script chose the names, so they are resolved inside the folder, where no link can lead out of it.
async fn copy_files(executor: &Executor, report: &mut Report, folder: &Path) -> anyhow::Result<()> {
    let open = std::fs::create_dir_all(folder)
        .and_then(|()| Dir::open_ambient_dir(folder, cap_std::ambient_authority()));
    let root = open.with_context(|| format!("cannot use the folder `{}`", folder.display()))?;
    for file in &mut report.files {
        let path = std::path::absolute(folder.join(&file.name))?;
        let data = executor.read_file(&report.id, &file.name).await?;
        let data = data.with_context(|| format!("`{}` is no longer kept", file.name))?;
        disk::check_guest_path(&file.name)?;
        let parent = file.name.rsplit_once('/').map_or(Ok(()), |(parent, _)| root.create_dir_all(parent));
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true);
        // It may hold a key, and the cache's copy is as private.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = parent.and_then(|()| {
            let needs_closing_off = cfg!(windows) && !root.exists(&file.name);
            let mut copy = root.open_with(&file.name, &options)?;
            if needs_closing_off {
                owner::make_private(&path)?;
            }
            copy.write_all(&data)
        });
        written.with_context(|| format!("cannot write `{}`", path.display()))?;
        file.path = Some(path);
    }
    Ok(())
}

fn request(args: &Args, limits: &Limits) -> anyhow::Result<Request> {
    let file = args.file.as_deref();
    let code = match file {
        Some(file) => read(file, limits.max_script_bytes, "maxScript")?,
        None => args.code.clone().unwrap_or_default(),
    };
    if let (Some(file), Some(trace)) = (file, &args.record) {
        let is_the_script =
            trace.canonicalize().is_ok_and(|trace| file.canonicalize().is_ok_and(|file| file == trace));
        ensure!(
            !is_the_script,
            "`--record` would overwrite the script; name another file, such as `run.jsonl`"
        );
    }
    let input = match &args.input {
        Some(Input::File(path)) => {
            let text = read(path, limits.max_message_bytes, "maxMessage")?;
            Some(
                json::parse(text.as_bytes())
                    .with_context(|| format!("the input `{}` is not JSON", path.display()))?,
            )
        }
        Some(Input::Json(value)) => Some(value.clone()),
        None => None,
    };
    let language = args.lang.or(file.and_then(Language::of_file)).unwrap_or_default();
    let mut request = Request::new(language, code).no_follow_up().caller(Arc::new(terminal::Person));
    if let Some(name) = file.and_then(file_name) {
        request = request.file_name(name);
    }
    if let Some(input) = input {
        request = request.input(input);
    }
    if let Some(context) = telemetry::inherited_context() {
        request = request.trace_context(context);
    }
    if let Some(seed) = args.seed {
        request = request.seed(seed);
    }
    if let Some(now) = args.now {
        request = request.now(now.try_into()?);
    }
    if let Some(trace) = &args.record {
        request = request.record(trace);
    }
    Ok(if args.deterministic { request.deterministic() } else { request })
}

/// Without its folder, which would make a run depend on where it was started.
pub(super) fn file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}

/// Reads a file, or standard input for `-`, and stops as soon as it is too long.
fn read(path: &Path, max_bytes: usize, setting: &str) -> anyhow::Result<String> {
    let read = || {
        let reader: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        reader.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() <= max_bytes,
            "it is over the limit of {} (`wasmExec.limits.{setting}`)",
            units::show_size(max_bytes)
        );
        text::decode(&bytes)
    };
    read().with_context(|| format!("cannot read `{}`", path.display()))
}

fn exit_code(report: &Report) -> ExitCode {
    let Some(error) = &report.error else { return ExitCode::SUCCESS };
    ExitCode::from(match error.kind {
        ErrorKind::Exit => error
            .exit_code
            .and_then(|code| u8::try_from(code).ok())
            .filter(|&code| code < EXIT_LIMIT)
            .unwrap_or(1),
        ErrorKind::Fuel | ErrorKind::Memory | ErrorKind::Stack | ErrorKind::Timeout | ErrorKind::Calls => {
            EXIT_LIMIT
        }
        ErrorKind::Host => EXIT_HOST,
        _ => 1,
    })
}

fn parse_input(text: &str) -> Result<Input, String> {
    match text.strip_prefix('@') {
        Some(path) => Ok(Input::File(path.into())),
        None => json::parse(text.as_bytes())
            .map(Input::Json)
            .map_err(|error| format!("{error}; pass JSON, or `@FILE`")),
    }
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let time = text.parse().ok().filter(|time| *time >= Timestamp::UNIX_EPOCH);
    time.ok_or_else(|| "write a time from 1970 on, with its zone, such as `2026-01-01T09:00:00Z`".to_owned())
}
