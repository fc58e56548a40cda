//! Reads dates that are written in full, in the plainest way. The caller checks that they exist.

use std::ops::RangeInclusive;

use super::{Fields, MONTHS};

pub(super) struct Moment {
    pub fields: Fields,
    pub offset_seconds: Option<i32>,
}

/// `2026-03-04`, then perhaps `T05:06`, `:07`, `.08` and an offset.
pub(super) fn iso(text: &str) -> Option<Moment> {
    let mut rest = Reader(text.as_bytes());
    let (year, month, day) = (rest.number(4..=4)?, rest.after(b'-')?, rest.after(b'-')?);
    let (mut time, mut offset_seconds) = ([0; 4], None);
    if rest.skip(b'T') || rest.skip(b' ') {
        (time[0], time[1]) = (rest.number(2..=2)?, rest.after(b':')?);
        if rest.skip(b':') {
            time[2] = rest.number(2..=2)?;
            time[3] = if rest.skip(b'.') { rest.microseconds()? } else { 0 };
        }
        if !rest.0.is_empty() {
            offset_seconds = Some(rest.final_offset()?);
        }
    }
    let [hour, minute, second, microsecond] = time;
    let fields = [year, month, day, hour, minute, second, microsecond];
    rest.0.is_empty().then_some(Moment { fields, offset_seconds })
}

/// As `strptime`, where the first way in which its regular expression can match is the right one.
pub(super) fn formatted(text: &str, format: &str) -> Option<Moment> {
    let (mut rest, mut format) = (Reader(text.as_bytes()), format.bytes());
    let (mut found, mut offset_seconds) = ([None; 7], None);
    while let Some(byte) = format.next() {
        if byte != b'%' {
            rest.skip(byte).then_some(())?;
            continue;
        }
        let (field, value) = match format.next()? {
            b'Y' => (0, rest.number(4..=4)?),
            b'y' => (0, rest.number(2..=2).map(|year| year + if year <= 68 { 2000 } else { 1900 })?),
            b'm' => (1, rest.number(1..=2)?),
            b'b' => (1, rest.month(3)?),
            b'B' => (1, rest.month(usize::MAX)?),
            b'd' => (2, rest.number(1..=2)?),
            b'H' => (3, rest.number(1..=2)?),
            b'M' => (4, rest.number(1..=2)?),
            b'S' => (5, rest.number(1..=2)?),
            b'f' => (6, rest.microseconds()?),
            b'z' => {
                offset_seconds = Some(rest.final_offset()?);
                continue;
            }
            _ => return None,
        };
        found[field].replace(value).is_none().then_some(())?;
    }
    let mut fields = [found[0]?, 1, 1, 0, 0, 0, 0];
    fields.iter_mut().zip(found).for_each(|(field, found)| *field = found.unwrap_or(*field));
    rest.0.is_empty().then_some(Moment { fields, offset_seconds })
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn skip(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.0.split_off_first().is_some()
    }

    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<i32> {
        let count = self.0.iter().take(*digits.end()).take_while(|byte| byte.is_ascii_digit()).count();
        digits.contains(&count).then_some(())?;
        Some(self.0.split_off(..count)?.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
    }

    /// Two digits after a separator.
    fn after(&mut self, separator: u8) -> Option<i32> {
        self.skip(separator).then(|| self.number(2..=2))?
    }

    fn microseconds(&mut self) -> Option<i32> {
        let before = self.0.len();
        Some(self.number(1..=6)? * 10_i32.pow(6 - (before - self.0.len()) as u32))
    }

    fn month(&mut self, most_letters: usize) -> Option<i32> {
        (1..).zip(MONTHS).find_map(|(month, name)| {
            self.0 = self.0.strip_prefix(&name.as_bytes()[..most_letters.min(name.len())])?;
            Some(month)
        })
    }

    /// `Z`, `+0130` or `+01:30`, with nothing after it.
    fn final_offset(&mut self) -> Option<i32> {
        let sign = match self.0.split_off_first()? {
            b'Z' => return self.0.is_empty().then_some(0),
            b'+' => 1,
            b'-' => -1,
            _ => return None,
        };
        let hours = self.number(2..=2)?;
        self.skip(b':');
        let minutes = self.number(2..=2)?;
        (minutes < 60 && self.0.is_empty()).then_some(sign * (hours * 60 + minutes) * 60)
    }
}
