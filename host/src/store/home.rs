//! The folders of the embedded store.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

pub(super) const OWNERS: &str = "owners";

/// The folders in which settings and state are kept.
#[derive(Clone, Debug)]
pub struct Home {
    /// Written by people: the user-level config and skills.
    pub config: PathBuf,
    /// Kept until someone deletes it: logins, keys, packages and history.
    pub data: PathBuf,
    /// May be deleted at any time.
    pub cache: PathBuf,
}

impl Home {
    /// The user's own. `None` for a user with no home folder, as in some containers.
    pub fn locate() -> Option<Self> {
        if let Some(root) = std::env::var_os("WASM_EXEC_HOME").filter(|root| !root.is_empty()) {
            return Some(Self::under(&std::path::absolute(root).ok()?));
        }
        let platform = etcetera::choose_base_strategy().ok()?;
        Some(Self {
            config: platform.config_dir().join("wasm-exec"),
            data: platform.data_dir().join("wasm-exec"),
            cache: platform.cache_dir().join("wasm-exec"),
        })
    }

    /// All three below one folder, as `WASM_EXEC_HOME` lays them out.
    pub fn under(root: &Path) -> Self {
        Self { config: root.to_owned(), data: root.join("data"), cache: root.join("cache") }
    }

    /// The part of it that belongs to one user, or to one server.
    pub(crate) fn of(&self, owner: &str) -> Self {
        let own = |folder: &Path| {
            if owner.is_empty() { folder.to_owned() } else { folder.join(OWNERS).join(owner) }
        };
        Self { config: self.config.clone(), data: own(&self.data), cache: own(&self.cache) }
    }
}
