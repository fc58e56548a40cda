//! Gregorian dates and times, by CLDR pattern.

use icu_calendar::{Date, Gregorian};
use icu_datetime::FixedCalendarDateTimeFormatter;
use icu_datetime::fieldsets::builder::{DateFields, FieldSetBuilder, ZoneStyle};
use icu_datetime::fieldsets::enums::CompositeFieldSet;
use icu_datetime::options::{Length, TimePrecision, YearStyle};
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_time::zone::models::AtTime;
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{TimeZone, TimeZoneInfo, ZonedDateTime};
use jiff::Timestamp;
use rquickjs::{Ctx, Object, Result};
use writeable::TryWriteable;

use super::{Parts, PartsOf, locale};
use crate::convert::{OrThrow, lend};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "zoneName" => |name: String| jiff::tz::TimeZone::get(&name).ok().and_then(|zone| zone.iana_name().map(str::to_owned)),
        "zoneNames" => || jiff::tz::db().available().map(|name| name.to_string()).collect::<Vec<_>>(),
        "zoneOffset" => zone_offset,
        "datePattern" => date_pattern,
        "formatDate" => format_date,
    });
    Ok(())
}

/// In seconds east of Greenwich.
fn zone_offset(ctx: Ctx<'_>, zone: String, epoch_ms: f64) -> Result<i32> {
    let instant = Timestamp::from_millisecond(epoch_ms as i64).or_throw(&ctx)?;
    Ok(jiff::tz::TimeZone::get(&zone).or_throw(&ctx)?.to_offset(instant).seconds())
}

/// The locale's pattern for a set of fields.
fn date_pattern(ctx: Ctx<'_>, tag: String, fields: Object<'_>) -> Result<String> {
    let field = |name: &str| fields.get::<_, Option<String>>(name).map(Option::unwrap_or_default);
    let mut builder = FieldSetBuilder::new();
    builder.date_fields = match field("date")?.as_str() {
        "D" => Some(DateFields::D),
        "MD" => Some(DateFields::MD),
        "YMD" => Some(DateFields::YMD),
        "DE" => Some(DateFields::DE),
        "MDE" => Some(DateFields::MDE),
        "YMDE" => Some(DateFields::YMDE),
        "E" => Some(DateFields::E),
        "M" => Some(DateFields::M),
        "YM" => Some(DateFields::YM),
        "Y" => Some(DateFields::Y),
        _ => None,
    };
    builder.length = match field("length")?.as_str() {
        "long" => Some(Length::Long),
        "medium" => Some(Length::Medium),
        "short" => Some(Length::Short),
        _ => None,
    };
    builder.time_precision = match field("time")?.as_str() {
        "hour" => Some(TimePrecision::Hour),
        "minute" => Some(TimePrecision::Minute),
        "second" => Some(TimePrecision::Second),
        _ => None,
    };
    builder.year_style = match field("year")?.as_str() {
        "full" => Some(YearStyle::Full),
        "era" => Some(YearStyle::WithEra),
        _ => None,
    };
    builder.zone_style = match field("zone")?.as_str() {
        "short" => Some(ZoneStyle::SpecificShort),
        "long" => Some(ZoneStyle::SpecificLong),
        _ => None,
    };
    let fields = builder.build_composite().or_throw(&ctx)?;
    let formatter =
        FixedCalendarDateTimeFormatter::<Gregorian, _>::try_new(locale(&ctx, &tag)?.into(), fields);
    // ICU4X picks its pattern by the date, and shortens only recent years.
    let recent = moment(&ctx, 1_700_000_000_000, "UTC", 0)?;
    Ok(formatter.or_throw(&ctx)?.format(&recent).pattern().to_string())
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
