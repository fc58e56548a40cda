//! What is kept, and where: in the home's files, in memory, or in a database that replicas share.
//! Each stored format has its types in one file here.

pub(crate) mod appender;
mod area;
mod backend;
pub(crate) mod background;
mod collection;
pub(crate) mod derived;
pub(crate) mod history;
mod home;
#[cfg(feature = "cli")]
pub(crate) mod http_token;
#[cfg(feature = "mcp")]
pub(crate) mod login;
mod mail;
pub(crate) mod mask_key;
pub(crate) mod outputs;
pub(crate) mod packages;
pub(crate) mod resume;
pub(crate) mod session;
#[cfg(feature = "cli")]
pub(crate) mod switch;
pub(crate) mod trace;
mod versioned;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sha2::{Digest, Sha256};

pub(crate) use self::area::Area;
pub(crate) use self::backend::{Allowance, Claim, Listed, Log, Names, Put};
use self::backend::{Backend, Files, Memory};
pub(crate) use self::collection::{Bounds, Collection};
pub use self::home::Home;
pub use self::mail::Mail;
use crate::tool::Secret;

/// What a replica stores after it has answered is there by then.
pub(crate) const REPLICA_LAG: Duration = Duration::from_millis(300);

/// One owner's view of all that is kept.
#[derive(Clone)]
pub(crate) struct Store {
    lasting: Arc<dyn Backend>,
    memory: Arc<Memory>,
    keeps_results_in_memory: bool,
    owner: Arc<str>,
    mask_key: Arc<OnceLock<mask_key::Key>>,
}

/// Where a shared store is, and the key to what it holds.
#[derive(Clone, PartialEq)]
pub(crate) struct Database {
    pub url: Secret,
    pub key: Option<Secret>,
}

impl Store {
    /// With no home, everything lasts as long as the process.
    pub fn embedded(home: Option<&Home>, keeps_results_in_memory: bool) -> Self {
        let memory = Arc::new(Memory::default());
        let lasting: Arc<dyn Backend> = match home {
            Some(home) => Arc::new(Files::new(home.clone())),
            None => memory.clone(),
        };
        Self { lasting, memory, keeps_results_in_memory, owner: "".into(), mask_key: Arc::default() }
    }

    /// Connects when it is first used.
    #[cfg(feature = "postgres")]
    pub fn shared(database: &Database, home: Option<&Home>) -> anyhow::Result<Self> {
        Ok(Self {
            lasting: Arc::new(backend::Postgres::open(database, home)?),
            ..Self::embedded(None, false)
        })
    }

    #[cfg(not(feature = "postgres"))]
    pub fn shared(_: &Database, _: Option<&Home>) -> anyhow::Result<Self> {
        anyhow::bail!("the config has a `store`; turn on the `postgres` feature of `wasm-exec`")
    }

    /// `owner` is empty, or comes from [`owner_id`].
    pub fn of(&self, owner: &str) -> Self {
        Self { owner: owner.into(), ..self.clone() }
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn is_shared(&self) -> bool {
        self.lasting.is_shared()
    }

    pub fn collection(&self, area: Area) -> Collection {
        let stays_here =
            !self.is_shared() && (area.is_fleeting() || area.holds_results() && self.keeps_results_in_memory);
        if stays_here {
            self.in_memory(area)
        } else {
            Collection::new(self.lasting.clone(), area, self.owner.clone())
        }
    }

    pub fn in_memory(&self, area: Area) -> Collection {
        Collection::new(self.memory.clone(), area, self.owner.clone())
    }

    /// Blocks the first time.
    pub fn mask_key(&self) -> anyhow::Result<mask_key::Key> {
        let known = self.mask_key.get().copied();
        known.map_or_else(|| mask_key::load_or_create(self).map(|key| *self.mask_key.get_or_init(|| key)), Ok)
    }

    /// Those who have something in an area. Blocks.
    pub fn owners(&self, area: Area) -> io::Result<Vec<String>> {
        self.collection(area).owners()
    }

    /// Counts a call against all of these at once, or else says how long until there may be room. Blocks.
    pub fn take_turn(&self, allowances: &[Allowance]) -> io::Result<Option<Duration>> {
        self.lasting.take_turn(allowances)
    }

    /// Blocks.
    pub fn check(&self) -> io::Result<()> {
        self.lasting.check()
    }
}

/// A name of any kind as one that is safe in a path.
pub(crate) fn owner_id(name: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(name)[..12])
}

pub(crate) fn to_line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("what is stored has only string keys");
    line.push(b'\n');
    line
}

/// Without what a crash left of a last line.
pub(crate) fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)]
}
