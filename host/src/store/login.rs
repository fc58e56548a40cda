//! A login on disk: one owner-only file for each server address.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use crate::store::Home;
use crate::tool::Secret;
use crate::util::disk::{create_private_dir, private_file, write_atomically};

pub(crate) const FORMAT_VERSION: u32 = 1;

/// All that it takes to renew a token without asking the MCP server anything.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub version: u32,
    pub resource: String,
    pub token_endpoint: String,
    pub client_id: String,
    #[serde(default, with = "optional_secret")]
    pub client_secret: Option<Secret>,
    /// `client_secret_post`, as opposed to `client_secret_basic`.
    pub secret_in_body: bool,
    pub scopes: Vec<String>,
    #[serde(with = "secret")]
    pub access_token: Secret,
    #[serde(default, with = "optional_secret")]
    pub refresh_token: Option<Secret>,
    pub renew_at: Option<Timestamp>,
}

impl Login {
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Timestamp::now())
    }

    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        let secrets = [Some(&self.access_token), self.refresh_token.as_ref(), self.client_secret.as_ref()];
        secrets.into_iter().flatten().filter(|secret| !secret.expose().is_empty()).cloned()
    }
}

/// The one place where secrets are meant to be written.
mod secret {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Secret;

    pub fn serialize<S: Serializer>(secret: &Secret, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(secret.expose())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Secret, D::Error> {
        String::deserialize(deserializer).map(Secret::from)
    }
}

mod optional_secret {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Secret;

    pub fn serialize<S: Serializer>(secret: &Option<Secret>, serializer: S) -> Result<S::Ok, S::Error> {
        secret.as_ref().map(Secret::expose).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
        Ok(Option::<String>::deserialize(deserializer)?.map(Secret::from))
    }
}

/// Holds nothing for a user with no home folder.
pub(crate) struct LoginFile {
    login: Option<PathBuf>,
    challenge: Option<PathBuf>,
}

impl LoginFile {
    pub fn new(home: Option<&Home>, server: &Url) -> Self {
        let key = hex::encode(&Sha256::digest(server.as_str())[..16]);
        Self {
            login: home.map(|home| home.data.join("logins").join(format!("{key}.json"))),
            challenge: home.map(|home| home.cache.join("challenges").join(&key)),
        }
    }

    pub fn path(&self) -> anyhow::Result<&Path> {
        self.login.as_deref().context("there is no home folder to keep a login in; set WASM_EXEC_HOME")
    }

    pub fn load(&self) -> anyhow::Result<Option<Login>> {
        let Some(path) = &self.login else { return Ok(None) };
        let grant = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Into::into).and_then(|bytes| parse(&bytes)),
        };
        grant.map(Some).with_context(|| format!("cannot read `{}`", path.display()))
    }

    pub fn save(&self, grant: &Login) -> anyhow::Result<()> {
        let path = self.path()?;
        write_atomically(path, &serde_json::to_vec_pretty(grant)?)
            .with_context(|| format!("cannot write `{}`", path.display()))
    }

    /// Gives whether there was a login. The lock keeps a renewal that is under way from saving it again.
    pub async fn delete(&self) -> anyhow::Result<bool> {
        let path = self.path()?;
        if !path.exists() {
            return Ok(false);
        }
        let _lock = self.lock().await?;
        std::fs::remove_file(path).with_context(|| format!("cannot delete `{}`", path.display()))?;
        Ok(true)
    }

    /// Keeps other tasks and processes from renewing until it is dropped.
    pub async fn lock(&self) -> anyhow::Result<File> {
        let path = self.path()?.with_extension("lock");
        let locking = tokio::task::spawn_blocking(move || {
            path.parent().map(create_private_dir).transpose()?;
            let file = private_file().create(true).write(true).truncate(false).open(&path)?;
            file.lock().map(|()| file)
        });
        locking.await?.context("cannot lock the login's file")
    }

    pub fn challenge(&self) -> Option<String> {
        std::fs::read_to_string(self.challenge.as_ref()?).ok()
    }

    /// A login can do without it, so failing to keep it is no error.
    pub fn save_challenge(&self, challenge: &str) {
        if let Some(path) = &self.challenge
            && self.challenge().as_deref() != Some(challenge)
        {
            let _ = write_atomically(path, challenge.as_bytes());
        }
    }

    pub fn forget_challenge(&self) {
        let _ = self.challenge.as_ref().map(std::fs::remove_file);
    }
}

fn parse(bytes: &[u8]) -> anyhow::Result<Login> {
    const DAMAGED: &str = "it is damaged; delete it and log in again";
    super::versioned::parse(bytes, FORMAT_VERSION.into(), DAMAGED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_format_1() {
        let saved = std::fs::read_to_string("fixtures/upstream/login-v1.json").unwrap();
        let grant = parse(saved.as_bytes()).unwrap();
        assert_eq!(
            grant.secrets().collect::<Vec<_>>(),
            ["example-access", "example-refresh", "example-secret"]
        );
        assert_eq!(serde_json::to_string_pretty(&grant).unwrap(), saved.trim_end());
    }

    #[test]
    fn finds_a_login_where_format_1_put_it() {
        let store = LoginFile::new(
            Some(&Home::under("/home".as_ref())),
            &"https://mcp.example.com/mcp".parse().unwrap(),
        );
        assert_eq!(store.path().unwrap(), "/home/data/logins/7a930d27a3f5c4643da88c1794444840.json");
    }

    #[test]
    fn tells_a_newer_file_from_a_damaged_one() {
        let problem = |text: &str| parse(text.as_bytes()).err().unwrap().to_string();
        assert!(problem(r#"{"version": 2}"#).contains("upgrade"));
        assert!(problem(r#"{"version": 1}"#).contains("damaged"));
    }
}
