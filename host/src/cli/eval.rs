//! `wasm-exec eval`.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use wasm_exec::Config;

use super::options::ConfigArgs;
use super::{signals, terminal};
use crate::eval::{self, Mode, Runner, Shard, Summary};
use crate::util::text::escape_controls;
use crate::util::units::count;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of `NAME.case.json` files
    dir: PathBuf,
    /// Run the cases against the config's live servers, and replace their traces
    #[arg(long)]
    record: bool,
    #[command(flatten)]
    config: ConfigArgs,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print only the results, as JSON
    #[arg(long)]
    json: bool,
    /// Run only the Ith of N parts of the suite
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Cases to run at once [default: one for each core; 1 with --record]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU16>,
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let all = eval::find(&args.dir)?.into_iter().enumerate();
    let cases: Vec<_> =
        all.filter(|(position, _)| args.shard.holds(*position)).map(|(_, case)| case).collect();
    // Unless it is named, one machine's config must not decide a result.
    let config =
        if args.record || args.config.config.is_some() { args.config.load()? } else { Config::default() };
    ensure!(
        !args.record || config.path().is_some(),
        "`--record` needs the servers to record from; pass `--config FILE`"
    );
    // Live cases may share a server's state, so they overlap only on request.
    let cores = std::thread::available_parallelism().ok().and_then(|cores| cores.try_into().ok());
    let jobs = args.jobs.or(if args.record { None } else { cores }).unwrap_or(NonZeroU16::MIN);
    let runner = Runner::new(config, args.record, jobs)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new(cases.len() as u64).with_style(style);
    let mut failed = 0;
    let running = eval::run(&runner, cases, jobs.get().into(), |result| {
        if !result.ok {
            failed += 1;
            progress.set_message(format!("{failed} failed"));
        }
        progress.inc(1);
    });
    let outcome = tokio::select! {
        summary = running => Ok(summary),
        code = signals::interrupted() => Err(code),
    };
    progress.finish_and_clear();
    runner.shutdown().await;
    let summary = match outcome {
        Ok(summary) => summary?,
        Err(code) => return Ok(code),
    };

    if args.json {
        terminal::print_json(&summary)?;
    } else {
        terminal::print(&escape_controls(&render(&summary)));
    }
    if let Some(path) = &args.junit {
        let xml = summary.to_junit(&args.dir.display().to_string())?;
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(path, xml))
            .with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    Ok(if summary.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn render(summary: &Summary) -> String {
    let mut text = String::new();
    // A new engine gives every case the same note.
    let mut notes_on_passes = BTreeMap::<&str, usize>::new();
    for case in &summary.cases {
        if case.ok {
            case.notes.iter().for_each(|note| *notes_on_passes.entry(note).or_default() += 1);
        } else {
            let notes = case.notes.iter().map(|note| format!("note: {note}"));
            let details: Vec<_> = case.failures.iter().cloned().chain(notes).collect();
            text += &format!("FAIL {}\n  {}\n\n", case.name, details.join("\n").replace('\n', "\n  "));
        }
    }
    for (note, cases) in notes_on_passes {
        text += &format!("note on {}: {note}\n", count(cases, "case"));
    }
    let live = summary.cases.iter().filter(|case| case.mode == Mode::Live).count();
    let live = if live == 0 { String::new() } else { format!(", {live} run live") };
    text + &format!(
        "{} passed, {} failed{live} in {:.2} s\n",
        summary.passed,
        summary.failed,
        summary.duration_ms / 1e3
    )
}
