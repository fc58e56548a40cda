//! Numbers, which cross as decimal text so that no digit is lost.

use fixed_decimal::{Decimal, Sign, SignedRoundingMode as Signed, UnsignedRoundingMode as Unsigned};
use icu_decimal::options::GroupingStrategy;
use icu_decimal::{CompactDecimalFormatter, DecimalFormatter};
use icu_experimental::dimension::currency::CurrencyType;
use icu_experimental::dimension::currency::formatter::CurrencyFormatter;
use icu_experimental::dimension::currency::options::CurrencyUsage;
use icu_experimental::dimension::percent::formatter::PercentFormatter;
use icu_experimental::relativetime::options::Numeric;
use icu_experimental::relativetime::{RelativeTimeFormatter as Relative, RelativeTimeFormatterOptions};
use icu_plurals::{PluralCategory, PluralRules};
use rquickjs::{Ctx, Function, Object, Result};
use writeable::Writeable;

use super::{Parts, PartsOf, locale};
use crate::convert::{OrThrow, lend, unknown};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "roundDecimal" => round_decimal,
        "formatDecimal" => format_decimal,
        "digitWriter" => digit_writer,
        "formatCurrency" => format_currency,
        "formatPercent" => format_percent,
        "compactExponent" => compact_exponent,
        "formatCompact" => format_compact,
        "formatRelativeTime" => format_relative_time,
        "pluralCategory" => plural_category,
        "pluralCategories" => plural_categories,
    });
    Ok(())
}

fn decimal(ctx: &Ctx<'_>, text: &str) -> Result<Decimal> {
    text.parse::<Decimal>().or_throw(ctx)
}

fn rounding_mode(ctx: &Ctx<'_>, name: &str) -> Result<Signed> {
    Ok(match name {
        "ceil" => Signed::Ceil,
        "floor" => Signed::Floor,
        "halfCeil" => Signed::HalfCeil,
        "halfFloor" => Signed::HalfFloor,
        "expand" => Signed::Unsigned(Unsigned::Expand),
        "trunc" => Signed::Unsigned(Unsigned::Trunc),
        "halfExpand" => Signed::Unsigned(Unsigned::HalfExpand),
        "halfTrunc" => Signed::Unsigned(Unsigned::HalfTrunc),
        "halfEven" => Signed::Unsigned(Unsigned::HalfEven),
        other => return unknown(ctx, "rounding mode", other),
    })
}

/// Multiplies by ten to the `scale`, then rounds to a multiple of ten to the `position`.
fn rounded(mut number: Decimal, scale: i16, position: i16, mode: Signed) -> Decimal {
    number.multiply_pow10(scale);
    number.round_with_mode(position, mode);
    number.trim_start();
    number.trim_end();
    number
}

fn round_decimal(ctx: Ctx<'_>, number: String, scale: i16, position: i16, mode: String) -> Result<String> {
    Ok(rounded(decimal(&ctx, &number)?, scale, position, rounding_mode(&ctx, &mode)?).to_string())
}

fn decimal_formatter(ctx: &Ctx<'_>, tag: &str, grouping: &str) -> Result<DecimalFormatter> {
    let grouping = match grouping {
        "never" => GroupingStrategy::Never,
        "always" => GroupingStrategy::Always,
        "min2" => GroupingStrategy::Min2,
        _ => GroupingStrategy::Auto,
    };
    DecimalFormatter::try_new(locale(ctx, tag)?.into(), grouping.into()).or_throw(ctx)
}

fn format_decimal(ctx: Ctx<'_>, tag: String, number: String, grouping: String) -> Result<Parts> {
    let formatter = decimal_formatter(&ctx, &tag, &grouping)?;
    let mut parts = PartsOf::new("decimal");
    formatter.format(&decimal(&ctx, &number)?).write_to_parts(&mut parts).or_throw(&ctx)?;
    Ok(parts.parts)
}

/// Makes a function that rounds, pads and groups a number that has no exponent. It leaves out the sign.
fn digit_writer<'js>(
    ctx: Ctx<'js>,
    tag: String,
    grouping: String,
    scale: i16,
    digits: Object<'js>,
) -> Result<Function<'js>> {
    let formatter = decimal_formatter(&ctx, &tag, &grouping)?;
    let mode = rounding_mode(&ctx, &digits.get::<_, String>("roundingMode")?)?;
    let whole: i16 = digits.get("minimumIntegerDigits")?;
    let least: i16 = digits.get("minimumFractionDigits")?;
    let most: i16 = digits.get("maximumFractionDigits")?;
    Function::new(ctx, move |ctx: Ctx<'js>, number: f64| -> Result<String> {
        let mut number =
            rounded(decimal(&ctx, dragonbox_ecma::Buffer::new().format(number))?, scale, -most, mode);
        number.set_sign(Sign::None);
        number.pad_start(whole);
        number.pad_end(-least);
        Ok(formatter.format(&number).write_to_string().into_owned())
    })
}

fn format_currency(
    ctx: Ctx<'_>,
    tag: String,
    number: String,
    code: String,
    display: String,
    accounting: bool,
) -> Result<String> {
    let preferences = locale(&ctx, &tag)?.into();
    let code = CurrencyType::try_from_str(&code)
        .map_err(|_| format!("Invalid currency code : {code}"))
        .or_throw(&ctx)?;
    let options = if accounting { CurrencyUsage::Accounting } else { CurrencyUsage::Standard }.into();
    let formatter = match display.as_str() {
        "narrowSymbol" => CurrencyFormatter::try_new_symbol_narrow(preferences, code, options),
        "code" => CurrencyFormatter::try_new_code(preferences, code, options),
        "name" => CurrencyFormatter::try_new_name(preferences, code),
        _ => CurrencyFormatter::try_new_symbol(preferences, code, options),
    };
    let (formatter, number) = (formatter.or_throw(&ctx)?, decimal(&ctx, &number)?);
    Ok(formatter.format_fixed_decimal(&number).to_string())
}

fn format_percent(ctx: Ctx<'_>, tag: String, number: String) -> Result<String> {
    let formatter =
        PercentFormatter::try_new(locale(&ctx, &tag)?.into(), Default::default()).or_throw(&ctx)?;
    let number = decimal(&ctx, &number)?;
    Ok(formatter.format(&number).write_to_string().into_owned())
}

fn compact_formatter(ctx: &Ctx<'_>, tag: &str, long: bool) -> Result<CompactDecimalFormatter> {
    let new =
        if long { CompactDecimalFormatter::try_new_long } else { CompactDecimalFormatter::try_new_short };
    new(locale(ctx, tag)?.into(), Default::default()).or_throw(ctx)
}

fn compact_exponent(ctx: Ctx<'_>, tag: String, long: bool, magnitude: i16) -> Result<u8> {
    Ok(compact_formatter(&ctx, &tag, long)?.compact_exponent_for_magnitude(magnitude))
}

fn format_compact(
    ctx: Ctx<'_>,
    tag: String,
    long: bool,
    significand: String,
    exponent: u8,
) -> Result<String> {
    let (formatter, significand) = (compact_formatter(&ctx, &tag, long)?, decimal(&ctx, &significand)?);
    Ok(formatter.format_with_exponent(&significand, exponent).or_throw(&ctx)?.to_string())
}

fn format_relative_time(
    ctx: Ctx<'_>,
    tag: String,
    number: String,
    unit: String,
    style: String,
    auto: bool,
) -> Result<String> {
    let [long, short, narrow] = match unit.as_str() {
        "second" => {
            [Relative::try_new_long_second, Relative::try_new_short_second, Relative::try_new_narrow_second]
        }
        "minute" => {
            [Relative::try_new_long_minute, Relative::try_new_short_minute, Relative::try_new_narrow_minute]
        }
        "hour" => [Relative::try_new_long_hour, Relative::try_new_short_hour, Relative::try_new_narrow_hour],
        "day" => [Relative::try_new_long_day, Relative::try_new_short_day, Relative::try_new_narrow_day],
        "week" => [Relative::try_new_long_week, Relative::try_new_short_week, Relative::try_new_narrow_week],
        "month" => {
            [Relative::try_new_long_month, Relative::try_new_short_month, Relative::try_new_narrow_month]
        }
        "quarter" => [
            Relative::try_new_long_quarter,
            Relative::try_new_short_quarter,
            Relative::try_new_narrow_quarter,
        ],
        "year" => [Relative::try_new_long_year, Relative::try_new_short_year, Relative::try_new_narrow_year],
        other => return unknown(&ctx, "unit", other),
    };
    let new = match style.as_str() {
        "short" => short,
        "narrow" => narrow,
        _ => long,
    };
    let options = RelativeTimeFormatterOptions::default().with_numeric(if auto {
        Numeric::Auto
    } else {
        Numeric::Always
    });
    let formatter = new(locale(&ctx, &tag)?.into(), options).or_throw(&ctx)?;
    Ok(formatter.format(decimal(&ctx, &number)?).write_to_string().into_owned())
}

fn plural_rules(ctx: &Ctx<'_>, tag: &str, ordinal: bool) -> Result<PluralRules> {
    let new = if ordinal { PluralRules::try_new_ordinal } else { PluralRules::try_new_cardinal };
    new(locale(ctx, tag)?.into()).or_throw(ctx)
}

fn plural_category(ctx: Ctx<'_>, tag: String, ordinal: bool, number: String) -> Result<&'static str> {
    Ok(category_name(plural_rules(&ctx, &tag, ordinal)?.category_for(&decimal(&ctx, &number)?)))
}

fn plural_categories(ctx: Ctx<'_>, tag: String, ordinal: bool) -> Result<Vec<&'static str>> {
    Ok(plural_rules(&ctx, &tag, ordinal)?.categories().map(category_name).collect())
}

fn category_name(category: PluralCategory) -> &'static str {
    match category {
        PluralCategory::Zero => "zero",
        PluralCategory::One => "one",
        PluralCategory::Two => "two",
        PluralCategory::Few => "few",
        PluralCategory::Many => "many",
        PluralCategory::Other => "other",
    }
}
