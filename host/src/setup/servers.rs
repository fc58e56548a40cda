//! The servers of a config: adding and removing one, forgetting its login, and a switched client's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::clients::Client;
use super::edit::Change;
use super::files::{read_if_present, replace};
use super::rules::ClientRules;
use crate::config::entry::Entry;
use crate::config::resolve::resolve;
use crate::config::variables::Environment;
use crate::config::{Config, Remote, Transport, list, named_file, user_file};
use crate::store::login::SavedLogin;
use crate::store::{Home, Store};

/// The config's settings with the servers that were taken from `client`, and no others.
///
/// The client's rules are read again, for the working directory, so that those of a project and
/// those written since the switch hold too. They can only narrow what the entries allow.
pub fn for_client(config: Config, client: Client) -> anyhow::Result<Config> {
    let path = switched_file(config.path(), client)?;
    let text = read_if_present(&path)?;
    let environment = Environment::of_process();
    ensure!(
        list(&text, Some(&path), &environment)?.0.get("wasmExec").is_none(),
        "`{}` lists only servers; move its `wasmExec` into the config beside it",
        path.display()
    );
    let Config { mut servers, mut warnings, .. } = Config::parse(&text, Some(&path), &environment)?;
    let rules = ClientRules::read(client, &environment);
    for server in servers.iter_mut().filter(|server| !matches!(server.transport, Transport::Broken(_))) {
        let problem = match &rules {
            Err(error) => Some(format!("its rules cannot be read: {error:#}")),
            Ok(rules) => {
                let protection = rules.about(server);
                server.tool_rules.extend(protection.rules);
                protection.refusal.or(protection.obstacle)
            }
        };
        if let Some(problem) = problem {
            let reason = format!("{} does not let wasm-exec serve it here: {problem}", client.title());
            warnings.push(format!("server `{}` cannot be used: {reason}", server.name));
            server.transport = Transport::Broken(reason);
        }
    }
    let flags = config.flags.iter().cloned().chain([client.id().into()]).collect();
    Ok(Config { servers, warnings, flags, ..config })
}

fn switched_file(config: Option<&Path>, client: Client) -> anyhow::Result<PathBuf> {
    let config = config.map(Path::to_owned).or_else(user_file).context("there is no home folder")?;
    let path = client.servers_file(&config);
    ensure!(
        path.exists(),
        "there is no `{}`, so {} has not been switched to this config; run `wasm-exec init --switch {}`",
        path.display(),
        client.title(),
        client.id()
    );
    Ok(path)
}

/// The file that other commands read for the same `--config` and `--client`.
pub(super) fn file_to_edit(
    flag: Option<&Path>,
    client: Option<Client>,
    environment: &Environment,
) -> anyhow::Result<PathBuf> {
    let path = named_file(flag).or_else(user_file);
    let path = path.context("there is no home folder; set WASM_EXEC_HOME, or pass `--config`")?;
    let path = std::path::absolute(environment.expand_tilde(&path.to_string_lossy()))?;
    match client {
        Some(client) => switched_file(Some(&path), client),
        None => Ok(path),
    }
}

/// The clients in whose layouts a config may keep its servers. The first has our own.
const LAYOUTS: [Client; 5] = [Client::Cursor, Client::VsCode, Client::Codex, Client::Zed, Client::Opencode];

/// Adds an entry, given in our own form. Gives the file, and what the server lacks before it can start.
pub fn add_server(
    config: Option<&Path>,
    client: Option<Client>,
    name: &str,
    entry: Value,
) -> anyhow::Result<(PathBuf, Option<String>)> {
    ensure!(
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)),
        "a server's name has letters, digits, `-` and `_`, and starts with a letter or a digit"
    );
    let environment = Environment::of_process().in_folder(PathBuf::new());
    let path = file_to_edit(config, client, &environment)?;
    let text = read_if_present(&path)?;
    let (root, _) = list(&text, Some(&path), &environment)?;
    ensure!(
        LAYOUTS.iter().all(|layout| layout.servers(&root).get(name).is_none()),
        "`{}` has a server `{name}` already; `wasm-exec remove` it first, or choose another name",
        path.display()
    );
    let alone = serde_json::json!({"mcpServers": {name: &entry}}).to_string();
    let Some((_, read)) = list(&alone, None, &environment)?.1.entries.pop() else {
        bail!("that command is wasm-exec itself, which would start itself without end");
    };
    let read: Entry = read?;
    let is_complete = !entry.to_string().contains('$');
    let problem = match resolve(name.to_owned(), Ok(read.clone()), &environment).transport {
        Transport::Broken(reason) if is_complete => bail!("`{name}` was not added: {reason}"),
        Transport::Broken(reason) => Some(reason),
        _ => None,
    };
    let layout = LAYOUTS.into_iter().find(|layout| layout.servers(&root).is_object()).unwrap_or(LAYOUTS[0]);
    let set = vec![(name.to_owned(), layout.entry(&read))];
    replace(&path, Change { section: layout.section(&root), set, ..Change::default() }.apply(&text, &path)?)?;
    Ok((path, problem))
}

/// Removes an entry, and gives the file that had it.
pub fn remove_server(config: Option<&Path>, client: Option<Client>, name: &str) -> anyhow::Result<PathBuf> {
    let environment = Environment::of_process();
    let path = file_to_edit(config, client, &environment)?;
    let before = read_if_present(&path)?;
    let (root, _) = list(&before, Some(&path), &environment)?;
    let mut text = before.clone();
    for layout in LAYOUTS.into_iter().filter(|layout| layout.servers(&root).get(name).is_some()) {
        let change =
            Change { section: layout.section(&root), remove: vec![name.to_owned()], ..Change::default() };
        text = change.apply(&text, &path)?;
    }
    ensure!(text != before, "`{}` has no server `{name}`; `wasm-exec doctor` lists them", path.display());
    replace(&path, text)?;
    Ok(path)
}

/// Deletes the saved login to a server. Gives whether there was one.
pub async fn log_out(config: &Config, name: &str) -> anyhow::Result<bool> {
    let server = config.servers.iter().find(|server| server.name == name);
    let server = server
        .with_context(|| format!("the config has no server `{name}`; `wasm-exec doctor` lists them"))?;
    match &server.transport {
        transport if let Some(remote) = transport.remote() => {
            saved_login(remote, &config.open_store(Home::locate().as_ref())?)?.delete().await
        }
        Transport::Broken(reason) => bail!("the address of `{name}` cannot be told: {reason}"),
        _ => bail!("`{name}` has no login: it takes its credentials from its entry"),
    }
}

pub(super) fn saved_login(remote: &Remote, store: &Store) -> anyhow::Result<SavedLogin> {
    Ok(SavedLogin::new(store, &remote.url.expose().parse()?))
}
