//! `wasm-exec compare`: one task, done with direct calls and with code execution.

use std::process::ExitCode;

use wasm_exec::{CancellationToken, Toolbox};

use super::options::{ConfigArgs, PolicyArgs};
use super::{signals, terminal};
use crate::compare::{Approach, Attempt, Comparer, Comparison, Model, Options, Tokens, new_id};
use crate::util::text::escape_controls;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The task, in plain words
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    query: String,
    /// Print both attempts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let model = Model::from_environment()?;
    let mut config = args.config.load()?;
    args.policy.apply(&mut config);
    let executor = super::executor(config).build()?;
    let comparer = Comparer {
        toolbox: Toolbox::new(executor.clone()),
        model: model.into(),
        options: args.options,
        history: Default::default(),
    };
    let (stop, interrupted) = (CancellationToken::new(), signals::interrupted());
    let mut comparing = std::pin::pin!(both_ways(&comparer, &args.query, &stop));
    let (comparison, interruption) = tokio::select! {
        comparison = &mut comparing => (comparison, None),
        code = interrupted => {
            stop.cancel();
            (comparing.await, Some(code))
        }
    };
    executor.shutdown().await;
    if args.json {
        terminal::print_json(&comparison)?;
    } else {
        terminal::print(&format!("{}\n", escape_controls(&render(&comparison))));
    }
    let have_answered = comparison.attempts().all(|attempt| attempt.success);
    Ok(interruption.unwrap_or(if have_answered { ExitCode::SUCCESS } else { ExitCode::FAILURE }))
}

async fn both_ways(comparer: &Comparer, query: &str, stop: &CancellationToken) -> Comparison {
    let (mut comparison, id) = (Comparison::default(), new_id());
    for approach in Approach::BOTH.into_iter().take_while(|_| !stop.is_cancelled()) {
        eprintln!("Asking {} to use {}…", comparer.model.name(), approach.label());
        comparison.add(comparer.attempt(approach, query, Some(id.clone()), stop).await);
    }
    comparison
}

fn render(comparison: &Comparison) -> String {
    let row = |name: &str, cell: &dyn Fn(&Attempt) -> String| {
        comparison
            .attempts()
            .fold(format!("{name:<18}"), |row, attempt| format!("{row}{:>16}", cell(attempt)))
    };
    let tokens = |name, part: fn(Tokens) -> u64| {
        row(name, &|Attempt { result, .. }| {
            result.known_tokens().map_or("unknown".to_owned(), |tokens| part(tokens).to_string())
        })
    };
    let mut lines = vec![
        row("", &|attempt| attempt.approach.label().to_owned()),
        row("tools loaded", &|attempt| attempt.result.tools_loaded.to_string()),
        row("model calls", &|attempt| attempt.result.llm_calls.len().to_string()),
        tokens("prompt tokens", |tokens| tokens.prompt_tokens),
        tokens("completion tokens", |tokens| tokens.completion_tokens),
        tokens("total tokens", |tokens| tokens.total_tokens),
        row("time", &|attempt| format!("{:.2} s", attempt.result.time)),
    ];
    for Attempt { approach, result, .. } in comparison.attempts() {
        lines.extend(
            result.final_output.iter().map(|answer| format!("\nAnswer by {}:\n{answer}", approach.label())),
        );
        lines.extend(
            result.error.iter().map(|error| format!("\nNo answer by {}:\n{error}", approach.label())),
        );
        lines.extend(result.warnings.iter().map(|warning| format!("warning: {warning}")));
    }
    lines.push(format!("\nWinner: {}", comparison.winner.map_or("none", Approach::label)));
    lines.extend(comparison.note.clone());
    if comparison.attempts().any(|attempt| attempt.scripted) {
        lines.push("These figures are from a scripted model, not a real one.".to_owned());
    }
    lines.join("\n")
}
