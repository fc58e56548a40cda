//! `wasm-exec doctor`: starts every server, and says how each is.

use std::process::ExitCode;

use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use wasm_exec::{Executor, ServerListing, Tool, Toolbox};

use super::options::ConfigArgs;
use super::{signals, terminal};
use crate::util::text::escape_controls;
use crate::util::units::{BYTES_PER_TOKEN, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// Print only the findings, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Checkup {
    ok: bool,
    config: Option<String>,
    servers: Vec<ServerCheck>,
    /// What a model reads at the start of every conversation, with the servers attached directly.
    direct_tokens: usize,
    /// The same with wasm-exec in their place.
    served_tokens: usize,
    tokens_saved: usize,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ServerCheck {
    name: String,
    ok: bool,
    protocol: Option<String>,
    /// Those that the policy lets through.
    tools: usize,
    start_ms: Option<f64>,
    tokens: usize,
    error: Option<String>,
    stderr: String,
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.read()?;
    let path = config.path().map(|path| path.display().to_string());
    let warnings = config.warnings().to_vec();
    let executor = Executor::new(config)?;
    let exit_code = tokio::select! {
        code = signals::interrupted() => code,
        checkup = check(&executor, path, warnings) => {
            if args.json {
                terminal::print_json(&checkup)?;
            } else {
                terminal::print(&escape_controls(&render(&checkup)));
            }
            if checkup.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
    };
    executor.shutdown().await;
    Ok(exit_code)
}

async fn check(executor: &Executor, config: Option<String>, mut warnings: Vec<String>) -> Checkup {
    let mut servers = Vec::new();
    for ServerListing { name, tools, problem, status, .. } in executor.check_servers().await {
        let error = problem.map(|problem| status.error.unwrap_or(problem));
        // A broken entry's warning would repeat its error.
        warnings.retain(|warning| !error.as_ref().is_some_and(|error| warning.ends_with(error)));
        warnings.extend(status.skipped_tools.iter().map(|note| format!("server `{name}`: {note}")));
        servers.push(ServerCheck {
            name,
            ok: error.is_none(),
            protocol: status.protocol_version,
            tools: tools.len(),
            start_ms: status.start_ms,
            tokens: tokens(tools.iter().map(AsRef::as_ref)),
            stderr: if error.is_some() { status.stderr } else { String::new() },
            error,
        });
    }
    warnings.extend(executor.policy_warnings());
    warnings.extend(executor.package_warnings());
    warnings.extend(executor.repair_cache().await);
    let served = Toolbox::new(executor.clone()).definitions(Duration::from_secs(1)).await;
    let served_tokens = tokens(&served) + Toolbox::INSTRUCTIONS.len() / BYTES_PER_TOKEN;
    let direct_tokens: usize = servers.iter().map(|server| server.tokens).sum();
    let (ok, tokens_saved) =
        (servers.iter().all(|server| server.ok), direct_tokens.saturating_sub(served_tokens));
    Checkup { ok, config, servers, direct_tokens, served_tokens, tokens_saved, warnings }
}

/// Counts the parts of a definition that clients pass on to a model.
fn tokens<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> usize {
    let shown = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema});
    tools.into_iter().map(|tool| shown(tool).to_string().len()).sum::<usize>() / BYTES_PER_TOKEN
}

fn render(checkup: &Checkup) -> String {
    let Some(config) = &checkup.config else {
        let warnings = checkup.warnings.iter().map(|warning| format!("warning: {warning}\n"));
        let advice =
            "There is no config, so scripts have no tools. `wasm-exec init` imports your clients' servers.\n";
        return warnings.fold(advice.to_owned(), |text, warning| text + &warning);
    };
    let mut lines = vec![format!("Config: {config}"), String::new()];
    let width =
        checkup.servers.iter().map(|server| server.name.chars().count()).fold("server".len(), usize::max);
    let row = |name: &str, status: &str, [protocol, tools, start, tokens]: [&str; 4]| {
        format!("{name:width$}  {status:6}  {protocol:10}  {tools:>5}  {start:>8}  {tokens:>6}")
            .trim_end()
            .to_owned()
    };
    lines.push(match checkup.servers.len() {
        0 => "It has no servers that are switched on.".into(),
        _ => row("server", "status", ["protocol", "tools", "start", "tokens"]),
    });
    for server in &checkup.servers {
        let Some(error) = &server.error else {
            let start = format!("{:.0} ms", server.start_ms.unwrap_or_default());
            let protocol = server.protocol.as_deref().unwrap_or_default();
            lines.push(row(
                &server.name,
                "ok",
                [protocol, &server.tools.to_string(), &start, &server.tokens.to_string()],
            ));
            continue;
        };
        lines.push(row(&server.name, "FAILED", [""; 4]));
        lines.extend(error.lines().map(|line| format!("  {line}")));
        if !error.contains(server.stderr.trim()) {
            lines.extend(server.stderr.lines().map(|line| format!("  | {line}")));
        }
    }
    let Checkup { direct_tokens, served_tokens, tokens_saved, .. } = checkup;
    if *direct_tokens > 0 {
        let tools = count(checkup.servers.iter().map(|server| server.tools).sum(), "tool");
        let saved = if *tokens_saved > 0 { format!("{tokens_saved} saved") } else { "none saved".into() };
        lines.push(format!(
            "\nThe definitions of {tools} take about {direct_tokens} tokens, and wasm-exec's {served_tokens}: {saved} in each request."
        ));
    }
    lines.extend(checkup.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.join("\n") + "\n"
}
