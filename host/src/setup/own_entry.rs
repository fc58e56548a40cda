//! The entry with which a client starts wasm-exec.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::clients::Client;
use crate::config::Config;
use crate::config::entry::Entry;
use crate::config::variables::Environment;
use crate::script::Limits;

/// So that a run which times out can say so before the client gives up on it.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(30);

/// They lead to our logins and to the client's rules, and a client may start us without them.
const FOLDER_VARIABLES: [&str; 6] = [
    "WASM_EXEC_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
];

/// The client reached its remote servers with these.
const NETWORK_VARIABLES: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// What to run, in our own form. It serves `client`'s servers, or else all of the config's.
pub(super) fn launch<'a>(
    program: &Path,
    config_path: &Path,
    config: &Config,
    client: Option<Client>,
    servers: impl Iterator<Item = &'a Entry>,
    environment: &Environment,
) -> Entry {
    let mut args = vec!["serve".to_owned(), "--config".to_owned(), config_path.display().to_string()];
    args.extend(client.into_iter().flat_map(|client| ["--client".to_owned(), client.id()]));
    let folder = |name: &str| {
        let path = std::path::absolute(environment.get(name)?).ok()?;
        Some((name.to_owned(), path.display().to_string()))
    };
    let mut env_vars = variables(servers, environment);
    env_vars.extend(
        NETWORK_VARIABLES.map(str::to_owned).into_iter().filter(|name| environment.get(name).is_some()),
    );
    let run_timeout = Limits::default().replaced_by(&config.settings.limits).timeout();
    Entry {
        command: Some(program.display().to_string()),
        args,
        env: FOLDER_VARIABLES.into_iter().filter_map(folder).collect(),
        env_vars,
        // JavaScript's timers overflow after 24 days.
        timeout: Some(run_timeout.min(Duration::from_hours(24 * 20)) + TIMEOUT_MARGIN),
        ..Entry::default()
    }
}

/// The variables that these servers read and that are set here. The client must pass them on to us.
pub(super) fn variables<'a>(
    servers: impl Iterator<Item = &'a Entry>,
    environment: &Environment,
) -> Vec<String> {
    let mut names = BTreeSet::new();
    for entry in servers {
        let text = json!(entry).to_string();
        let references = text.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        names.extend(references.map(str::to_owned).chain(entry.env_vars.iter().cloned()));
    }
    names.into_iter().filter(|name| environment.get(name).is_some()).collect()
}

/// `launch` as the client writes it in `section` of its file.
pub(super) fn written(client: Client, section: &[&str], launch: &Entry) -> Value {
    let mut launch = launch.clone();
    let names = std::mem::take(&mut launch.env_vars);
    // These clients start a server with only a few variables, or without the secret ones.
    for name in &names {
        let reference = match client {
            Client::Gemini => format!("${{{name}:-}}"),
            Client::Cursor | Client::Windsurf => format!("${{env:{name}}}"),
            _ => continue,
        };
        launch.env.insert(name.clone(), reference);
    }
    let mut entry = client.entry(&launch);
    if client == Client::Codex && !names.is_empty() {
        entry["env_vars"] = names.into();
    }
    let seconds = launch.timeout.unwrap_or_default().as_secs();
    match client {
        Client::Opencode if section.len() > 1 => entry["timeout"] = json!({"execution": seconds * 1000}),
        Client::ClaudeCode | Client::Gemini | Client::Opencode => entry["timeout"] = (seconds * 1000).into(),
        Client::Codex => entry["tool_timeout_sec"] = seconds.into(),
        Client::Zed => entry["timeout"] = seconds.into(),
        Client::ClaudeDesktop | Client::Cursor | Client::VsCode | Client::Windsurf => {}
    }
    entry
}

/// An entry that the user may have changed, with the variables of `wanted` that it lacks.
pub(super) fn with_variables_of(present: &Value, wanted: &Value) -> Value {
    let mut entry = present.clone();
    let Some(fields) = entry.as_object_mut() else { return entry };
    for key in ["env", "environment", "env_vars"] {
        let Some(wanted) = wanted.get(key) else { continue };
        match (fields.entry(key).or_insert_with(|| wanted.clone()), wanted) {
            (Value::Object(have), Value::Object(wanted)) => {
                for (name, value) in wanted {
                    have.entry(name).or_insert_with(|| value.clone());
                }
            }
            (Value::Array(have), Value::Array(wanted)) => {
                let missing: Vec<_> = wanted.iter().filter(|name| !have.contains(name)).cloned().collect();
                have.extend(missing);
            }
            _ => {}
        }
    }
    entry
}
