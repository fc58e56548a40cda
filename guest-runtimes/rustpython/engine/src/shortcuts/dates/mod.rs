//! Making, reading and writing exactly a `date` or a `datetime`.

mod read;
mod write;

use rustpython_stdlib::dates;
use rustpython_vm::shortcut::Keywords;
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

use super::{Arguments, Library, new_text};

/// From the year to the microsecond.
type Fields = [i32; 7];

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    let Library(vm) = library;
    let parameters = &["days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"];
    let keywords = Keywords { parameters, default: vm.new_pyobj(0) };
    library.add_in_full("datetime.timedelta", Some(keywords), timedelta)?;
    library.add("datetime.datetime", datetime)?;

    let class = library.get("datetime.datetime")?;
    library.add("datetime.datetime.fromisoformat", move |arguments, vm| {
        let [owner, text] = *arguments else { return None };
        owner.is(&class).then(|| new_datetime(read::iso(plain::ascii(text, &vm.ctx)?)?, vm))?
    })?;
    let class = library.get("datetime.datetime")?;
    library.add("datetime.datetime.strptime", move |arguments, vm| {
        let [owner, text, format] = *arguments else { return None };
        let (text, format) = (plain::ascii(text, &vm.ctx)?, plain::ascii(format, &vm.ctx)?);
        owner.is(&class).then(|| new_datetime(read::formatted(text, format)?, vm))?
    })?;

    // `strftime` asks the zone about daylight saving time, and these are sure to answer.
    let known_zones = [library.get("datetime.timezone")?, library.get("zoneinfo.ZoneInfo")?];
    library.add("datetime.date.strftime", move |arguments, vm| {
        let [moment, format] = *arguments else { return None };
        let (fields, zone) = dates::fields_of(moment)?;
        zone.is_none_or(|zone| known_zones.iter().any(|class| zone.class().is(class))).then_some(())?;
        Some(new_text(write::formatted(fields, plain::text(format, &vm.ctx)?)?, vm))
    })?;
    library.add("datetime.date.isoformat", |arguments, vm| {
        let [day] = *arguments else { return None };
        Some(new_text(write::formatted(dates::fields_of(day)?.0, "%F")?, vm))
    })?;
    let (class, utc) = (library.get("datetime.datetime")?, library.get("datetime.UTC")?);
    library.add("datetime.datetime.isoformat", move |arguments, vm| {
        arguments.first()?.class().is(&class).then(|| iso_format(arguments, &utc, vm))?
    })
}

fn timedelta(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    /// What one of each argument is worth, in seconds and in microseconds.
    const UNITS: [(i64, i64); 7] = [(86_400, 0), (1, 0), (0, 1), (0, 1000), (60, 0), (3600, 0), (604_800, 0)];
    let (mut seconds, mut microseconds) = (0, 0);
    for (argument, unit) in arguments.iter().zip(UNITS.get(..arguments.len())?) {
        let count = i64::from(small(argument, vm)?);
        (seconds, microseconds) = (seconds + count * unit.0, microseconds + count * unit.1);
    }
    dates::timedelta_of(seconds, microseconds, vm).ok().map(Ok)
}

fn datetime(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let mut fields = Fields::default();
    for (field, argument) in fields.get_mut(..arguments.len())?.iter_mut().zip(arguments) {
        *field = small(argument, vm)?;
    }
    new_datetime(read::Moment { fields, offset_seconds: None }, vm)
}

fn small(number: &PyObject, vm: &VirtualMachine) -> Option<i32> {
    plain::int(number, &vm.ctx)?.try_into().ok()
}

/// `None` if there is no such day, time or offset.
fn new_datetime(moment: read::Moment, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let zone = moment.offset_seconds.map(|offset| dates::timezone_of(offset.into(), vm));
    dates::datetime_of(moment.fields, zone.transpose().ok()?, vm).ok()
}

fn iso_format(arguments: Arguments<'_, '_>, utc: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let (moment, separator) = match *arguments {
        [moment] => (moment, 'T'),
        [moment, separator] if plain::text(separator, &vm.ctx)? == " " => (moment, ' '),
        _ => return None,
    };
    let (fields, zone) = dates::fields_of(moment)?;
    zone.as_ref().is_none_or(|zone| zone.is(utc)).then_some(())?;
    let [.., microsecond] = fields;
    let mut text = String::with_capacity("2000-01-01T00:00:00".len());
    write::append(&mut text, fields, "%F")?;
    text.push(separator);
    write::append(&mut text, fields, if microsecond == 0 { "%T" } else { "%T.%f" })?;
    text.extend(zone.map(|_| "+00:00"));
    Some(new_text(text, vm))
}
