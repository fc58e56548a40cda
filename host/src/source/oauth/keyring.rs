//! Where one server's login is kept, and the tokens that it has had.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use url::Url;

use crate::source::unavailable;
use crate::store::Store;
use crate::store::login::SavedLogin;
use crate::tool::{Failure, Secret};
use crate::util::sync::lock;

/// A server that issues a new token for every call would otherwise grow the list without end.
const MAX_REMEMBERED_TOKENS: usize = 256;

pub(in crate::source) struct Keyring {
    store: Store,
    site: Arc<OnceLock<String>>,
    /// Replaced ones too.
    tokens: Mutex<VecDeque<Secret>>,
}

impl Keyring {
    pub fn new(store: Store, site: Arc<OnceLock<String>>) -> Arc<Self> {
        Arc::new(Self { store, site, tokens: Mutex::default() })
    }

    pub fn tokens(&self) -> Vec<Secret> {
        lock(&self.tokens).iter().cloned().collect()
    }

    pub fn needs_login(&self, server: &str, need: &str) -> Failure {
        let fix = match self.site.get().filter(|_| !self.store.owner().is_empty()) {
            Some(site) => format!("log in at {site}/#/tools"),
            None => format!("run `wasm-exec login {server}`"),
        };
        Failure { needs_login: true, ..unavailable(format!("{need}; ask the user to {fix}")) }
    }

    pub(super) fn login_to(&self, server: &Url) -> Arc<SavedLogin> {
        Arc::new(SavedLogin::new(&self.store, server))
    }

    pub(super) fn remember(&self, token: Secret) {
        let mut tokens = lock(&self.tokens);
        tokens.retain(|known| *known != token);
        tokens.push_front(token);
        tokens.truncate(MAX_REMEMBERED_TOKENS);
    }
}
