//! Where one server's login is kept, and the tokens that it has had.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use url::Url;

use crate::source::unavailable;
use crate::store::Home;
use crate::store::login::LoginFile;
use crate::tool::{Failure, Secret};
use crate::util::sync::lock;

/// A server that issues a new token for every call would otherwise grow the list without end.
const MAX_REMEMBERED_TOKENS: usize = 256;

pub(in crate::source) struct Keyring {
    home: Option<Home>,
    /// Replaced ones too.
    tokens: Mutex<VecDeque<Secret>>,
}

impl Keyring {
    pub fn new(home: Option<Home>) -> Arc<Self> {
        Arc::new(Self { home, tokens: Mutex::default() })
    }

    pub fn tokens(&self) -> Vec<Secret> {
        lock(&self.tokens).iter().cloned().collect()
    }

    pub fn needs_login(&self, server: &str, need: &str) -> Failure {
        unavailable(format!("{need}; ask the user to run `wasm-exec login {server}`"))
    }

    pub(super) fn login_to(&self, server: &Url) -> Arc<LoginFile> {
        Arc::new(LoginFile::new(self.home.as_ref(), server))
    }

    pub(super) fn remember(&self, token: Secret) {
        let mut tokens = lock(&self.tokens);
        tokens.retain(|known| *known != token);
        tokens.push_front(token);
        tokens.truncate(MAX_REMEMBERED_TOKENS);
    }
}
