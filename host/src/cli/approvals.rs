//! `wasm-exec approvals`: the calls of background runs that wait for a person.

use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::json;
use wasm_exec::{Answered, Approval, Executor, PendingApproval};

use super::options::ConfigArgs;
use super::terminal;
use crate::util::text::{escape_controls, show_json};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    config: ConfigArgs,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each call that waits, whole (the default)
    List,
    /// Let a call be made
    Approve {
        /// As it is listed: RUN:CALL
        call: String,
        /// Allow its tool for the rest of the run
        #[arg(long)]
        remember: bool,
    },
    /// Refuse a call. Its script gets a `ToolError`
    Refuse {
        /// As it is listed: RUN:CALL
        call: String,
    },
}

pub(crate) async fn main(args: Args) -> anyhow::Result<ExitCode> {
    let executor = Executor::new(args.config.load()?)?;
    let (name, approval) = match args.action.unwrap_or(Action::List) {
        Action::Approve { call, remember } => (call, Approval::of(true, remember)),
        Action::Refuse { call } => (call, Approval::Refused),
        Action::List => {
            match &executor.approvals().await?[..] {
                waiting if args.json => terminal::print_json(&json!({"approvals": waiting}))?,
                [] => terminal::print("No call waits for approval.\n"),
                waiting => terminal::print(&escape_controls(
                    &waiting.iter().map(|call| render(call, &args.config)).collect::<String>(),
                )),
            }
            return Ok(ExitCode::SUCCESS);
        }
    };
    let named = name.split_once(':').and_then(|(run, call)| Some((run, call.parse().ok()?)));
    let (run, call) = named.context("name the call as RUN:CALL; `wasm-exec approvals` lists them")?;
    let answered = executor.answer_approval(run, call, approval).await?;
    executor.shutdown().await;
    match answered {
        Answered::Taken => terminal::print("The run goes on as soon as its server has the answer.\n"),
        Answered::TooLate => bail!("that call has been answered already, or is not the one that waits"),
        Answered::NotFound | Answered::NotAllowed => {
            bail!("that run waits for no approval; `wasm-exec approvals` lists those that do")
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn render(
    PendingApproval { run, call, user, tool, arguments, asked_at, .. }: &PendingApproval,
    config: &ConfigArgs,
) -> String {
    let arguments = show_json(arguments);
    let whose = user.as_ref().map_or(String::new(), |user| format!(" for {user}"));
    format!(
        "{tool}{whose}, since {asked_at:.0}:\n{arguments}\nwasm-exec approvals approve {run}:{call}{}\n\n",
        config.as_flags()
    )
}
