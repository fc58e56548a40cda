//! What a server for a team asks of its executor: who may come in, and the state that replicas share.

use std::io;

use tokio::task::spawn_blocking;

use super::Executor;
use crate::config::{Oidc, User};
use crate::store::{Area, Mail, Names, Put};

impl Executor {
    /// Whether the config has `users` or `oidc`.
    pub fn has_users(&self) -> bool {
        self.0.config.settings.has_users()
    }

    /// The identity provider whose tokens are accepted.
    pub fn oidc(&self) -> Option<&Oidc> {
        self.0.config.settings.oidc.as_ref()
    }

    /// The one of `users` who has this token.
    pub fn user_with_token(&self, token: &[u8]) -> Option<User> {
        self.0.config.settings.user_with_token(self.0.config.tokens.as_ref().ok()?, token)
    }

    /// Someone for whom the identity provider has vouched. An error says why they are not let in.
    pub fn user_signed_in(&self, name: &str, groups: Vec<String>) -> Result<User, &'static str> {
        self.0.config.settings.user(name, Some(groups))
    }

    /// Gets it ahead if a user will need it, so that no request has to wait for the store. Blocks.
    pub(crate) fn fetch_users_mask_key(&self) -> anyhow::Result<()> {
        if self.0.config.settings.masks_for_some() { self.0.store.mask_key().map(drop) } else { Ok(()) }
    }

    /// Whether other replicas share its state.
    pub fn has_shared_store(&self) -> bool {
        self.0.store.is_shared()
    }

    /// Whether the store answers. An error of the kind `InvalidData` will not pass by itself.
    pub async fn check_store(&self) -> io::Result<()> {
        let store = self.0.store.clone();
        spawn_blocking(move || store.check()).await?
    }

    /// Its user's messages between replicas.
    pub fn mail(&self) -> Mail {
        Mail::new(&self.0.store)
    }

    /// Adds to its user's history of `compare`, or replaces the item of that name. Blocks.
    pub fn store_comparison(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let items = self.0.store.collection(Area::Comparisons);
        if items.is_lasting() {
            items.put(name, bytes, Put::Replace).map(drop)
        } else {
            Err(io::Error::other("set `WASM_EXEC_HOME`"))
        }
    }

    /// That history, with the name of each item. Blocks.
    pub fn stored_comparisons(&self) -> io::Result<Vec<(String, Vec<u8>)>> {
        let items = self.0.store.collection(Area::Comparisons);
        let listed = items.list(Names { suffix: ".json", ..Names::default() })?;
        Ok(items.read(listed)?.into_iter().map(|(item, bytes)| (item.name, bytes)).collect())
    }
}
