//! The one interface to where state is kept. An item is bytes under a name. It is either replaced
//! whole, or added to as a log by the one who has claimed it. Every method blocks.
//!
//! Invariant: a back end knows no format, and once a log has a new owner, the old one cannot write to it.

mod files;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::files::Files;
pub(super) use self::memory::Memory;
#[cfg(feature = "postgres")]
pub(super) use self::postgres::Postgres;
use super::Area;

pub(super) trait Backend: Send + Sync {
    fn get(&self, place: &Place, names: &[&str]) -> io::Result<Vec<Option<Vec<u8>>>>;

    /// False if one was to be new, and is not.
    fn put(&self, place: &Place, items: &[(&str, &[u8])], how: Put) -> io::Result<bool>;

    /// Gives how many there were.
    fn delete(&self, place: &Place, names: &[&str]) -> io::Result<usize>;

    fn list(&self, place: &Place, names: &Names) -> io::Result<Vec<Listed>>;

    fn claim(&self, place: &Place, name: &str, create: bool) -> io::Result<Claim>;

    fn owners(&self, area: Area) -> io::Result<Vec<String>>;

    fn folder(&self, _place: &Place) -> Option<PathBuf> {
        None
    }

    /// Whether other machines use it too, and it can be out of reach.
    fn is_shared(&self) -> bool {
        false
    }

    /// Only a shared store counts calls. One process counts its own.
    fn take_turn(&self, _allowances: &[Allowance]) -> io::Result<Option<Duration>> {
        Ok(None)
    }

    fn check(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A claimed item. It holds no zero byte.
pub(crate) trait Log: Send + Sync {
    fn read_from(&mut self, offset: u64) -> io::Result<Vec<u8>>;

    /// Replaces all from `offset` on, so trying it again does no harm. With `durably`, returns only
    /// once the whole log would survive a power cut.
    fn write_at(&mut self, offset: u64, bytes: &[u8], durably: bool) -> io::Result<()>;

    fn delete(&mut self) -> io::Result<()>;

    /// How long before the claim it last changed.
    fn age(&self) -> Duration;

    /// The same in two claims only if the log has just been added to in between.
    fn generation(&self) -> u64;

    /// Whether it is known to have been deleted or taken over.
    fn is_lost(&self) -> bool;
}

pub(crate) enum Claim {
    Held(Box<dyn Log>),
    /// Another has it.
    Busy,
    Missing,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub area: Area,
    pub owner: Arc<str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Put {
    Replace,
    /// Of several who try, one succeeds.
    New,
    /// Replaces, and need not survive a power cut.
    Cache,
}

/// Which items to list. They come in the order of their names.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'a> {
    pub prefix: &'a str,
    pub suffix: &'a str,
    pub before: Option<&'a str>,
    pub descending: bool,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Listed {
    pub name: String,
    pub bytes: u64,
    pub age: Duration,
    /// Grows with each change.
    pub stamp: u128,
    /// A back end that cannot tell says no.
    pub is_claimed: bool,
}

/// At most `calls` in any stretch of `period`, for all who use this name.
#[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only a shared store counts them"))]
pub(crate) struct Allowance {
    pub name: String,
    pub calls: usize,
    pub period: Duration,
}

impl Names<'_> {
    fn choose<T>(&self, items: impl Iterator<Item = (String, T)>) -> Vec<(String, T)> {
        let is_wanted = |name: &str| {
            name.starts_with(self.prefix)
                && name.ends_with(self.suffix)
                && self.before.is_none_or(|before| name < before)
        };
        let mut chosen: Vec<_> = items.filter(|(name, _)| is_wanted(name)).collect();
        chosen.sort_unstable_by(
            |(one, _), (other, _)| if self.descending { other.cmp(one) } else { one.cmp(other) },
        );
        chosen.truncate(self.limit.unwrap_or(usize::MAX));
        chosen
    }
}

fn random_generation() -> u64 {
    u64::from_le_bytes(crate::util::disk::random_bytes()) >> 1
}
