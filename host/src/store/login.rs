//! A login as it is stored: one item for each server address.

use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Area, Claim, Collection, Log, Put, Store};
use crate::tool::Secret;
use crate::util::disk;

pub(crate) const FORMAT_VERSION: u32 = 1;
const LOCK_RETRY: Duration = Duration::from_millis(25);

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

pub(crate) struct SavedLogin {
    logins: Collection,
    challenges: Collection,
    key: String,
}

impl SavedLogin {
    pub fn new(store: &Store, server: &Url) -> Self {
        let key = hex::encode(&Sha256::digest(server.as_str())[..16]);
        Self { logins: store.collection(Area::Logins), challenges: store.collection(Area::Challenges), key }
    }

    pub fn ensure_lasting(&self) -> anyhow::Result<()> {
        ensure!(self.logins.is_lasting(), "there is no home folder to keep a login in; set WASM_EXEC_HOME");
        Ok(())
    }

    pub fn is_shared(&self) -> bool {
        self.logins.is_shared()
    }

    fn name(&self) -> String {
        format!("{}.json", self.key)
    }

    fn failed_to(&self, verb: &str) -> String {
        format!("cannot {verb} `{}`", self.logins.locate(&self.name()))
    }

    pub fn load(&self) -> anyhow::Result<Option<Login>> {
        let read =
            || disk::blocking(|| self.logins.get(&self.name()))?.map(|bytes| parse(&bytes)).transpose();
        read().with_context(|| self.failed_to("read"))
    }

    pub fn save(&self, grant: &Login) -> anyhow::Result<()> {
        let saved = self.logins.put(&self.name(), &serde_json::to_vec_pretty(grant)?, Put::Replace);
        saved.map(drop).with_context(|| self.failed_to("write"))
    }

    /// Gives whether there was a login. The lock keeps a renewal that is under way from saving it again.
    pub async fn delete(&self) -> anyhow::Result<bool> {
        self.ensure_lasting()?;
        if disk::blocking(|| self.logins.get(&self.name()))?.is_none() {
            return Ok(false);
        }
        let _lock = self.lock().await?;
        disk::blocking(|| self.logins.delete(&self.name())).with_context(|| self.failed_to("delete"))
    }

    /// Keeps other tasks and processes from renewing until it is dropped.
    pub async fn lock(&self) -> anyhow::Result<Box<dyn Log>> {
        let name = format!("{}.lock", self.key);
        loop {
            match disk::blocking(|| self.logins.claim(&name, true)).context("cannot lock the login")? {
                Claim::Held(lock) => return Ok(lock),
                _ => tokio::time::sleep(LOCK_RETRY).await,
            }
        }
    }

    pub fn challenge(&self) -> Option<String> {
        String::from_utf8(disk::blocking(|| self.challenges.get(&self.key)).ok()??).ok()
    }

    /// A login can do without it, so failing to keep it is no error.
    pub fn save_challenge(&self, challenge: &str) {
        if self.challenge().as_deref() != Some(challenge) {
            self.challenges.put(&self.key, challenge.as_bytes(), Put::Cache).ok();
        }
    }

    pub fn forget_challenge(&self) {
        self.challenges.delete(&self.key).ok();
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
        let store = Store::embedded(Some(&crate::store::Home::under("/home".as_ref())), false);
        let login = SavedLogin::new(&store, &"https://mcp.example.com/mcp".parse().unwrap());
        assert_eq!(
            login.logins.locate(&login.name()),
            "/home/data/logins/7a930d27a3f5c4643da88c1794444840.json"
        );
    }

    #[test]
    fn tells_a_newer_file_from_a_damaged_one() {
        let problem = |text: &str| parse(text.as_bytes()).err().unwrap().to_string();
        assert!(problem(r#"{"version": 2}"#).contains("upgrade"));
        assert!(problem(r#"{"version": 1}"#).contains("damaged"));
    }
}
