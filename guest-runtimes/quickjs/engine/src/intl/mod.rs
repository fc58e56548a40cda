//! ICU4X and the time zone database. The prelude builds ECMA-402 from these pieces.

mod ascii_order;
mod dates;
mod numbers;
mod text;

use std::fmt;

use icu_locale::Locale;
use rquickjs::convert::List;
use rquickjs::{Ctx, Object, Result};
use writeable::{Part, PartsWrite};

use crate::convert::OrThrow;

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    dates::install(native)?;
    numbers::install(native)?;
    text::install(native)
}

fn locale(ctx: &Ctx<'_>, tag: &str) -> Result<Locale> {
    tag.parse::<Locale>().map_err(|_| "Incorrect locale information provided").or_throw(ctx)
}

/// Pairs of type and text.
type Parts = Vec<List<(&'static str, String)>>;

/// Collects formatted text by its parts of one category. The rest is `literal`.
struct PartsOf {
    category: &'static str,
    current: &'static str,
    parts: Parts,
}

impl PartsOf {
    fn new(category: &'static str) -> Self {
        Self { category, current: "literal", parts: Vec::new() }
    }
}

impl fmt::Write for PartsOf {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        match self.parts.last_mut() {
            _ if text.is_empty() => {}
            Some(List((kind, value))) if *kind == self.current => value.push_str(text),
            _ => self.parts.push(List((self.current, text.to_owned()))),
        }
        Ok(())
    }
}

impl PartsWrite for PartsOf {
    type SubPartsWrite = Self;

    fn with_part(&mut self, part: Part, mut write: impl FnMut(&mut Self) -> fmt::Result) -> fmt::Result {
        let outer = self.current;
        if part.category == self.category {
            self.current = part.value;
        }
        let written = write(self);
        self.current = outer;
        written
    }
}
