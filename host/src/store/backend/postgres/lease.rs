//! A claim as a lease, which is renewed while it is held, with a fence that each new claim raises.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::connection::Connection;
use super::{address, assemble, parameters, part_address, seconds};
use crate::store::backend::{Claim, Log, Place, random_generation};
use crate::util::sync::lock;

/// How long what a dead or paused replica held stays out of reach.
const LEASE: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);

/// An item's id, and the fence under which it is held.
type Held = (i64, i64);

#[derive(Default)]
pub(super) struct Leases(Mutex<HashSet<Held>>);

struct Lease {
    connection: Arc<Connection>,
    leases: Arc<Leases>,
    held: Held,
    address: String,
    length: u64,
    generation: u64,
    age: Duration,
}

impl Leases {
    pub fn start(connection: &Arc<Connection>) -> Arc<Self> {
        let leases = Arc::new(Self::default());
        connection.runtime.spawn(leases.clone().renew(Arc::downgrade(connection)));
        leases
    }

    pub fn claim(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        place: &Place,
        name: &str,
        create: bool,
    ) -> io::Result<Claim> {
        const CLAIM: &str = "WITH known AS (SELECT FROM wasm_exec_items WHERE area = $1 AND owner = $2 AND name = $3),
            taken AS (
                UPDATE wasm_exec_items SET fence = fence + 1, leased_until = clock_timestamp() + make_interval(secs => $4)
                WHERE area = $1 AND owner = $2 AND name = $3 AND leased_until <= clock_timestamp()
                RETURNING id, fence, length, generation, changed_at
            ), made AS (
                INSERT INTO wasm_exec_items (area, owner, name, generation, leased_until)
                SELECT $1, $2, $3, $5, clock_timestamp() + make_interval(secs => $4) WHERE $6 AND NOT EXISTS (TABLE known)
                ON CONFLICT DO NOTHING RETURNING id, fence, length, generation, changed_at
            )
            SELECT id, fence, length, generation, extract(epoch FROM clock_timestamp() - changed_at)::float8
            FROM (SELECT WHERE $6 OR EXISTS (TABLE known)) AS wanted LEFT JOIN (TABLE taken UNION ALL TABLE made) AS held ON true";
        let (area, owner, generation) =
            (place.area.name(), place.owner.to_string(), random_generation() as i64);
        let rows = connection.query(
            CLAIM,
            parameters![area, owner, name.to_owned(), LEASE.as_secs_f64(), generation, create],
        )?;
        let Some(row) = rows.first() else { return Ok(Claim::Missing) };
        let Some(id) = row.get(0) else { return Ok(Claim::Busy) };
        let held = (id, row.get(1));
        lock(&self.0).insert(held);
        Ok(Claim::Held(Box::new(Lease {
            connection: connection.clone(),
            leases: self.clone(),
            held,
            address: address(place, name),
            length: row.get::<_, i64>(2) as u64,
            generation: row.get::<_, i64>(3) as u64,
            age: seconds(row.get(4)),
        })))
    }

    async fn renew(self: Arc<Self>, connection: Weak<Connection>) {
        // A lease that was given up meanwhile must not come back to life.
        const RENEW: &str = "UPDATE wasm_exec_items SET leased_until = clock_timestamp() + make_interval(secs => $3)
            WHERE (id, fence) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[])) AND leased_until > '-infinity'
            RETURNING id, fence";
        loop {
            tokio::time::sleep(RENEWAL).await;
            let Some(connection) = connection.upgrade() else { return };
            let asked = lock(&self.0).clone();
            let (ids, fences): (Vec<i64>, Vec<i64>) = asked.iter().copied().unzip();
            if !asked.is_empty()
                && let Ok(rows) = connection.run(RENEW, parameters![ids, fences, LEASE.as_secs_f64()]).await
            {
                let renewed: HashSet<Held> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
                lock(&self.0).retain(|held| renewed.contains(held) || !asked.contains(held));
            }
        }
    }
}

impl Lease {
    fn lost(&self) -> io::Error {
        lock(&self.leases.0).remove(&self.held);
        io::Error::other("another replica has taken it over")
    }
}

impl Log for Lease {
    fn read_from(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        const READ: &str = "WITH item AS (SELECT * FROM wasm_exec_items WHERE id = $1 AND fence = $2),
            first AS (SELECT coalesce(max(position), -1) AS position FROM wasm_exec_parts WHERE item = $1 AND position <= $3)
            SELECT -1::bigint AS position, CASE WHEN (TABLE first) < 0 THEN value END, length FROM item
            UNION ALL SELECT position, data, length FROM item JOIN wasm_exec_parts ON item = id WHERE position >= (TABLE first)
            ORDER BY position";
        if offset >= self.length {
            return Ok(Vec::new());
        }
        let rows = self.connection.query(READ, parameters![self.held.0, self.held.1, offset as i64])?;
        if rows.is_empty() {
            Err(self.lost())
        } else {
            assemble(&self.connection.cipher, &self.address, &rows, offset)
        }
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8], _: bool) -> io::Result<()> {
        const WRITE: &str = "WITH held AS (
                UPDATE wasm_exec_items
                SET length = $4, changed_at = clock_timestamp(), generation = CASE WHEN $3 < length THEN $6 ELSE generation END,
                    value = CASE WHEN $3 > 0 THEN value END
                WHERE id = $1 AND fence = $2 RETURNING id, generation
            ), cut AS (DELETE FROM wasm_exec_parts WHERE item IN (SELECT id FROM held) AND position > $3),
            added AS (
                INSERT INTO wasm_exec_parts SELECT id, $3, $5 FROM held ON CONFLICT (item, position) DO UPDATE SET data = excluded.data
            )
            SELECT generation FROM held";
        let ((id, fence), end) = (self.held, offset + bytes.len() as u64);
        let sealed = self.connection.cipher.seal(&part_address(&self.address, offset as i64), bytes);
        let rows = self.connection.query(
            WRITE,
            parameters![id, fence, offset as i64, end as i64, sealed, random_generation() as i64],
        )?;
        (self.length, self.generation) =
            (end, rows.first().ok_or_else(|| self.lost())?.get::<_, i64>(0) as u64);
        Ok(())
    }

    fn delete(&mut self) -> io::Result<()> {
        self.connection.query(
            "DELETE FROM wasm_exec_items WHERE id = $1 AND fence = $2",
            parameters![self.held.0, self.held.1],
        )?;
        lock(&self.leases.0).remove(&self.held);
        Ok(())
    }

    fn age(&self) -> Duration {
        self.age
    }

    fn generation(&self) -> u64 {
        self.generation
    }

    fn is_lost(&self) -> bool {
        !lock(&self.leases.0).contains(&self.held)
    }
}

impl Drop for Lease {
    /// Waits, so that the client's next request finds it free. If this fails, the lease runs out.
    fn drop(&mut self) {
        const RELEASE: &str = "UPDATE wasm_exec_items SET leased_until = '-infinity'
            WHERE id = $1 AND fence = $2 AND set_config('synchronous_commit', 'off', true) = 'off'";
        if lock(&self.leases.0).remove(&self.held) {
            crate::util::disk::blocking(|| {
                self.connection.query(RELEASE, parameters![self.held.0, self.held.1])
            })
            .ok();
        }
    }
}
