//! The zone in which scripts see local time.

use std::str::FromStr;

use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz;
use schemars::JsonSchema;
use serde::Deserialize;

/// A time zone. It is parsed from an IANA name such as `Europe/Berlin`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(into = "String")]
pub struct TimeZone(String);

impl TimeZone {
    /// The machine's, as `TZ` or its settings give it. One that has none is on UTC.
    pub fn of_machine() -> Self {
        let zone = tz::TimeZone::try_system().unwrap_or(tz::TimeZone::UTC);
        Self(
            DateTimePrinter::new()
                .time_zone_to_string(&zone)
                .ok()
                .or_else(rule_of_unnamed)
                .unwrap_or("UTC".into()),
        )
    }

    /// An IANA name, or a POSIX rule for a machine's zone that has no name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// Containers are often given a copy of a zone's file, and not its name. Its last line is its rule.
fn rule_of_unnamed() -> Option<String> {
    let named = std::env::var("TZ").ok();
    let file = std::fs::read(named.as_deref().unwrap_or("/etc/localtime").trim_start_matches(':')).ok()?;
    let rule = str::from_utf8(file.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?).ok()?;
    tz::TimeZone::posix(rule).ok().map(|_| rule.to_owned())
}

impl FromStr for TimeZone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = tz::TimeZone::get(name.trim()).ok().and_then(|zone| zone.iana_name().map(str::to_owned));
        found
            .map(Self)
            .ok_or_else(|| format!("`{name}` is not a time zone; write one such as `Europe/Berlin` or `UTC`"))
    }
}

impl TryFrom<String> for TimeZone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
