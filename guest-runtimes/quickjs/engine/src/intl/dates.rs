//! Gregorian dates and times, by CLDR pattern.

use icu_calendar::week::WeekInformation;
use icu_calendar::{Date, Gregorian};
use icu_datetime::fieldsets::enums::CompositeFieldSet;
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_time::zone::models::AtTime;
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{TimeZone, TimeZoneInfo, ZonedDateTime};
use rquickjs::convert::List;
use rquickjs::{Ctx, Object, Result};
use writeable::TryWriteable;

use super::{Parts, PartsOf, locale};
use crate::convert::{OrThrow, lend};
use crate::hooks::zone;

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "zoneName" => |name: String| jiff::tz::TimeZone::get(&name).ok().and_then(|zone| zone.iana_name().map(str::to_owned)),
        "zoneNames" => || jiff::tz::db().available().map(|name| name.to_string()).collect::<Vec<_>>(),
        "zoneOffset" => zone_offset,
        "localZone" => || zone::NAME.as_str(),
        "localOffset" => |epoch_ms: f64| zone::engine_offset_at_instant(epoch_ms as i64),
        "formatDate" => format_date,
        "weekInfo" => week_info,
    });
    Ok(())
}

/// In seconds east of Greenwich.
fn zone_offset(ctx: Ctx<'_>, name: String, epoch_ms: f64) -> Result<i32> {
    let instant = zone::equivalent_instant(epoch_ms as i64);
    Ok(jiff::tz::TimeZone::get(&name).or_throw(&ctx)?.to_offset(instant).seconds())
}

/// The first day and the days of the weekend, from 1 for Monday.
fn week_info(ctx: Ctx<'_>, tag: String) -> Result<List<(i32, Vec<i32>)>> {
    let week = WeekInformation::try_new(locale(&ctx, &tag)?.into()).or_throw(&ctx)?;
    Ok(List((week.first_weekday as i32, week.weekend().map(|day| day as i32).collect())))
}

fn format_date(
    ctx: Ctx<'_>,
    tag: String,
    pattern: String,
    epoch_ms: f64,
    zone: String,
    offset_seconds: i32,
) -> Result<Parts> {
    let pattern: DateTimePattern = pattern.parse().or_throw(&ctx)?;
    let names =
        FixedCalendarDateTimeNames::<Gregorian, CompositeFieldSet>::try_new(locale(&ctx, &tag)?.into());
    let mut names = names.or_throw(&ctx)?;
    let moment = moment(&ctx, epoch_ms as i64, &zone, offset_seconds)?;
    let formatted = names.include_for_pattern(&pattern).or_throw(&ctx)?.format(&moment);
    let mut parts = PartsOf::new("datetime");
    formatted.try_write_to_parts(&mut parts).or_throw(&ctx)?.or_throw(&ctx)?;
    Ok(parts.parts)
}

fn moment(
    ctx: &Ctx<'_>,
    epoch_ms: i64,
    zone: &str,
    offset_seconds: i32,
) -> Result<ZonedDateTime<Gregorian, TimeZoneInfo<AtTime>>> {
    let offset = UtcOffset::try_from_seconds(offset_seconds).or_throw(ctx)?;
    let local = ZonedDateTime::from_epoch_milliseconds_and_utc_offset(epoch_ms, offset);
    let zone = TimeZone::from_iana_id(zone)
        .with_offset(Some(offset))
        .with_zone_name_timestamp(ZoneNameTimestamp::from_epoch_seconds(epoch_ms.div_euclid(1000)));
    let date: Date<Gregorian> = local.date.to_calendar(Gregorian);
    Ok(ZonedDateTime { date, time: local.time, zone })
}
