//! The directives of `strftime` that need no zone, in the C locale.

use rustpython_stdlib::dates;

use super::{Fields, MONTHS};

const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub(super) fn formatted(fields: Fields, format: &str) -> Option<String> {
    let mut text = String::with_capacity(format.len() + "YY".len());
    append(&mut text, fields, format)?;
    Some(text)
}

pub(super) fn append(text: &mut String, fields: Fields, format: &str) -> Option<()> {
    let [year, month, day, hour, minute, second, microsecond] = fields;
    let day_name = || DAYS[dates::weekday(year, month, day) as usize];
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            text.push(character);
            continue;
        }
        match characters.next()? {
            'Y' => digits::<4>(text, year),
            'y' => digits::<2>(text, year),
            'm' => digits::<2>(text, month),
            'd' => digits::<2>(text, day),
            'j' => digits::<3>(text, dates::days_before_month(year, month) + day),
            'H' => digits::<2>(text, hour),
            'I' => digits::<2>(text, (hour + 11) % 12 + 1),
            'M' => digits::<2>(text, minute),
            'S' => digits::<2>(text, second),
            'f' => digits::<6>(text, microsecond),
            'p' => text.push_str(if hour < 12 { "AM" } else { "PM" }),
            'A' => text.push_str(day_name()),
            'a' => text.push_str(&day_name()[..3]),
            'B' => text.push_str(MONTHS.get(month as usize - 1)?),
            'b' => text.push_str(&MONTHS.get(month as usize - 1)?[..3]),
            'F' => append(text, fields, "%Y-%m-%d")?,
            'T' => append(text, fields, "%H:%M:%S")?,
            '%' => text.push('%'),
            _ => return None,
        }
    }
    Some(())
}

/// The last `COUNT` of them.
fn digits<const COUNT: u32>(text: &mut String, number: i32) {
    for place in (0..COUNT).rev() {
        text.push(char::from(b'0' + (number as u32 / 10_u32.pow(place) % 10) as u8));
    }
}
