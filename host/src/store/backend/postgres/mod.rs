//! The store that replicas share. Each operation is one statement, and all times are the database's.

mod cipher;
mod connection;
mod lease;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio_postgres::Row;

use self::cipher::Cipher;
use self::connection::{Address, Connection};
use self::lease::Leases;
use super::{Allowance, Backend, Claim, Listed, Names, Place, Put, random_generation};
use crate::store::{Area, Database, Home, Store};
use crate::tool::Secret;
use crate::util::disk;

const MIN_KEY_CHARS: usize = 32;

macro_rules! parameters {
    ($($value:expr),*) => { vec![$(Box::new($value)),*] };
}
use parameters;

pub(in crate::store) struct Postgres {
    connection: Arc<Connection>,
    leases: Arc<Leases>,
}

impl Postgres {
    pub fn open(database: &Database, home: Option<&Home>) -> anyhow::Result<Self> {
        const MAKE_ONE: &str = "set `WASM_EXEC_STORE_KEY` to the output of `openssl rand -hex 32`, the same on every replica, and keep a copy";
        let address = Address::parse(database.url.expose())?;
        let key = match &database.key {
            Some(key) => key.clone(),
            // Elsewhere the home may be a container's, and go with it.
            None => {
                let home = home
                    .filter(|_| address.is_local())
                    .with_context(|| format!("the store needs a key; {MAKE_ONE}"))?;
                key_in(home).context("cannot keep the store's key in the home folder")?
            }
        };
        ensure!(key.expose().trim().len() >= MIN_KEY_CHARS, "the store's key is too short; {MAKE_ONE}");
        let connection = Connection::new(address, Cipher::new(&key))?;
        Ok(Self { leases: Leases::start(&connection), connection })
    }
}

fn key_in(home: &Home) -> anyhow::Result<Secret> {
    let keys = Store::embedded(Some(home), false).collection(Area::Keys);
    keys.put("store-key", hex::encode(disk::random_bytes::<32>()).as_bytes(), Put::New)?;
    Ok(String::from_utf8(keys.get("store-key")?.unwrap_or_default())?.into())
}

impl Backend for Postgres {
    fn get(&self, place: &Place, names: &[&str]) -> io::Result<Vec<Option<Vec<u8>>>> {
        const GET: &str =
            "WITH item AS (SELECT * FROM wasm_exec_items WHERE area = $1 AND owner = $2 AND name = ANY ($3))
            SELECT -1::bigint AS position, value, length, name FROM item
            UNION ALL SELECT position, data, length, name FROM item JOIN wasm_exec_parts ON item = id
            ORDER BY position";
        let rows = self
            .connection
            .query(GET, parameters![place.area.name(), place.owner.to_string(), owned(names)])?;
        let mut by_name: HashMap<String, Vec<Row>> = HashMap::new();
        rows.into_iter().for_each(|row| by_name.entry(row.get(3)).or_default().push(row));
        let read = |name: &&str| {
            by_name.get(*name).map(|rows| assemble(&self.connection.cipher, &address(place, name), rows, 0))
        };
        names.iter().map(|name| read(name).transpose()).collect()
    }

    fn put(&self, place: &Place, items: &[(&str, &[u8])], how: Put) -> io::Result<bool> {
        const PUT: &str = "WITH stored AS (
                INSERT INTO wasm_exec_items AS old (area, owner, name, value, length, generation)
                SELECT $1, $2, name, value, length, $6 FROM unnest($3::text[], $4::bytea[], $5::bigint[]) AS new (name, value, length)
                ORDER BY name
                ON CONFLICT (area, owner, name) DO UPDATE
                SET value = excluded.value, length = excluded.length, generation = $6, changed_at = clock_timestamp(),
                    fence = old.fence + 1, leased_until = '-infinity'
                WHERE $7 RETURNING id
            ), cleared AS (DELETE FROM wasm_exec_parts WHERE item IN (SELECT id FROM stored))
            SELECT id FROM stored";
        let names: Vec<String> = items.iter().map(|(name, _)| (*name).to_owned()).collect();
        let seal = |(name, bytes): &(&str, &[u8])| {
            self.connection.cipher.seal(&part_address(&address(place, name), -1), bytes)
        };
        let sealed: Vec<Vec<u8>> = items.iter().map(seal).collect();
        let lengths: Vec<i64> = items.iter().map(|(_, bytes)| bytes.len() as i64).collect();
        let (area, owner, generation) =
            (place.area.name(), place.owner.to_string(), random_generation() as i64);
        let stored = self
            .connection
            .query(PUT, parameters![area, owner, names, sealed, lengths, generation, how != Put::New])?;
        Ok(stored.len() == items.len())
    }

    fn delete(&self, place: &Place, names: &[&str]) -> io::Result<usize> {
        const DELETE: &str =
            "DELETE FROM wasm_exec_items WHERE area = $1 AND owner = $2 AND name = ANY ($3) RETURNING id";
        Ok(self
            .connection
            .query(DELETE, parameters![place.area.name(), place.owner.to_string(), owned(names)])?
            .len())
    }

    fn list(&self, place: &Place, names: &Names) -> io::Result<Vec<Listed>> {
        macro_rules! listing {
            ($order:literal) => {
                concat!(
                    "SELECT name, length, extract(epoch FROM clock_timestamp() - changed_at)::float8,
                        (extract(epoch FROM changed_at) * 1e6)::bigint, leased_until > clock_timestamp()
                    FROM wasm_exec_items
                    WHERE area = $1 AND owner = $2 AND name >= $3 AND name < $4 AND right(name, length($5::text)) = $5
                    ORDER BY name ", $order, " LIMIT $6"
                )
            };
        }
        // No name has a character past `z`.
        let past_prefix = format!("{}~", names.prefix);
        let end = names.before.map_or(&*past_prefix, |before| before.min(&past_prefix)).to_owned();
        let (area, owner, limit) =
            (place.area.name(), place.owner.to_string(), names.limit.map(|limit| limit as i64));
        let rows = self.connection.query(
            if names.descending { listing!("DESC") } else { listing!("ASC") },
            parameters![area, owner, names.prefix.to_owned(), end, names.suffix.to_owned(), limit],
        )?;
        let describe = |row: &Row| Listed {
            name: row.get(0),
            bytes: row.get::<_, i64>(1) as u64,
            age: seconds(row.get(2)),
            stamp: row.get::<_, i64>(3) as u128,
            is_claimed: row.get(4),
        };
        Ok(rows.iter().map(describe).collect())
    }

    fn claim(&self, place: &Place, name: &str, create: bool) -> io::Result<Claim> {
        self.leases.claim(&self.connection, place, name, create)
    }

    fn owners(&self, area: Area) -> io::Result<Vec<String>> {
        let rows = self
            .connection
            .query("SELECT DISTINCT owner FROM wasm_exec_items WHERE area = $1", parameters![area.name()])?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn take_turn(&self, allowances: &[Allowance]) -> io::Result<Option<Duration>> {
        let names: Vec<String> = allowances.iter().map(|allowance| allowance.name.clone()).collect();
        let calls: Vec<i64> =
            allowances.iter().map(|allowance| allowance.calls.try_into().unwrap_or(i64::MAX)).collect();
        let periods: Vec<f64> = allowances.iter().map(|allowance| allowance.period.as_secs_f64()).collect();
        let rows = self
            .connection
            .query("SELECT wasm_exec_take_turn($1, $2, $3)", parameters![names, calls, periods])?;
        Ok(rows.first().and_then(|row| row.get::<_, Option<f64>>(0)).map(seconds))
    }

    fn check(&self) -> io::Result<()> {
        self.connection.query("SELECT 1", Vec::new()).map(drop)
    }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count).unwrap_or_default()
}

fn address(place: &Place, name: &str) -> String {
    format!("{}/{}/{name}", place.area.name(), place.owner)
}

fn part_address(item: &str, position: i64) -> String {
    format!("{item}@{position}")
}

/// From rows of a position, sealed bytes and the item's length, in order. The `value` is at -1.
fn assemble(cipher: &Cipher, item: &str, rows: &[Row], from: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for row in rows {
        let (position, length): (i64, i64) = (row.get(0), row.get(2));
        let Some(sealed) = row.get::<_, Option<&[u8]>>(1) else { continue };
        let (part, start) = (cipher.open(&part_address(item, position), sealed)?, position.max(0) as u64);
        bytes.truncate(start.saturating_sub(from) as usize);
        bytes.extend_from_slice(part.get(from.saturating_sub(start) as usize..).unwrap_or_default());
        bytes.truncate((length as u64).saturating_sub(from) as usize);
    }
    Ok(bytes)
}
