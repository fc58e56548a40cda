//! Decides which of a client's servers can stand behind wasm-exec: those that work here, under the same rules.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::clients::Client;
use super::rules::{ClientRules, Protection};
use super::servers::saved_login;
use crate::config::client_rules::members;
use crate::config::entry::Entry;
use crate::config::resolve::resolve;
use crate::config::tool_rules::Verdict;
use crate::config::variables::Environment;
use crate::config::{Config, ServerConfig, Transport};
use crate::executor::Executor;
use crate::store::{Home, Store};
use crate::tool::Tool;

pub(super) struct Selector {
    client: Client,
    environment: Environment,
    /// Those that hold in every project. They are copied into the entries.
    rules: ClientRules,
    /// Those of the projects that we know of. They are read again whenever the client starts us there.
    projects: Vec<ClientRules>,
    /// What the client does about us.
    own: Protection,
}

pub(super) struct Selected {
    pub entry: Entry,
    pub tools: Vec<Arc<Tool>>,
}

impl Selector {
    /// Fails if the client would not run scripts, since it would be left with no tools.
    pub fn new(
        client: Client,
        root: &Value,
        own: &ServerConfig,
        environment: &Environment,
    ) -> anyhow::Result<Self> {
        let rules = ClientRules::read(client, &environment.in_folder(PathBuf::new()))?;
        let own = rules.about(own);
        if let Some(refusal) = &own.refusal {
            bail!(
                "it would not start a server named `wasm-exec`: {refusal}; allow that one, and switch again"
            );
        }
        ensure!(
            own.rules.verdict("execute_code") != Verdict::Deny,
            "its rules deny the tools of a server named `wasm-exec`; allow those, and switch again"
        );
        let folders = members(&root["projects"]).map(|(folder, _)| PathBuf::from(folder));
        let folders = folders.chain([environment.working_dir.clone()]);
        let projects = folders.flat_map(|folder| ClientRules::read(client, &environment.in_folder(folder)));
        Ok(Self { client, environment: environment.clone(), rules, projects: projects.collect(), own })
    }

    pub fn asks_before_scripts(&self) -> bool {
        let own = &self.own;
        own.prompts.verdict("execute_code").max(own.rules.verdict("execute_code")) != Verdict::Allow
    }

    /// Starts the servers that may move, all at once. The errors say why the others stay.
    pub async fn select(
        &self,
        entries: Vec<(String, anyhow::Result<Entry>)>,
    ) -> anyhow::Result<Vec<(String, anyhow::Result<Selected>)>> {
        let mut servers = Vec::new();
        let mut carried = Vec::new();
        for (name, entry) in entries {
            let entry = entry.and_then(|entry| self.carry_rules(&name, entry));
            if let Ok(entry) = &entry {
                servers.push(resolve(name.clone(), Ok(entry.clone()), &self.environment));
            }
            carried.push((name, entry));
        }
        let mut listed = list_tools(servers).await?.into_iter();
        let mut check = |entry: Entry| {
            let tools = listed.next().context("it was not started")??;
            ensure!(!tools.is_empty(), "it has no tool that may be called");
            let asks_for = |tool: &&Arc<Tool>| entry.tool_rules.asks_for(&tool.name, tool.is_read_only());
            if let Some(tool) = tools.iter().find(asks_for)
                && !self.client.relays_questions()
            {
                bail!(
                    "`{}` needs your consent, and this client may not show wasm-exec's questions",
                    tool.name
                );
            }
            Ok(Selected { entry, tools })
        };
        Ok(carried.into_iter().map(|(name, entry)| (name, entry.and_then(&mut check))).collect())
    }

    fn carry_rules(&self, name: &str, mut entry: Entry) -> anyhow::Result<Entry> {
        if let Some(key) = &entry.unsupported_auth {
            bail!("it signs in with `{key}`, which only the client can do");
        }
        let written = json!(entry).to_string();
        ensure!(
            !written.contains("${WASM_EXEC_INPUT_"),
            "it reads an `input`, whose value only the client has"
        );
        ensure!(
            self.client != Client::ClaudeDesktop || !written.contains("${"),
            "it names a variable, and this client would start wasm-exec without it"
        );
        // Our working directory might be the home folder, of which the server would then have the run.
        let is_editor = matches!(self.client, Client::Cursor | Client::VsCode | Client::Windsurf);
        ensure!(
            !is_editor || !written.contains("${cwd"),
            "it depends on the open workspace, and this client may start wasm-exec in another folder"
        );
        let server = resolve(name.to_owned(), Ok(entry.clone()), &self.environment);
        if let Transport::Broken(reason) = &server.transport {
            bail!("{reason}");
        }
        // Such a server may list its tools to anyone, and refuse only the calls.
        if let Transport::Remote(remote) = &server.transport
            && !entry.oauth.is_empty()
        {
            ensure!(
                saved_login(remote, &Store::embedded(Home::locate().as_ref(), false))?.load()?.is_some(),
                "the client holds its login; run `wasm-exec login {name}`, and switch again"
            );
        }
        let Protection { rules, prompts, refusal, obstacle, general_hook } = self.rules.about(&server);
        let in_projects = self.projects.iter().filter_map(|rules| rules.about(&server).obstacle);
        if let Some(reason) =
            refusal.into_iter().chain(obstacle).chain(general_hook).chain(in_projects).next()
        {
            bail!("{reason}");
        }
        entry.tool_rules.extend(rules);
        // Nobody would be asked about the script, so we ask about the calls, as the client did.
        if !self.asks_before_scripts() {
            entry.tool_rules.add(prompts);
        }
        Ok(entry)
    }
}

/// Each server's tools, in order, or why it does not start.
pub(super) async fn list_tools(
    servers: Vec<ServerConfig>,
) -> anyhow::Result<Vec<anyhow::Result<Vec<Arc<Tool>>>>> {
    let executor =
        Executor::builder().config(Config { servers, ..Config::default() }).home(Home::locate()).build()?;
    let listings = executor.check_servers().await;
    executor.shutdown().await;
    let outcomes = listings.into_iter().map(|listing| match listing.problem {
        Some(problem) => Err(anyhow::Error::msg(problem)),
        None => Ok(listing.tools),
    });
    Ok(outcomes.collect())
}
