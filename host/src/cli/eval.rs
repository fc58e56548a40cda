//! `wasm-exec eval`.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use wasm_exec::Config;

use super::options::ConfigArgs;
use super::{signals, terminal};
use crate::eval::{self, Job, Mode, NO_ANSWER, Outcome, Reach, Runner, Shard, Summary, Tally};
use crate::util::text::escape_controls;
use crate::util::units::count;

const EXIT_INCONCLUSIVE: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of `NAME.case.json` files
    dir: PathBuf,
    /// Run the cases against the config's live servers, and replace their traces
    #[arg(long)]
    record: bool,
    /// Grade the scripts and traces in DIR/CASE/ against the case of that name
    #[arg(long, value_name = "DIR", conflicts_with = "record")]
    attempts: Option<PathBuf>,
    /// Succeed if at least this share passes
    #[arg(long, value_name = "RATE", default_value = "1", value_parser = parse_rate)]
    min_pass: f64,
    /// Ask the config's live servers for the reads that a trace lacks, and keep the answers
    #[arg(long, conflicts_with_all = ["record", "jobs"])]
    fill: bool,
    /// With --fill: the servers' data has been put back to how it was before the recording's writes
    #[arg(long, requires = "fill")]
    restored: bool,
    /// As --fill, but also send a script's writes, to servers that are started for it. Only for servers
    /// that begin from fresh data each time
    #[arg(long, conflicts_with_all = ["record", "jobs", "fill"])]
    fill_writes: bool,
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
    let (started, cases) = (Instant::now(), eval::find(&args.dir)?);
    let in_shard =
        cases.iter().enumerate().filter(|(position, _)| args.shard.holds(*position)).map(|(_, case)| case);
    let work: Vec<Job> = match &args.attempts {
        Some(folder) => {
            let names: HashSet<_> = in_shard.map(|case| &case.name).collect();
            eval::find_attempts(folder, &cases)?
                .into_iter()
                .filter(|job| names.contains(&job.case.name))
                .collect()
        }
        None => in_shard.cloned().map(Job::of_case).collect(),
    };
    let flags = [
        (args.record, Reach::Record),
        (args.fill, Reach::Reads { is_restored: args.restored }),
        (args.fill_writes, Reach::Writes),
    ];
    let reach =
        flags.into_iter().find_map(|(is_set, reach)| is_set.then_some(reach)).unwrap_or(Reach::Nothing);
    let is_live = reach != Reach::Nothing;
    // Unless it is named, one machine's config must not decide a result.
    let config =
        if is_live || args.config.config.is_some() { args.config.load()? } else { Config::default() };
    ensure!(
        !is_live || config.path().is_some(),
        "`--record` and `--fill` need the live servers; pass `--config FILE`"
    );
    // Live cases may share a server's state, so they overlap only on request.
    let cores = std::thread::available_parallelism().ok().and_then(|cores| cores.try_into().ok());
    let jobs = args.jobs.or(if is_live { None } else { cores }).unwrap_or(NonZeroU16::MIN);
    let runner = Runner::new(config, reach, jobs, &cases)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new(work.len() as u64).with_style(style);
    let mut failed = 0;
    let running = eval::run(&runner, work, jobs.get().into(), |result| {
        if result.outcome == Outcome::Fail {
            failed += 1;
            progress.set_message(format!("{failed} failed"));
        }
        progress.inc(1);
    });
    let outcome = tokio::select! {
        results = running => Ok(results),
        code = signals::interrupted() => Err(code),
    };
    progress.finish_and_clear();
    runner.shutdown().await;
    let summary = match outcome {
        Ok(results) => Summary::new(results?, args.min_pass, started.elapsed()),
        Err(code) => return Ok(code),
    };

    if args.json {
        terminal::print_json(&summary)?;
    } else {
        terminal::print(&escape_controls(&render(&summary, reach)));
    }
    if let Some(path) = &args.junit {
        let xml = summary.to_junit(&args.dir.display().to_string())?;
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(path, xml))
            .with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    Ok(match summary.outcome {
        Outcome::Pass => ExitCode::SUCCESS,
        Outcome::Fail => ExitCode::FAILURE,
        Outcome::Inconclusive => EXIT_INCONCLUSIVE.into(),
    })
}

fn parse_rate(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or_else(|| "write a share from 0 to 1, such as `0.8`".into())
}

fn render(summary: &Summary, reach: Reach) -> String {
    let mut text = String::new();
    // A new engine gives every case the same note.
    let mut notes_on_passes = BTreeMap::<&str, usize>::new();
    for case in &summary.cases {
        if case.ok {
            case.notes.iter().for_each(|note| *notes_on_passes.entry(note).or_default() += 1);
        } else {
            let notes = case.notes.iter().map(|note| format!("note: {note}"));
            let details: Vec<_> =
                case.failures.iter().chain(&case.unanswered).cloned().chain(notes).collect();
            let word = if case.outcome == Outcome::Fail { "FAIL" } else { "INCONCLUSIVE" };
            text += &format!("{word} {}\n  {}\n\n", case.name, details.join("\n").replace('\n', "\n  "));
        }
    }
    for (note, cases) in notes_on_passes {
        text += &format!("note on {}: {note}\n", count(cases, "case"));
    }
    let lacks = |words| summary.cases.iter().flat_map(|case| &case.unanswered).any(|why| why.contains(words));
    text += match reach {
        Reach::Nothing if lacks(NO_ANSWER) => {
            "To ask live servers for the missing reads and keep the answers, add `--fill --config FILE`.\n"
        }
        Reach::Reads { .. } if lacks(" after the writes ") => {
            "A read after a write needs that write to be made: on servers with disposable data, use `--fill-writes`.\n"
        }
        _ => "",
    };
    for (case, tally) in &summary.by_case {
        text += &format!("{case}: {}{}\n", counts(tally), rate(tally));
    }
    for (k, chance) in &summary.pass_at_k {
        text += &format!("pass@{k} {chance:.3}\n");
    }
    let live = summary.cases.iter().filter(|case| case.mode == Mode::Live).count();
    let live = if live == 0 { String::new() } else { format!(", {live} run live") };
    let rate = if summary.by_case.is_empty() { String::new() } else { rate(&summary.tally) };
    text + &format!("{}{live}{rate} in {:.2} s\n", counts(&summary.tally), summary.duration_ms / 1e3)
}

fn counts(Tally { passed, failed, inconclusive, .. }: &Tally) -> String {
    let more = if *inconclusive == 0 { String::new() } else { format!(", {inconclusive} inconclusive") };
    format!("{passed} passed, {failed} failed{more}")
}

fn rate(tally: &Tally) -> String {
    tally.pass_rate.map_or(String::new(), |rate| format!(" (pass rate {:.1}%)", rate * 100.0))
}
