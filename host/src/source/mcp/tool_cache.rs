//! A server's tools as last seen, in memory and in a cache file, so that discovery need start nothing.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Shared, lock};
use crate::config::{ServerConfig, Transport};
use crate::tool::{Tool, Tools};
use crate::util::disk::write_atomically;

const FORMAT_VERSION: u32 = 2;
const CACHE_LIFETIME: Duration = Duration::from_hours(24);

const MAX_SKIPPED_NOTES: usize = 20;

pub(super) struct ToolCache {
    config: Arc<ServerConfig>,
    shared: Arc<Shared>,
    /// Read from the cache file on first use.
    known: OnceLock<Mutex<Option<Known>>>,
}

#[derive(Clone)]
struct Known {
    tools: Tools,
    instructions: Option<Arc<str>>,
    listed_at: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct CacheFile {
    version: u32,
    tools: Tools,
    instructions: Option<Arc<str>>,
}

impl ToolCache {
    pub fn new(config: Arc<ServerConfig>, shared: Arc<Shared>) -> Self {
        Self { config, shared, known: OnceLock::new() }
    }

    /// However old they are.
    pub fn tools(&self) -> Option<Tools> {
        lock(self.known()).as_ref().map(|known| known.tools.clone())
    }

    pub fn recent_tools(&self) -> Option<Tools> {
        let known = lock(self.known()).clone()?;
        known.listed_at.elapsed().is_ok_and(|age| age < CACHE_LIFETIME).then_some(known.tools)
    }

    pub fn instructions(&self) -> Option<Arc<str>> {
        lock(self.known()).as_ref()?.instructions.clone()
    }

    /// Returns the very list that was known before, if this one equals it.
    pub async fn update(self: &Arc<Self>, tools: Tools, instructions: Option<Arc<str>>) -> Tools {
        let same = self.tools().filter(|known| *known == tools);
        let (changed, tools) = (same.is_none() || self.instructions() != instructions, same.unwrap_or(tools));
        let saved =
            CacheFile { version: FORMAT_VERSION, tools: tools.clone(), instructions: instructions.clone() };
        *lock(self.known()) =
            Some(Known { tools: tools.clone(), instructions, listed_at: SystemTime::now() });
        let cache = self.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || cache.save(&saved, changed)).await {
            tracing::debug!(server = self.config.name, %error, "cannot cache the tool list");
        }
        tools
    }

    fn known(&self) -> &Mutex<Option<Known>> {
        self.known.get_or_init(|| Mutex::new(self.load()))
    }

    fn load(&self) -> Option<Known> {
        let path = self.path()?;
        let listed_at = path.metadata().ok()?.modified().ok()?;
        let file: CacheFile = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        (file.version == FORMAT_VERSION).then_some(Known {
            tools: file.tools,
            instructions: file.instructions,
            listed_at,
        })
    }

    fn save(&self, file: &CacheFile, changed: bool) -> std::io::Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let touch = || File::options().append(true).open(&path)?.set_modified(SystemTime::now());
        if !changed && touch().is_ok() {
            return Ok(());
        }
        let text = serde_json::to_string(file)?;
        // A list that repeats a credential is not cached.
        if (self.shared.options.holds_credential)(&text, self.shared.keyring.tokens()) {
            return std::fs::remove_file(path);
        }
        write_atomically(&path, text.as_bytes())
    }

    fn path(&self) -> Option<PathBuf> {
        let home = self.shared.options.home.as_ref()?;
        let mut key =
            Sha256::new_with_prefix(self.config.identity(|secret| secret.expose().to_owned()).to_string());
        // `node server.js` is a different server in each folder.
        if let Transport::Stdio(launch) = &self.config.transport {
            let folder = std::path::absolute(launch.cwd.as_deref().unwrap_or(".".as_ref())).ok()?;
            key.update(folder.as_os_str().as_encoded_bytes());
        }
        Some(home.cache.join("tools").join(hex::encode(&key.finalize()[..16]) + ".json"))
    }
}

/// What a model may use of a `tools/list`.
pub(super) struct Sifted {
    pub tools: Tools,
    /// The names of those that can run only as tasks.
    pub needs_task: HashSet<String>,
    /// A note on each malformed one.
    pub skipped: Vec<String>,
}

pub(super) fn sift(
    mut entries: Vec<Value>,
    config: &ServerConfig,
    check: impl Fn(&Tool) -> Result<(), String>,
) -> Sifted {
    let (mut tools, mut skipped, mut names, mut needs_task) =
        (Vec::new(), Vec::new(), HashSet::new(), HashSet::new());
    for entry in entries.iter_mut().filter(|entry| entry.is_object() && entry["inputSchema"].is_null()) {
        entry["inputSchema"] = json!({"type": "object"});
    }
    for (index, entry) in entries.iter().enumerate() {
        let name = entry["name"].as_str().filter(|name| !name.is_empty());
        if name.is_some_and(|name| !config.offers(name)) || is_for_apps_only(&entry["_meta"]) {
            continue;
        }
        let tool = match Tool::deserialize(entry) {
            _ if name.is_none() => Err("it has no name".to_owned()),
            _ if !entry["inputSchema"].is_object() => Err("its `inputSchema` is not an object".to_owned()),
            Err(_) => Err("its title, description or annotations have the wrong type".to_owned()),
            Ok(_) if !names.insert(name) => Err("an earlier tool has the same name".to_owned()),
            Ok(tool) => check(&tool).map(|()| tool),
        };
        match tool {
            Ok(tool) => {
                if entry["execution"]["taskSupport"] == "required" {
                    needs_task.insert(tool.name.clone());
                }
                tools.push(Arc::new(tool));
            }
            Err(_) if skipped.len() == MAX_SKIPPED_NOTES => {}
            Err(why) => skipped.push(match name.filter(|name| name.len() <= 128) {
                Some(name) => format!("`{name}`: {why}"),
                None => format!("tool {}: {why}", index + 1),
            }),
        }
    }
    Sifted { tools: tools.into(), needs_task, skipped }
}

/// A server's own user interface calls such a tool, when a person clicks. OpenAI's mark came before that of MCP Apps.
fn is_for_apps_only(meta: &Value) -> bool {
    match &meta["ui"]["visibility"] {
        Value::Null => meta["openai/visibility"] == "private",
        Value::Array(audiences) => !audiences.iter().any(|audience| audience == "model"),
        audience => audience != "model",
    }
}
