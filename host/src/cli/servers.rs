//! `wasm-exec add` and `wasm-exec remove`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::ValueEnum;
use serde_json::{Map, Value, json};
use wasm_exec::Config;
use wasm_exec::setup::{self, Client};

use super::options::ConfigArgs;
use super::terminal;
use crate::util::text::escape_controls;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true).multiple(true))]
pub(crate) struct AddArgs {
    /// What scripts will call it, as in `servers.NAME`
    name: String,
    /// The address of a remote server, or with `--openapi` that of the API
    #[arg(long, group = "server", conflicts_with = "command")]
    url: Option<String>,
    /// The OpenAPI or Swagger document of an HTTP API
    #[arg(long, value_name = "FILE_OR_URL", group = "server", conflicts_with = "command")]
    openapi: Option<String>,
    /// A header for a remote server. Write a secret as '${VARIABLE}' to keep it out of the file
    #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command")]
    header: Vec<String>,
    /// A variable for a program
    #[arg(long, value_name = "NAME=VALUE", conflicts_with_all = ["url", "openapi"])]
    env: Vec<String>,
    #[command(flatten)]
    config: ConfigArgs,
    /// The program to start, and its arguments
    #[arg(last = true, group = "server")]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct RemoveArgs {
    /// The server's name in the config
    name: String,
    #[command(flatten)]
    config: ConfigArgs,
}

pub(crate) fn add(args: &AddArgs) -> anyhow::Result<ExitCode> {
    let AddArgs { name, config, .. } = args;
    let (path, problem) = setup::add_server(config.config.as_deref(), config.client, name, entry(args)?)?;
    let mut said = format!("Added `{name}` to {}\n", path.display());
    if let Some(problem) = problem {
        said += &format!("It cannot start yet: {problem}\n");
    }
    for (client, _) in switched_clients(config) {
        said += &format!(
            "{} has its own servers. To add it there, pass `--client {}`.\n",
            client.title(),
            client.id()
        );
    }
    said += &format!("Check that it starts: wasm-exec doctor{}\n", config.as_flags());
    terminal::print(&escape_controls(&said));
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn remove(RemoveArgs { name, config }: &RemoveArgs) -> anyhow::Result<ExitCode> {
    let path = setup::remove_server(config.config.as_deref(), config.client, name)?;
    let mut said = format!("Removed `{name}` from {}\n", path.display());
    for (client, its_config) in switched_clients(config) {
        if its_config.server_names().any(|server| server == name) {
            said += &format!(
                "{} still has it. To remove it there, pass `--client {}`.\n",
                client.title(),
                client.id()
            );
        }
    }
    terminal::print(&escape_controls(&said));
    Ok(ExitCode::SUCCESS)
}

fn entry(args: &AddArgs) -> anyhow::Result<Value> {
    // The messages quote nothing, since any value may be a credential.
    let pairs = |texts: &[String], separator| -> Option<Map<String, Value>> {
        let pair = |text: &String| {
            text.split_once(separator)
                .map(|(name, value): (&str, &str)| (name.trim().to_owned(), value.trim_start().into()))
        };
        texts.iter().map(pair).collect()
    };
    let Some((command, rest)) = args.command.split_first() else {
        let headers = pairs(&args.header, ':').context("write `--header` as 'Name: value'")?;
        let document = match &args.openapi {
            Some(file) if !file.contains("://") && !file.starts_with(['$', '~']) => {
                anyhow::ensure!(Path::new(file).is_file(), "there is no file `{file}`");
                Some(std::path::absolute(file)?.display().to_string())
            }
            other => other.clone(),
        };
        return Ok(json!({"url": args.url, "openapi": document, "headers": headers}));
    };
    let env = pairs(&args.env, '=').context("write `--env` as NAME=value")?;
    let mut entry = json!({"command": command, "args": rest, "env": env});
    // A client starts us in another folder, where a relative path would mean something else.
    let is_here = |word: &str| Path::new(word).is_relative() && Path::new(word).exists();
    let mut values = rest.iter().filter_map(|word| word.rsplit('=').next());
    if (command.contains(std::path::is_separator) && is_here(command)) || values.any(is_here) {
        entry["cwd"] = std::env::current_dir()?.display().to_string().into();
    }
    Ok(entry)
}

/// The clients that a change to the config itself does not reach.
fn switched_clients(args: &ConfigArgs) -> Vec<(Client, Config)> {
    let (None, Ok(config)) = (args.client, Config::discover(args.config.as_deref())) else {
        return Vec::new();
    };
    let switched = |client: &Client| Some((*client, setup::for_client(config.clone(), *client).ok()?));
    Client::value_variants().iter().filter_map(switched).collect()
}
