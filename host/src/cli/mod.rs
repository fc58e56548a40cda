//! The command line. Each command parses, calls the executor and renders.

mod approvals;
mod compare;
mod doctor;
mod eval;
mod generate;
mod init;
mod login;
mod options;
mod packages;
mod progress;
#[cfg(target_os = "linux")]
mod reaper;
mod replay;
mod run;
mod sdk;
mod serve;
mod servers;
mod signals;
mod skills;
mod store;
mod telemetry;
mod terminal;
mod tools;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// The config, an input file or the host failed.
const EXIT_HOST: u8 = 125;

/// Runs agent-written code in WebAssembly, with MCP tools as its only way out.
#[derive(Parser)]
#[command(name = "wasm-exec", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script
    Run(Box<run::Args>),
    /// Be an MCP server, on stdio or over HTTP
    Serve(Box<serve::Args>),
    /// Run a trace again, offline, and check that it does the same
    Replay(replay::Args),
    /// Log in to a remote server that uses OAuth
    Login(login::Args),
    /// Delete the saved login to a remote server
    Logout(login::Args),
    /// List, search and show the configured tools
    Tools(tools::Args),
    /// Write typed wrappers for an editor or a type checker
    Generate(generate::Args),
    /// Run a folder of cases against their recorded answers
    Eval(eval::Args),
    /// Import the servers of your MCP clients, and switch a client over or back
    Init(init::Args),
    /// Add a server to the config
    Add(servers::AddArgs),
    /// Remove a server from the config
    Remove(servers::RemoveArgs),
    /// Add, remove, list and install the PyPI and npm packages that scripts may import
    Packages(packages::Args),
    /// Start each configured server, and show how it is
    Doctor(doctor::Args),
    /// List, show and remove saved skills
    Skills(skills::Args),
    /// Show and answer the calls of background runs that wait for approval
    Approvals(approvals::Args),
    /// Work on the database that replicas share
    Store(store::Args),
    /// Have a model do a task with direct calls and with code, and compare the cost
    Compare(compare::Args),
    /// Be the child process of the Python or TypeScript SDK
    #[command(hide = true)]
    Sdk,
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

/// Parses the arguments and runs the command.
pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    start_logging();
    #[cfg(target_os = "linux")]
    if std::process::id() == 1 {
        match reaper::supervise() {
            Ok(code) => return code,
            Err(error) => {
                tracing::warn!("orphans will not be collected ({error}); start the container with `--init`")
            }
        }
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return_large_buffers();
    let runs_scripts = matches!(command, Command::Run(_) | Command::Serve(_) | Command::Compare(_));
    let _exporter = runs_scripts.then(telemetry::start).map(|started| {
        started.inspect_err(|error| terminal::complain("warning", &format!("no span is exported: {error:#}")))
    });
    let mut builder = match command {
        // One script needs one thread, and starts sooner without a pool of them.
        Command::Run(_) | Command::Replay(_) => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    // A busy guest yields without ever leaving its thread idle, which is when I/O is otherwise polled.
    let outcome = builder.enable_all().event_interval(4).build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(command));
        // A read from the terminal may still be blocking a thread.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        terminal::complain("error", &format!("{error:#}"));
        ExitCode::from(EXIT_HOST)
    })
}

/// For the commands that run scripts against the user's servers.
fn executor(config: wasm_exec::Config) -> wasm_exec::Builder {
    wasm_exec::Executor::builder().config(config).ambient().spans(telemetry::spans())
}

async fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::main(*args).await,
        Command::Serve(args) => serve::main(*args).await,
        Command::Sdk => sdk::main().await,
        Command::Compare(args) => compare::main(args).await,
        Command::Replay(args) => replay::main(args).await,
        Command::Login(args) => login::main(args).await,
        Command::Tools(args) => tools::main(args).await,
        Command::Generate(args) => generate::main(args).await,
        Command::Eval(args) => eval::main(args).await,
        Command::Init(args) => init::main(&args).await,
        Command::Add(args) => servers::add(&args),
        Command::Remove(args) => servers::remove(&args),
        Command::Packages(args) => packages::main(args).await,
        Command::Logout(args) => login::log_out(args).await,
        Command::Doctor(args) => doctor::main(args).await,
        Command::Approvals(args) => approvals::main(args).await,
        Command::Store(args) => store::main(&args),
        Command::Skills(args) => skills::main(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wasm-exec", &mut script);
            terminal::print(&String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Only our own events are logged: libraries log requests, which can hold credentials.
fn start_logging() {
    let level = std::env::var("WASM_EXEC_LOG").ok().and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("wasm_exec", level.unwrap_or(LevelFilter::WARN));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).without_time();
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(ours)).ok();
}

/// Once glibc has freed one large buffer it keeps the next ones for itself, so a server that had
/// met a few large results would hold hundreds of megabytes for good. A fixed threshold stops that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the allocator's settings have no safe interface")]
fn return_large_buffers() {
    // SAFETY: `mallopt` takes no pointer, and no other thread has started yet.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 512 * 1024) };
}
