//! One owner's items of one kind. Every method blocks.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Area;
use super::backend::{Backend, Claim, Listed, Names, Place, Put};

#[derive(Clone)]
pub(crate) struct Collection {
    backend: Arc<dyn Backend>,
    place: Place,
}

/// How much of a cache is kept.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub count: usize,
    pub bytes: u64,
    pub age: Duration,
}

impl Collection {
    pub(super) fn new(backend: Arc<dyn Backend>, area: Area, owner: Arc<str>) -> Self {
        Self { backend, place: Place { area, owner } }
    }

    pub fn is_shared(&self) -> bool {
        self.backend.is_shared()
    }

    /// Whether it lasts longer than this process.
    pub fn is_lasting(&self) -> bool {
        self.is_shared() || self.folder().is_some()
    }

    /// Where its items are files.
    pub fn folder(&self) -> Option<PathBuf> {
        self.backend.folder(&self.place)
    }

    /// For a message.
    pub fn locate(&self, name: &str) -> String {
        self.folder().map_or_else(
            || format!("{}/{name}", self.place.area.name()),
            |folder| folder.join(name).display().to_string(),
        )
    }

    pub fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if is_valid(name) { Ok(self.backend.get(&self.place, &[name])?.pop().flatten()) } else { Ok(None) }
    }

    /// The items that a listing named, less those that have gone since.
    pub fn read(&self, listed: Vec<Listed>) -> io::Result<Vec<(Listed, Vec<u8>)>> {
        let names: Vec<&str> = listed.iter().map(|item| item.name.as_str()).collect();
        let found = if names.is_empty() { Vec::new() } else { self.backend.get(&self.place, &names)? };
        Ok(listed.into_iter().zip(found).filter_map(|(item, bytes)| Some((item, bytes?))).collect())
    }

    /// False if it was to be new, and is not.
    pub fn put(&self, name: &str, bytes: &[u8], how: Put) -> io::Result<bool> {
        self.put_all(&[(name, bytes)], how)
    }

    pub fn put_all(&self, items: &[(&str, &[u8])], how: Put) -> io::Result<bool> {
        items.iter().try_for_each(|(name, _)| check(name))?;
        if items.is_empty() { Ok(true) } else { self.backend.put(&self.place, items, how) }
    }

    /// Gives whether there was one.
    pub fn delete(&self, name: &str) -> io::Result<bool> {
        Ok(is_valid(name) && self.backend.delete(&self.place, &[name])? > 0)
    }

    pub fn delete_all(&self, names: &[impl AsRef<str>]) -> io::Result<()> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).filter(|name| is_valid(name)).collect();
        if names.is_empty() { Ok(()) } else { self.backend.delete(&self.place, &names).map(drop) }
    }

    pub fn list(&self, names: Names) -> io::Result<Vec<Listed>> {
        self.backend.list(&self.place, &names)
    }

    pub fn newest_first(&self) -> io::Result<Vec<Listed>> {
        let mut listed = self.list(Names::default())?;
        listed.sort_by_key(|item| std::cmp::Reverse(item.stamp));
        Ok(listed)
    }

    /// Becomes the one owner of a log, until that is dropped.
    pub fn claim(&self, name: &str, create: bool) -> io::Result<Claim> {
        if is_valid(name) { self.backend.claim(&self.place, name, create) } else { Ok(Claim::Missing) }
    }

    /// The oldest items make room, unless they are claimed.
    pub fn prune(&self, bounds: Bounds) -> io::Result<()> {
        for item in bounds.excess(self.newest_first()?) {
            if let Claim::Held(mut log) = self.claim(&item.name, false)? {
                log.delete()?;
            }
        }
        Ok(())
    }

    pub(super) fn owners(&self) -> io::Result<Vec<String>> {
        self.backend.owners(self.place.area)
    }
}

impl AsRef<str> for Listed {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl Bounds {
    /// A background run's result may be read much later, and quick runs must not push it out.
    pub const LASTING: Self = Self { count: 2000, bytes: 1 << 30, age: Duration::from_hours(7 * 24) };

    pub fn excess(self, newest_first: Vec<Listed>) -> Vec<Listed> {
        let (mut count, mut bytes) = (0, 0);
        let is_past = |item: &Listed| {
            (count, bytes) = (count + 1, bytes + item.bytes);
            count > self.count || bytes > self.bytes || item.age > self.age
        };
        newest_first.into_iter().filter(is_past).collect()
    }
}

/// A name may come from a request, and must not be a path.
fn is_valid(name: &str) -> bool {
    name.len() <= 200
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn check(name: &str) -> io::Result<()> {
    if is_valid(name) {
        Ok(())
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "the store takes no such name"))
    }
}
