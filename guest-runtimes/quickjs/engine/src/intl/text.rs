//! Locale tags, collation, lists, segmentation and the names of regions and languages.

use icu_collator::Collator;
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_experimental::displaynames::multi::{LocaleDisplayNamesFormatter, RegionDisplayNames};
use icu_experimental::displaynames::{DisplayNamesOptions, Style};
use icu_list::ListFormatter;
use icu_list::options::{ListFormatterOptions, ListLength};
use icu_locale::{LocaleCanonicalizer, LocaleExpander};
use icu_segmenter::{GraphemeClusterSegmenter, SentenceSegmenter, WordSegmenter};
use rquickjs::convert::List;
use rquickjs::{Coerced, Ctx, Function, Object, Result, String as JsString};
use writeable::Writeable;

use super::ascii_order::with_ascii_order;
use super::{Parts, PartsOf, locale};
use crate::convert::{OrThrow, Text, lend, unknown};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "canonicalLocale" => canonical_locale,
        "maximizeLocale" => maximize_locale,
        "collator" => collator,
        "withAsciiOrder" => with_ascii_order,
        "formatList" => format_list,
        "segment" => segment,
        "displayName" => display_name,
    });
    Ok(())
}

fn canonical_locale(ctx: Ctx<'_>, tag: String) -> Result<String> {
    let mut locale = locale(&ctx, &tag)?;
    LocaleCanonicalizer::new_common().canonicalize(&mut locale);
    Ok(locale.to_string())
}

fn maximize_locale(ctx: Ctx<'_>, tag: String) -> Result<String> {
    let mut locale = locale(&ctx, &tag)?;
    LocaleExpander::new_common().maximize(&mut locale.id);
    Ok(locale.to_string())
}

/// The tag carries the other options, as `-u-kn` and `-u-kf`.
fn collator<'js>(
    ctx: Ctx<'js>,
    tag: String,
    sensitivity: String,
    ignore_punctuation: bool,
) -> Result<Function<'js>> {
    let mut options = CollatorOptions::default();
    options.strength = Some(match sensitivity.as_str() {
        "base" | "case" => Strength::Primary,
        "accent" => Strength::Secondary,
        _ => Strength::Tertiary,
    });
    options.case_level = (sensitivity == "case").then_some(CaseLevel::On);
    options.alternate_handling = ignore_punctuation.then_some(AlternateHandling::Shifted);
    let collator = Collator::try_new(locale(&ctx, &tag)?.into(), options).or_throw(&ctx)?;
    Function::new(ctx, move |left: Coerced<JsString<'js>>, right: Coerced<JsString<'js>>| -> Result<i32> {
        let (left, right) = (left.0.to_cstring()?, right.0.to_cstring()?);
        Ok(collator.compare_utf8(left.as_bytes(), right.as_bytes()) as i32)
    })
}

fn format_list(ctx: Ctx<'_>, tag: String, items: Vec<String>, kind: String, style: String) -> Result<Parts> {
    let new = match kind.as_str() {
        "disjunction" => ListFormatter::try_new_or,
        "unit" => ListFormatter::try_new_unit,
        _ => ListFormatter::try_new_and,
    };
    let options = ListFormatterOptions::default().with_length(match style.as_str() {
        "short" => ListLength::Short,
        "narrow" => ListLength::Narrow,
        _ => ListLength::Wide,
    });
    let formatter = new(locale(&ctx, &tag)?.into(), options).or_throw(&ctx)?;
    let mut parts = PartsOf::new("list");
    formatter.format(items.iter().map(String::as_str)).write_to_parts(&mut parts).or_throw(&ctx)?;
    Ok(parts.parts)
}

/// Each boundary in UTF-16 units, and whether a word ends there.
fn segment(text: Text<'_>, granularity: String) -> Vec<List<(usize, bool)>> {
    let units: Vec<u16> = text.to_str().encode_utf16().collect();
    let plain = |boundary| List((boundary, false));
    match granularity.as_str() {
        "word" => WordSegmenter::new_for_non_complex_scripts(Default::default())
            .segment_utf16(&units)
            .iter_with_word_type()
            .map(|(boundary, kind)| List((boundary, kind.is_word_like())))
            .collect(),
        "sentence" => SentenceSegmenter::new(Default::default()).segment_utf16(&units).map(plain).collect(),
        _ => GraphemeClusterSegmenter::new().segment_utf16(&units).map(plain).collect(),
    }
}

fn display_name(
    ctx: Ctx<'_>,
    tag: String,
    kind: String,
    code: String,
    short: bool,
) -> Result<Option<String>> {
    let preferences = locale(&ctx, &tag)?.into();
    let mut options = DisplayNamesOptions::default();
    options.style = short.then_some(Style::Short);
    match kind.as_str() {
        "region" => {
            let names = RegionDisplayNames::try_new(preferences, options).or_throw(&ctx)?;
            Ok(names.of(code.parse().or_throw(&ctx)?).map(str::to_owned))
        }
        "language" => {
            let names = LocaleDisplayNamesFormatter::try_new(preferences, options).or_throw(&ctx)?;
            Ok(Some(names.of(&locale(&ctx, &code)?).into_owned()))
        }
        other => unknown(&ctx, "type of display name", other),
    }
}
