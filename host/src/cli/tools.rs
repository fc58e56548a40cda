//! `wasm-exec tools`.

use std::process::ExitCode;

use serde_json::json;
use wasm_exec::{Detail, Executor, Found, Language, Match, Query};

use super::options::ConfigArgs;
use super::{signals, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    config: ConfigArgs,
    /// How much to say about each tool [default: full for `show`, else description]
    #[arg(long, global = true)]
    detail: Option<Detail>,
    /// The language of signatures: js, ts or python [default: ts]
    #[arg(long, global = true)]
    lang: Option<Language>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tools that scripts may call (the default)
    List {
        /// Only this server's
        server: Option<String>,
    },
    /// Find tools, best first
    Search {
        /// What the tool does, or its name
        #[arg(required = true)]
        query: Vec<String>,
        /// Only on this server
        #[arg(long)]
        server: Option<String>,
        /// The most to show
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: usize,
    },
    /// Show how to call a tool
    Show {
        /// Its name, or an alias
        #[arg(value_name = "SERVER.TOOL")]
        name: String,
    },
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let executor = Executor::new(args.config.load()?)?;

    let outcome = tokio::select! {
        code = signals::interrupted() => Ok(code),
        shown = show(&executor, &args) => shown.map(|()| ExitCode::SUCCESS),
    };
    executor.shutdown().await;
    outcome
}

async fn show(executor: &Executor, args: &Args) -> anyhow::Result<()> {
    let language = args.lang.unwrap_or_default();
    let (key, query, server, limit) = match args.action.as_ref().unwrap_or(&Action::List { server: None }) {
        Action::Show { name } => return show_one(executor, name, args).await,
        Action::List { server } => ("tools", String::new(), server.clone(), usize::MAX),
        Action::Search { query, server, limit } => ("matches", query.join(" "), server.clone(), *limit),
    };
    let mut query = Query::from(query.as_str());
    (query.server, query.detail, query.limit, query.language) = (server, args.detail, Some(limit), language);
    let Found { matches, total, problems, servers, .. } = executor.search(query).await?;
    problems.iter().for_each(|problem| terminal::complain("warning", problem));
    if args.json {
        return terminal::print_json(&json!({key: matches, "total": total, "problems": problems}));
    }
    terminal::print(&render(&matches));
    let remark = match total - matches.len() {
        _ if executor.server_names().is_empty() => {
            "no server has any; `wasm-exec init` imports servers".to_owned()
        }
        _ if let Some(servers) = servers.filter(|servers| !servers.is_empty()) => {
            let found = if total == 0 { "none found" } else { "these are only weak matches" };
            let names: Vec<String> = servers.into_iter().map(|(name, _)| name).collect();
            format!("{found}; `wasm-exec tools list SERVER` lists the tools of {}", names.join(", "))
        }
        _ if total == 0 => "none found".to_owned(),
        0 => return Ok(()),
        more => format!("{more} more match; raise `--limit` to see them"),
    };
    terminal::complain("tools", &remark);
    Ok(())
}

async fn show_one(executor: &Executor, name: &str, args: &Args) -> anyhow::Result<()> {
    let detail = args.detail.unwrap_or(Detail::Full);
    let found = executor.describe(name, detail, args.lang.unwrap_or_default()).await?;
    if args.json {
        return terminal::print_json(&found);
    }
    terminal::print(&render(&[found]));
    Ok(())
}

fn render(matches: &[Match]) -> String {
    /// One long name should not push every description off the screen.
    const MAX_NAME_WIDTH: usize = 48;
    let name = |found: &Match| format!("{}.{}", found.server, found.tool);
    let width =
        matches.iter().map(|found| name(found).chars().count()).max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let entry = |found: &Match| match (&found.signature, found.description.as_deref().unwrap_or_default()) {
        (Some(signature), _) => format!("{signature}\n"),
        (None, "") => format!("{}\n", name(found)),
        (None, description) => format!("{:width$}  {description}\n", name(found)),
    };
    let gap = if matches.iter().any(|found| found.signature.is_some()) { "\n" } else { "" };
    matches.iter().map(entry).collect::<Vec<_>>().join(gap)
}
