//! The run's time zone. The host is asked when a script first needs it, so no snapshot holds one.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::wasm_exec::sandbox::system;

/// The calendar repeats itself, weekdays included, every 400 years.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

pub(crate) static NAME: LazyLock<String> = LazyLock::new(system::time_zone);

/// None for UTC, which needs no database.
static ZONE: LazyLock<Option<TimeZone>> = LazyLock::new(|| match NAME.as_str() {
    "UTC" => None,
    name => match TimeZone::get(name).or_else(|_| TimeZone::posix(name)) {
        Ok(zone) => Some(zone),
        Err(_) => panic!("JavaScript does not know the time zone `{name}`; choose another with `--timezone`"),
    },
});

/// An instant at which every zone has the offset that it has at `epoch_ms`. A `Date` reaches
/// much further than a `Timestamp`.
pub(crate) fn equivalent_instant(epoch_ms: i64) -> Timestamp {
    let seconds = match epoch_ms.div_euclid(1000) {
        late @ CYCLE_SECONDS.. => CYCLE_SECONDS + late % CYCLE_SECONDS,
        seconds => seconds.max(-CYCLE_SECONDS),
    };
    Timestamp::from_second(seconds).unwrap_or_default()
}

/// In seconds east of Greenwich.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn engine_offset_at_instant(epoch_ms: i64) -> i32 {
    ZONE.as_ref().map_or(0, |zone| zone.to_offset(equivalent_instant(epoch_ms)).seconds())
}

/// A time that the clocks skip or repeat takes the offset from before the change, as ECMAScript says.
#[unsafe(no_mangle)]
extern "C" fn engine_offset_at_local_time(local_ms: i64) -> i32 {
    let Some(zone) = &*ZONE else { return 0 };
    match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(equivalent_instant(local_ms))).offset() {
        AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. } => offset.seconds(),
    }
}
