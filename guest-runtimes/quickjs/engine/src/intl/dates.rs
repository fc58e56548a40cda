//! Gregorian dates and times, by CLDR pattern.

use std::rc::Rc;

use icu_calendar::week::WeekInformation;
use icu_calendar::{Date, Gregorian};
use icu_datetime::fieldsets::enums::CompositeFieldSet;
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_time::zone::models::AtTime;
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{TimeZone, TimeZoneInfo, ZonedDateTime};
use rquickjs::convert::List;
use rquickjs::{Ctx, Function, Object, Result};
use writeable::TryWriteable;

use super::{Parts, PartsOf, locale};
use crate::convert::{OrThrow, lend};
use crate::hooks::zone;

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "zoneName" => |name: String| jiff::tz::TimeZone::get(&name).ok().and_then(|zone| zone.iana_name().map(str::to_owned)),
        "zoneNames" => || jiff::tz::db().available().map(|name| name.to_string()).collect::<Vec<_>>(),
        "zoneOffsets" => zone_offsets,
        "localZone" => || zone::NAME.as_str(),
        "localOffset" => |epoch_ms: f64| zone::engine_offset_at_instant(epoch_ms as i64),
        "dateFormatter" => date_formatter,
        "weekInfo" => week_info,
    });
    Ok(())
}

/// Makes a function from an instant to seconds east of Greenwich.
fn zone_offsets(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let rules = jiff::tz::TimeZone::get(&name).or_throw(&ctx)?;
    Function::new(ctx, move |epoch_ms: f64| {
        rules.to_offset(zone::equivalent_instant(epoch_ms as i64)).seconds()
    })
}

/// The first day and the days of the weekend, from 1 for Monday.
fn week_info(ctx: Ctx<'_>, tag: String) -> Result<List<(i32, Vec<i32>)>> {
    let week = WeekInformation::try_new(locale(&ctx, &tag)?.into()).or_throw(&ctx)?;
    Ok(List((week.first_weekday as i32, week.weekend().map(|day| day as i32).collect())))
}

struct DateFormatter {
    pattern: DateTimePattern,
    names: FixedCalendarDateTimeNames<Gregorian, CompositeFieldSet>,
    /// These two, if given, replace ICU4X's own words.
    am_and_pm: Option<List<(String, String)>>,
    zone_name: Option<String>,
}

/// Loading a pattern's names costs far more than using them, so the functions made here keep them.
fn date_formatter<'js>(
    ctx: Ctx<'js>,
    tag: String,
    pattern: String,
    am_and_pm: Option<List<(String, String)>>,
    zone_name: Option<String>,
) -> Result<Object<'js>> {
    let pattern: DateTimePattern = pattern.parse().or_throw(&ctx)?;
    let names =
        FixedCalendarDateTimeNames::<Gregorian, CompositeFieldSet>::try_new(locale(&ctx, &tag)?.into());
    let mut names = names.or_throw(&ctx)?;
    names.include_for_pattern(&pattern).or_throw(&ctx)?;
    let for_parts = Rc::new(DateFormatter { pattern, names, am_and_pm, zone_name });
    let for_text = Rc::clone(&for_parts);
    let functions = Object::new(ctx)?;
    lend!(functions, {
        "parts" => move |ctx: Ctx<'js>, epoch_ms: f64, zone: String, offset_seconds: i32| {
            for_parts.parts(&ctx, epoch_ms, &zone, offset_seconds)
        },
        "text" => move |ctx: Ctx<'js>, epoch_ms: f64, zone: String, offset_seconds: i32| -> Result<String> {
            let parts = for_text.parts(&ctx, epoch_ms, &zone, offset_seconds)?;
            Ok(parts.iter().map(|List((_, text))| text.as_str()).collect())
        },
    });
    Ok(functions)
}

impl DateFormatter {
    fn parts(&self, ctx: &Ctx<'_>, epoch_ms: f64, zone: &str, offset_seconds: i32) -> Result<Parts> {
        let moment = moment(ctx, epoch_ms as i64, zone, offset_seconds)?;
        let formatted = self.names.with_pattern_unchecked(&self.pattern).format(&moment);
        let mut parts = PartsOf::new("datetime");
        formatted.try_write_to_parts(&mut parts).or_throw(ctx)?.or_throw(ctx)?;
        let is_morning = moment.time.hour.number() < 12;
        for List((kind, text)) in &mut parts.parts {
            match (*kind, &self.am_and_pm, &self.zone_name) {
                ("dayPeriod", Some(List((am, pm))), _) => text.clone_from(if is_morning { am } else { pm }),
                ("timeZoneName", _, Some(name)) => text.clone_from(name),
                _ => {}
            }
        }
        Ok(parts.parts)
    }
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
