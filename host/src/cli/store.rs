//! `wasm-exec store`: the database that replicas share.

use std::process::ExitCode;

use wasm_exec::Executor;

use super::options::{ConfigArgs, PolicyArgs};
use super::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Copy what is kept in the home folder into the config's `store`. Stop the server first, and give
    /// this command the same config file, working directory and flags
    Import(PolicyArgs),
}

pub(crate) fn main(Args { action: Action::Import(flags), config }: &Args) -> anyhow::Result<ExitCode> {
    let mut config = config.load()?;
    flags.apply(&mut config);
    // Masking would give the store a key of its own, before the home's is copied.
    config.forget_masking();
    for (kind, count) in Executor::new(config)?.import_embedded_store()? {
        terminal::print(&format!("{count:>7}  {kind}\n"));
    }
    Ok(ExitCode::SUCCESS)
}
