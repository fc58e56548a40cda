//! `wasm-exec init`: from the clients that a user has to a working setup.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::ValueEnum;
use wasm_exec::setup::{self, Client, Found, Import, Moved, Outcome, PROJECT_FILES, Switched, Undone};

use super::signals;
use crate::util::text::escape_controls;
use crate::util::units::count;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Import from this file, in place of the clients' user-level files
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Also edit this client's own file, after a backup, so that it starts wasm-exec in place of its servers
    #[arg(long, value_name = "CLIENT")]
    switch: Vec<Client>,
    /// Give this client back the servers that `--switch` took from it
    #[arg(long, value_name = "CLIENT", conflicts_with_all = ["from", "switch", "dry_run"])]
    undo: Vec<Client>,
    /// Write to this file, in place of the user-level config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show what would be imported, and write nothing
    #[arg(long, conflicts_with = "switch")]
    dry_run: bool,
}

pub(crate) async fn main(args: &Args) -> anyhow::Result<ExitCode> {
    let mut said = String::new();
    let outcome = tokio::select! {
        code = signals::interrupted() => Ok(code),
        outcome = set_up(args, &mut said) => outcome.map(|()| ExitCode::SUCCESS),
    };
    // What was done before a failure still has to be reported.
    super::terminal::print(&escape_controls(&said));
    outcome
}

async fn set_up(args: &Args, out: &mut String) -> anyhow::Result<()> {
    if !args.undo.is_empty() {
        for &client in &args.undo {
            let undone =
                setup::undo(client).with_context(|| format!("{} was not switched back", client.title()))?;
            show_undo(client, &undone, out)?;
        }
        return Ok(());
    }
    let path = args.config.clone().or_else(setup::user_file);
    let mut import =
        Import::open(&path.context("there is no home folder; set WASM_EXEC_HOME, or pass `--config`")?)?;
    let installed = |client: &Client| Some((*client, import.file_of(*client).filter(|file| file.exists())?));
    let clients: Vec<_> = Client::value_variants().iter().filter_map(installed).collect();

    for file in &args.from {
        let (found, warnings) = import.add(file)?;
        show_servers(&file.display().to_string(), &found, &warnings, out)?;
    }
    if args.from.is_empty() {
        for (client, file) in &clients {
            let (found, warnings) =
                import.add(file).unwrap_or_else(|error| (Vec::new(), vec![format!("{error:#}")]));
            show_servers(&format!("{} ({})", client.title(), file.display()), &found, &warnings, out)?;
        }
        if clients.is_empty() {
            writeln!(out, "No MCP client was found. To import any client's file, pass `--from FILE`.\n")?;
        }
        for file in PROJECT_FILES.into_iter().filter(|file| is_only_of_this_project(file, &clients)) {
            writeln!(out, "This folder has `{file}`. If you trust it: wasm-exec init --from {file}\n")?;
        }
    }

    let (added, path) = (count(import.added_count(), "server"), import.path().display());
    if args.dry_run {
        return Ok(writeln!(out, "Would add {added} to {path}")?);
    }
    import.save()?;
    writeln!(out, "Added {added} to {path}")?;
    let config = args.config.as_ref().map(|_| format!(" --config {path}")).unwrap_or_default();
    for &client in &args.switch {
        let switched = setup::switch(client, import.path()).await;
        let switched = switched.with_context(|| format!("{} was not switched", client.title()))?;
        show_switch(client, &switched, &config, out)?;
    }
    if args.switch.is_empty() {
        show_next_steps(&config, &import, &clients, out)?;
        show_variables(&import.variables(), out)?;
        writeln!(out, "\nCheck that the servers start: wasm-exec doctor{config}")?;
    }
    if let Some(copy) = setup::lasting_copy() {
        let copy = copy.display();
        writeln!(out, "\nThis wasm-exec is in a cache that may be cleaned, so clients start a copy: {copy}")?;
        writeln!(out, "To upgrade that, run `init` from a newer version.")?;
    }
    Ok(())
}

fn is_only_of_this_project(file: &str, clients: &[(Client, PathBuf)]) -> bool {
    let real_path = |path: &Path| path.canonicalize().ok();
    real_path(Path::new(file))
        .is_some_and(|file| !clients.iter().any(|(_, other)| real_path(other).as_ref() == Some(&file)))
}

fn show_servers(title: &str, found: &[Found], warnings: &[String], out: &mut String) -> std::fmt::Result {
    writeln!(out, "{title}")?;
    let width =
        |text: fn(&Found) -> &str| found.iter().map(|server| text(server).chars().count()).max().unwrap_or(0);
    let (name_width, target_width) = (width(|server| &server.name), width(|server| &server.target));
    for Found { name, target, outcome } in found {
        let outcome = match outcome {
            Outcome::Added => "new".into(),
            Outcome::AddedButBroken(reason) => format!("new, but {reason}"),
            Outcome::AlreadyThere => "already imported".into(),
            Outcome::NameTaken => "skipped: the config has a different entry of this name".into(),
            Outcome::Unusable(reason) => format!("skipped: {reason}"),
        };
        writeln!(out, "  {name:name_width$}  {target:target_width$}  {outcome}")?;
    }
    for warning in warnings {
        writeln!(out, "  warning: {warning}")?;
    }
    if found.is_empty() && warnings.is_empty() {
        writeln!(out, "  no servers to import")?;
    }
    writeln!(out)
}

fn show_switch(client: Client, switched: &Switched, config: &str, out: &mut String) -> std::fmt::Result {
    let (title, id) = (client.title(), client.id());
    writeln!(out, "\n{title} will start wasm-exec once you restart it.")?;
    if !switched.moved.is_empty() {
        writeln!(out, "\nNow behind wasm-exec, for {title} alone ({}):", switched.servers_file.display())?;
    }
    for Moved { name, tools, need_consent, rules } in &switched.moved {
        writeln!(out, "  {name}: {}", count(*tools, "tool"))?;
        if let Some(rules) = rules {
            writeln!(out, "    its rules: {rules}")?;
        }
        if !need_consent.is_empty() {
            writeln!(out, "    wasm-exec asks you before: {}", need_consent.join(", "))?;
        }
    }
    if !switched.kept.is_empty() {
        writeln!(out, "\nLeft with {title}:")?;
    }
    for (name, reason) in &switched.kept {
        writeln!(out, "  {name}: {}", reason.replace('\n', "\n    "))?;
    }
    writeln!(out, "\nWhat consent means now:")?;
    for line in consent(client, switched) {
        writeln!(out, "  {line}")?;
    }
    if matches!(client, Client::ClaudeDesktop | Client::Cursor | Client::Windsurf) {
        writeln!(out, "\n{title} has no setting for how long it waits, so it may give up on a long script.")?;
    }
    show_variables(&switched.variables, out)?;
    writeln!(out)?;
    if let Some(backup) = &switched.backup {
        writeln!(out, "Backup: {}", backup.display())?;
    }
    writeln!(out, "To check its servers: wasm-exec doctor{config} --client {id}")?;
    writeln!(out, "To go back: wasm-exec init --undo {id}")
}

fn consent(client: Client, switched: &Switched) -> Vec<String> {
    let title = client.title();
    let mut lines = vec!["What its settings files denied is still denied.".to_owned()];
    if switched.asks_before_scripts {
        lines.push(format!(
            "Where {title} asked about each call, it now asks once about each script (`execute_code`)."
        ));
        lines.push(
            "A yes covers every call in that script, and \"always allow\" covers all later scripts.".into(),
        );
    } else {
        lines.push(format!("{title} runs scripts without asking you."));
    }
    if switched.moved.iter().any(|server| !server.need_consent.is_empty()) {
        lines.push(format!(
            "For the tools named above, wasm-exec asks you in any case. If {title} cannot show the question, the call is denied."
        ));
    }
    if matches!(client, Client::ClaudeDesktop | Client::Cursor | Client::VsCode | Client::Windsurf) {
        lines.push(format!(
            "wasm-exec cannot read what you switched off or blocked in {title}'s own windows. Before you restart it, \
            give each such server `\"disabled\": true` or `toolRules` in {}.",
            switched.servers_file.display()
        ));
    }
    lines
}

fn show_undo(client: Client, undone: &Undone, out: &mut String) -> std::fmt::Result {
    let (title, file) = (client.title(), undone.client_file.display());
    writeln!(out, "{title} ({file}) will stop using wasm-exec once you restart it.")?;
    if !undone.restored.is_empty() {
        writeln!(out, "  Back in the client: {}", undone.restored.join(", "))?;
    }
    for (name, reason) in &undone.set_aside {
        writeln!(out, "  Not put back: {name}, since {reason}")?;
    }
    if let Some(backup) = &undone.servers_backup {
        writeln!(
            out,
            "  Its servers as wasm-exec had them, with any changes of yours: {}",
            backup.display()
        )?;
    }
    writeln!(out, "  Only {title}'s own rules apply from then on.")
}

fn show_variables(variables: &[String], out: &mut String) -> std::fmt::Result {
    if variables.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nThe client must start wasm-exec with these variables set: {}", variables.join(", "))
}

fn show_next_steps(
    config: &str,
    import: &Import,
    clients: &[(Client, PathBuf)],
    out: &mut String,
) -> anyhow::Result<()> {
    if !clients.is_empty() {
        writeln!(out, "\nSwitch a client over. This puts its own servers behind wasm-exec, with its rules:")?;
    }
    for (client, _) in clients {
        writeln!(out, "  wasm-exec init --switch {}{config}", client.id())?;
    }
    let (lead, client) = match clients.first() {
        Some((client, _)) => {
            (format!("Or give a client every server above by hand, as for {}", client.title()), *client)
        }
        None => ("Add this to your client's config".into(), Client::ClaudeCode),
    };
    Ok(writeln!(out, "\n{lead}:\n{}", import.snippet(client)?.trim_end())?)
}
