//! Where a run gets its time, its chance and its zone. Nothing below the executor may ask the system.

#![expect(clippy::disallowed_methods, reason = "this is the one place")]

use jiff::Timestamp;

use super::{Request, Shared};
use crate::live::RealTime;
use crate::util::disk;
use crate::world::{Origin, RandomKey};

/// Where a deterministic run's clock starts: 2026-01-01T00:00:00Z.
const FIXED_START: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub(super) fn fresh(shared: &Shared, request: &Request) -> Origin {
    let (seed, key) = match request.seed {
        Some(seed) => (seed, None),
        None if request.deterministic => (0, None),
        // Below 2^53, so that a seed survives any JSON reader.
        None => (u64::from_le_bytes(disk::random_bytes()) >> 11, Some(RandomKey(disk::random_bytes()))),
    };
    let now = match request.now {
        Some(now) => now,
        None if request.deterministic => FIXED_START,
        None => Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or(FIXED_START),
    };
    let local_zone = if request.deterministic { None } else { shared.process.local_zone.as_ref() };
    let timezone = shared.settings.timezone.as_ref().or(local_zone).map(|zone| zone.name().to_owned());
    Origin { seed, key, now, timezone, mounts: shared.mounts(request.read_only) }
}

/// A clock that started at `origin` has fallen behind since, by a wait in the queue or by days in a session.
pub(super) fn real_time(request: &Request, origin: &Origin) -> RealTime {
    match request.now {
        Some(_) => RealTime::from_fixed_start(),
        None => {
            RealTime::running(Timestamp::now().duration_since(origin.now).as_micros().try_into().unwrap_or(0))
        }
    }
}

/// A run's file in the record folder. They sort by their start.
pub(super) fn trace_name(run_id: &str, started: Timestamp) -> String {
    format!("{}-{run_id}.jsonl", started.strftime("%Y%m%dT%H%M%S%.3fZ"))
}

pub(super) fn now() -> Timestamp {
    Timestamp::now()
}

/// The millisecond, so that ids sort by time, and then 36 random bits.
pub(super) fn run_id() -> String {
    format!(
        "{:011x}{:09x}",
        Timestamp::now().as_millisecond(),
        u64::from_le_bytes(disk::random_bytes()) >> 28
    )
}
