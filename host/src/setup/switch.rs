//! Makes a client start wasm-exec in place of its servers.
//!
//! Invariant: the client's file is written last, once its servers are known to work from ours.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::clients::Client;
use super::edit::{Change, entry_text};
use super::files::{back_up, read_if_present, replace, set_aside, sha256};
use super::selection::{Selected, Selector, list_tools};
use super::{OWN_NAME, own_entry, own_program};
use crate::config::entry::Entry;
use crate::config::resolve::resolve;
use crate::config::variables::Environment;
use crate::config::{Config, list};
use crate::store::Home;
use crate::store::switch::{Backup, MovedServer, Snapshot, SwitchFile, SwitchRecord};

/// This is a test of whether we start at all, on however slow a machine.
const OWN_START_TIMEOUT: Duration = Duration::from_secs(120);

/// What a switch did.
pub struct Switched {
    /// The servers that the client now reaches through us.
    pub moved: Vec<Moved>,
    /// Each server that stays with the client, and why.
    pub kept: Vec<(String, String)>,
    /// Our file of this client's servers.
    pub servers_file: PathBuf,
    /// A copy of the client's file as it was.
    pub backup: Option<PathBuf>,
    /// Whether the client will ask the person before it runs a script.
    pub asks_before_scripts: bool,
    /// The variables that the client must start us with.
    pub variables: Vec<String>,
}

/// A server that went from the client to us.
pub struct Moved {
    /// Its key in the client's file.
    pub name: String,
    /// How many tools scripts may call.
    pub tools: usize,
    /// Those of them for which a person is asked.
    pub need_consent: Vec<String>,
    /// The client's rules as they are now in the entry, as JSON.
    pub rules: Option<String>,
}

/// Moves the servers that work here into a file of the client's own, beside `config_path`, and has
/// the client start us on that. It starts each of them to find out.
pub async fn switch(client: Client, config_path: &Path) -> anyhow::Result<Switched> {
    let environment = Environment::of_process();
    let config_path = std::path::absolute(config_path)?;
    let config = Config::load(&config_path)?;
    let file = client.file(&environment).context("there is no home folder")?;
    let servers_file = client.servers_file(&config_path);
    let store = SwitchFile::new(&Home::locate().context("there is no home folder")?, &client.id());

    // Outside any project, Claude Code's file lists just the servers of its top level.
    let no_project = environment.in_folder(PathBuf::new());
    let (root, listing) = list(&read_if_present(&file)?, Some(&file), &no_project)?;
    let record = store.load()?;
    check_state(client, &root, record.as_ref(), &file, &servers_file)?;
    let ours = match record {
        Some(_) => read_if_present(&servers_file)?,
        None => String::new(),
    };
    let (our_root, our_listing) = list(&ours, Some(&servers_file), &environment)?;

    let program = own_program::lasting_path()?;
    let launch = |servers: &[&Entry]| {
        own_entry::launch(
            &program,
            &config_path,
            &config,
            Some(client),
            servers.iter().copied(),
            &environment,
        )
    };
    let own = resolve(OWN_NAME.into(), Ok(launch(&[])), &environment);
    let selector = Selector::new(client, &root, &own, &environment)?;
    let mut entries = listing.entries;
    for (name, entry) in &mut entries {
        if our_root["mcpServers"].get(&*name).is_some() {
            *entry = Err(anyhow::anyhow!("`{}` has a server of this name already", servers_file.display()));
        }
    }
    let (mut moving, mut kept) = (Vec::new(), Vec::new());
    for (name, outcome) in selector.select(entries).await? {
        match outcome {
            Ok(selected) => moving.push((name, selected)),
            Err(reason) => kept.push((name, format!("{reason:#}"))),
        }
    }

    let earlier = our_listing.entries.iter().filter_map(|(_, entry)| entry.as_ref().ok());
    let behind: Vec<_> = earlier.chain(moving.iter().map(|(_, selected)| &selected.entry)).collect();
    let launch = launch(&behind);
    let set = moving.iter().map(|(name, selected)| (name.clone(), json!(selected.entry))).collect();
    let start = if ours.is_empty() { "{\n  \"mcpServers\": {}\n}\n" } else { &ours };
    let edited = Change { section: &["mcpServers"], set, ..Change::default() }.apply(start, &servers_file)?;
    let is_first = record.is_none();
    if is_first {
        set_aside(&servers_file)?;
    }
    replace(&servers_file, edited)?;

    let record = record.unwrap_or_else(|| SwitchRecord::new(file, servers_file.clone()));
    let names: Vec<_> = moving.iter().map(|(name, _)| name.clone()).collect();
    let outcome = match check_start(&launch, &environment).await {
        Ok(()) => edit_client(client, &root, names, &launch, record, &store),
        Err(error) => Err(error),
    };
    match &outcome {
        Err(_) if is_first => drop((store.delete(), std::fs::remove_file(&servers_file))),
        Err(_) => replace(&servers_file, &ours)?,
        Ok(_) => {}
    }
    Ok(Switched {
        backup: outcome?,
        variables: own_entry::variables(behind.into_iter(), &environment),
        moved: moving.into_iter().map(describe).collect(),
        kept,
        servers_file,
        asks_before_scripts: selector.asks_before_scripts(),
    })
}

/// A switch goes on only from nothing, or from an earlier one that is still in place.
fn check_state(
    client: Client,
    root: &Value,
    record: Option<&SwitchRecord>,
    file: &Path,
    servers_file: &Path,
) -> anyhow::Result<()> {
    let has_own_entry = client.servers(root).get(OWN_NAME).is_some();
    match record {
        None if has_own_entry => bail!(
            "`{}` has a `{OWN_NAME}` entry that may read another config; remove it, put back any servers \
            that it replaced (see `.backup-N` beside the file), and switch again",
            file.display()
        ),
        Some(record)
            if !has_own_entry || record.client_file != file || record.servers_file != servers_file =>
        {
            bail!(
                "an earlier switch, to `{}`, has not been undone; run `wasm-exec init --undo {}` first",
                record.servers_file.display(),
                client.id()
            )
        }
        _ => Ok(()),
    }
}

/// Starts the new entry as a client would, with few variables, and asks for its tools.
async fn check_start(launch: &Entry, environment: &Environment) -> anyhow::Result<()> {
    let entry = Entry { start_timeout: Some(OWN_START_TIMEOUT), ..launch.clone() };
    for tools in list_tools(vec![resolve(OWN_NAME.into(), Ok(entry), environment)]).await? {
        let tools = tools.context("its new entry does not start")?;
        ensure!(
            tools.iter().any(|tool| tool.name == "execute_code"),
            "its new entry does not offer `execute_code`"
        );
    }
    Ok(())
}

/// Gives the backup, if the file had to change.
fn edit_client(
    client: Client,
    checked_root: &Value,
    names: Vec<String>,
    launch: &Entry,
    mut record: SwitchRecord,
    store: &SwitchFile,
) -> anyhow::Result<Option<PathBuf>> {
    // A client that is running may have written its file while the servers were starting.
    let file = record.client_file.clone();
    let text = read_if_present(&file)?;
    let (root, _) = list(&text, Some(&file), &Environment::default())?;
    let (section, servers) = (client.section(&root), client.servers(&root));
    ensure!(
        servers == client.servers(checked_root),
        "the servers in `{}` changed meanwhile; switch again",
        file.display()
    );
    for name in &names {
        record.moved.retain(|earlier| earlier.name != *name);
        record.moved.push(MovedServer { name: name.clone(), text: entry_text(&text, &file, section, name)? });
    }
    let wanted = own_entry::written(client, section, launch);
    let present = servers.get(OWN_NAME);
    let own = match present {
        Some(present) => own_entry::with_variables_of(present, &wanted),
        None => wanted,
    };
    let mut change = Change { section, remove: names, ..Change::default() };
    if present != Some(&own) {
        change.set.push((OWN_NAME.to_owned(), own));
    } else if change.remove.is_empty() {
        return Ok(None);
    }
    let edited = change.apply(&text, &file)?;
    let mut backup = None;
    if file.exists() {
        let path = back_up(&file)?;
        backup = Some(Backup { sha256: sha256(std::fs::read(&path)?), path });
    }
    let backup_path = backup.as_ref().map(|backup| backup.path.clone());
    record.snapshot = match present {
        None => Some(Snapshot { switched_sha256: sha256(&edited), backup }),
        Some(_) => None,
    };
    store.save(&record)?;
    replace(&file, edited)?;
    Ok(backup_path)
}

fn describe((name, Selected { entry, tools }): (String, Selected)) -> Moved {
    let rules = &entry.tool_rules;
    let asked = tools.iter().filter(|tool| rules.asks_for(&tool.name, tool.is_read_only()));
    Moved {
        name,
        tools: tools.len(),
        need_consent: asked.map(|tool| tool.name.clone()).collect(),
        rules: if rules.is_empty() { None } else { Some(json!(rules).to_string()) },
    }
}
