//! `wasm-exec login` and `wasm-exec logout`.

use std::process::{Command, ExitCode, Stdio};

use wasm_exec::Executor;

use super::options::ConfigArgs;
use super::terminal;

const DESKTOP_OPENER: &[&str] = if cfg!(target_os = "macos") {
    &["open"]
} else if cfg!(windows) {
    &["rundll32", "url.dll,FileProtocolHandler"]
} else {
    &["xdg-open"]
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's name in the config
    server: String,
    #[command(flatten)]
    config: ConfigArgs,
}

pub(crate) async fn main(Args { server: name, config }: Args) -> anyhow::Result<ExitCode> {
    let executor = Executor::new(config.load()?)?;
    let outcome = executor.log_in(&name, &visit).await;
    executor.shutdown().await;
    let count = outcome?;
    terminal::print(&format!(
        "Logged in to `{name}`, which has {count} tool{}.\n",
        if count == 1 { "" } else { "s" }
    ));
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn log_out(Args { server: name, config }: Args) -> anyhow::Result<ExitCode> {
    terminal::print(&if wasm_exec::setup::log_out(&config.load()?, &name).await? {
        format!(
            "Logged out of `{name}`. A wasm-exec that is running keeps its token until that expires, so restart it.\n\
            The grant itself can be revoked only at the provider.\n"
        )
    } else {
        format!("There was no login to `{name}`.\n")
    });
    Ok(ExitCode::SUCCESS)
}

/// The address is printed too, since there may be no browser to open.
fn visit(page: &str) {
    terminal::complain("login", &format!("continue in your browser, at\n\n{page}\n"));
    let chosen = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty());
    let mut browser = Command::new(chosen.as_deref().unwrap_or(DESKTOP_OPENER[0].as_ref()));
    if chosen.is_none() {
        browser.args(&DESKTOP_OPENER[1..]);
    }
    browser.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
}
