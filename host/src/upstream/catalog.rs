//! A server's tools as last seen, in memory and in a cache file, so that discovery need start nothing.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::{Shared, lock};
use crate::config::{ServerConfig, Transport};
use crate::storage::write_atomically;
use crate::tool::Tool;

pub(super) type Tools = Arc<[Arc<Tool>]>;

const FORMAT_VERSION: u32 = 1;
const CACHE_LIFETIME: Duration = Duration::from_hours(24);

/// Shorter values are too common in ordinary text to be taken for credentials.
const MIN_SECRET_BYTES: usize = 8;
const MAX_SKIPPED_NOTES: usize = 20;

pub(super) struct Catalog {
    config: Arc<ServerConfig>,
    shared: Arc<Shared>,
    /// Read from the cache file on first use.
    known: OnceLock<Mutex<Option<Known>>>,
}

#[derive(Clone)]
struct Known {
    tools: Tools,
    listed_at: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct CacheFile {
    version: u32,
    tools: Tools,
}

impl Catalog {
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

    /// Returns the very list that was known before, if this one equals it.
    pub async fn update(self: &Arc<Self>, tools: Tools) -> Tools {
        let same = self.tools().filter(|known| *known == tools);
        let (changed, tools) = (same.is_none(), same.unwrap_or(tools));
        *lock(self.known()) = Some(Known { tools: tools.clone(), listed_at: SystemTime::now() });
        let (catalog, saved) = (self.clone(), tools.clone());
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || catalog.save(saved, changed)).await {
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
        (file.version == FORMAT_VERSION).then_some(Known { tools: file.tools, listed_at })
    }

    fn save(&self, tools: Tools, changed: bool) -> std::io::Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let touch = || File::options().append(true).open(&path)?.set_modified(SystemTime::now());
        if !changed && touch().is_ok() {
            return Ok(());
        }
        let text = serde_json::to_string(&CacheFile { version: FORMAT_VERSION, tools })?;
        let mut secrets = possible_secrets(&self.config.transport);
        secrets.extend(lock(&self.shared.tokens).iter().cloned());
        let is_echoed = |secret: &String| {
            let quoted = Value::from(secret.as_str()).to_string();
            secret.len() >= MIN_SECRET_BYTES && text.contains(&quoted[1..quoted.len() - 1])
        };
        if secrets.iter().any(is_echoed) {
            return std::fs::remove_file(path);
        }
        write_atomically(&path, text.as_bytes())
    }

    fn path(&self) -> Option<PathBuf> {
        let home = self.shared.options.home.as_ref()?;
        let mut key = Sha256::new_with_prefix(serde_json::to_vec(&*self.config).ok()?);
        // `node server.js` is a different server in each folder.
        if let Transport::Stdio(launch) = &self.config.transport {
            let folder = std::path::absolute(launch.cwd.as_deref().unwrap_or(".".as_ref())).ok()?;
            key.update(folder.as_os_str().as_encoded_bytes());
        }
        Some(home.cache.join("tools").join(hex::encode(&key.finalize()[..16]) + ".json"))
    }
}

/// The usable tools of a `tools/list`, and a note on each malformed one.
pub(super) fn sift(
    entries: Vec<Value>,
    config: &ServerConfig,
    check: impl Fn(&Tool) -> Result<(), String>,
) -> (Tools, Vec<String>) {
    let (mut tools, mut skipped, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for (index, entry) in entries.iter().enumerate() {
        let name = entry["name"].as_str().filter(|name| !name.is_empty());
        if name.is_some_and(|name| !config.offers(name)) {
            continue;
        }
        // Through text, because serde_json rounds some numbers on the way from one `Value` to another.
        let tool = match serde_json::from_str::<Tool>(&entry.to_string()) {
            _ if name.is_none() => Err("it has no name".to_owned()),
            _ if !entry["inputSchema"].is_object() => Err("its `inputSchema` is not an object".to_owned()),
            Err(_) => Err("its title, description or annotations have the wrong type".to_owned()),
            Ok(_) if !names.insert(name) => Err("an earlier tool has the same name".to_owned()),
            Ok(tool) => check(&tool).map(|()| tool),
        };
        match tool {
            Ok(tool) => tools.push(Arc::new(tool)),
            Err(_) if skipped.len() == MAX_SKIPPED_NOTES => {}
            Err(why) => skipped.push(match name.filter(|name| name.len() <= 128) {
                Some(name) => format!("`{name}`: {why}"),
                None => format!("tool {}: {why}", index + 1),
            }),
        }
    }
    (tools.into(), skipped)
}

/// Errs towards too many: a list that repeats one of these is merely not cached.
fn possible_secrets(transport: &Transport) -> Vec<String> {
    let (values, others): (Vec<&String>, &[String]) = match transport {
        Transport::Stdio(launch) => (launch.env.values().collect(), &launch.args),
        Transport::Remote(remote) => (
            remote.headers.values().chain(&remote.oauth.client_secret).collect(),
            std::slice::from_ref(&remote.url),
        ),
        Transport::Broken(_) => return Vec::new(),
    };
    let mut secrets = Vec::new();
    for value in &values {
        // The last word, for `Bearer …`.
        secrets.extend(value.split_whitespace().last().map(str::to_owned));
    }
    for url in values.into_iter().chain(others).filter_map(|text| Url::parse(text).ok()) {
        let password = url.password().unwrap_or_default();
        secrets.extend([
            password.into(),
            percent_encoding::percent_decode_str(password).decode_utf8_lossy().into(),
        ]);
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    }
    secrets
}
