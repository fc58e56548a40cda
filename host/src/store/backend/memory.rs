//! A store that lasts as long as the process.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Backend, Claim, Listed, Log, Names, Place, Put, random_generation};
use crate::store::Area;
use crate::util::sync::lock;

#[derive(Default)]
pub(in crate::store) struct Memory(Arc<Mutex<Items>>);

#[derive(Default)]
struct Items {
    by_place: HashMap<Place, HashMap<String, Item>>,
    last_stamp: u128,
}

struct Item {
    bytes: Vec<u8>,
    changed: Instant,
    stamp: u128,
    /// The generation of the log that has it.
    claim: Option<u64>,
}

struct MemoryLog {
    items: Arc<Mutex<Items>>,
    place: Place,
    name: String,
    age: Duration,
    generation: u64,
}

impl Items {
    fn of(&mut self, place: &Place) -> &mut HashMap<String, Item> {
        self.by_place.entry(place.clone()).or_default()
    }

    fn new_item(&mut self, bytes: &[u8]) -> Item {
        self.last_stamp += 1;
        Item { bytes: bytes.to_vec(), changed: Instant::now(), stamp: self.last_stamp, claim: None }
    }
}

impl Backend for Memory {
    fn get(&self, place: &Place, names: &[&str]) -> io::Result<Vec<Option<Vec<u8>>>> {
        let mut items = lock(&self.0);
        Ok(names.iter().map(|name| Some(items.of(place).get(*name)?.bytes.clone())).collect())
    }

    fn put(&self, place: &Place, new: &[(&str, &[u8])], how: Put) -> io::Result<bool> {
        let (mut items, mut are_stored) = (lock(&self.0), true);
        for (name, bytes) in new {
            if how == Put::New && items.of(place).contains_key(*name) {
                are_stored = false;
            } else {
                let item = items.new_item(bytes);
                items.of(place).insert((*name).to_owned(), item);
            }
        }
        Ok(are_stored)
    }

    fn delete(&self, place: &Place, names: &[&str]) -> io::Result<usize> {
        let mut items = lock(&self.0);
        Ok(names.iter().filter_map(|name| items.of(place).remove(*name)).count())
    }

    fn list(&self, place: &Place, names: &Names) -> io::Result<Vec<Listed>> {
        let mut items = lock(&self.0);
        let chosen = names.choose(items.of(place).iter().map(|(name, item)| (name.clone(), item)));
        let describe = |(name, item): (String, &Item)| Listed {
            name,
            bytes: item.bytes.len() as u64,
            age: item.changed.elapsed(),
            stamp: item.stamp,
            is_claimed: item.claim.is_some(),
        };
        Ok(chosen.into_iter().map(describe).collect())
    }

    fn claim(&self, place: &Place, name: &str, create: bool) -> io::Result<Claim> {
        if create {
            self.put(place, &[(name, b"")], Put::New)?;
        }
        Ok(match lock(&self.0).of(place).get_mut(name) {
            None => Claim::Missing,
            Some(Item { claim: Some(_), .. }) => Claim::Busy,
            Some(item) => Claim::Held(Box::new(MemoryLog {
                items: self.0.clone(),
                place: place.clone(),
                name: name.to_owned(),
                age: item.changed.elapsed(),
                generation: *item.claim.insert(random_generation()),
            })),
        })
    }

    fn owners(&self, area: Area) -> io::Result<Vec<String>> {
        let items = lock(&self.0);
        let places = items.by_place.iter().filter(|(place, items)| place.area == area && !items.is_empty());
        Ok(places.map(|(place, _)| place.owner.to_string()).collect())
    }
}

impl MemoryLog {
    fn with_item<T>(&self, work: impl FnOnce(&mut Item) -> T) -> io::Result<T> {
        let mut items = lock(&self.items);
        let item =
            items.of(&self.place).get_mut(&self.name).filter(|item| item.claim == Some(self.generation));
        item.map(work).ok_or_else(|| io::Error::other("it has been deleted"))
    }
}

impl Log for MemoryLog {
    fn read_from(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        self.with_item(|item| item.bytes.get(offset as usize..).unwrap_or_default().to_vec())
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8], _: bool) -> io::Result<()> {
        let Item { changed, stamp, .. } = lock(&self.items).new_item(b"");
        self.with_item(|item| {
            item.bytes.truncate(offset as usize);
            item.bytes.extend_from_slice(bytes);
            (item.changed, item.stamp) = (changed, stamp);
        })
    }

    fn delete(&mut self) -> io::Result<()> {
        lock(&self.items).of(&self.place).remove(&self.name);
        Ok(())
    }

    fn age(&self) -> Duration {
        self.age
    }

    fn generation(&self) -> u64 {
        self.generation
    }

    fn is_lost(&self) -> bool {
        self.with_item(|_| ()).is_err()
    }
}

impl Drop for MemoryLog {
    fn drop(&mut self) {
        self.with_item(|item| item.claim = None).ok();
    }
}
