//! A value as text, by its parameter's `style` and `explode`.
//!
//! Invariant: every key and value is escaped before a delimiter is put beside it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::plan::{Format, Style};
use crate::source::http::invalid;
use crate::tool::Failure;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // Python's `10 / 2` passes for an integer, and must read as one.
        Value::Number(number) => number.as_str().strip_suffix(".0").unwrap_or(number.as_str()).to_owned(),
        other => other.to_string(),
    }
}

/// For a path.
pub(super) fn in_path(
    name: &str,
    value: &Value,
    Format { style, explode }: Format,
) -> Result<String, Failure> {
    let key = escape(name);
    Ok(match style {
        Style::Label => {
            format!(".{}", joined(name, value, if explode { "." } else { "," }, explode, escape)?)
        }
        Style::Matrix => {
            let pairs = pairs(name, value, Format { style: Style::Form, explode })?;
            let parameter = |pair: String| format!(";{}", pair.strip_suffix('=').unwrap_or(&pair));
            if pairs.is_empty() { format!(";{key}") } else { pairs.into_iter().map(parameter).collect() }
        }
        Style::Json => escape(&value.to_string()),
        _ => joined(name, value, delimiter(style), explode, escape)?,
    })
}

/// Headers and the parts of a multipart body have no escapes.
pub(super) fn unescaped(
    name: &str,
    value: &Value,
    Format { style, explode }: Format,
) -> Result<String, Failure> {
    match style {
        Style::Json => Ok(value.to_string()),
        _ => joined(name, value, delimiter(style), explode, str::to_owned),
    }
}

pub(super) fn in_header(name: &str, value: &Value, format: Format) -> Result<String, Failure> {
    let text = unescaped(name, value, format)?;
    if text.starts_with([' ', '\t']) || text.ends_with([' ', '\t']) {
        return Err(invalid(format!("`{name}` is a header, which would lose the space at its start or end")));
    }
    Ok(text)
}

/// Each `key=value` of a query, a form or a cookie.
pub(super) fn pairs(
    name: &str,
    value: &Value,
    Format { style, explode }: Format,
) -> Result<Vec<String>, Failure> {
    let pair = |key: &str, value: &Value| Ok(format!("{}={}", escape(key), escape(&scalar(name, value)?)));
    match (style, value) {
        (Style::Json, _) => Ok(vec![format!("{}={}", escape(name), escape(&value.to_string()))]),
        (Style::DeepObject, _) => Ok(bracketed(name.to_owned(), value)),
        (_, Value::Array(items)) if explode && items.is_empty() => Err(nothing_to_send(name)),
        (_, Value::Array(items)) if explode => items.iter().map(|item| pair(name, item)).collect(),
        (_, Value::Object(fields)) if explode => fields.iter().map(|(key, field)| pair(key, field)).collect(),
        _ => Ok(vec![format!("{}={}", escape(name), joined(name, value, delimiter(style), false, escape)?)]),
    }
}

/// A filter that lets nothing through would arrive as no filter.
pub(super) fn nothing_to_send(name: &str) -> Failure {
    invalid(format!(
        "`{name}` is an empty list, which the server would take for one that was left out; skip the call, or leave it out if you mean that"
    ))
}

/// The specification stops at one level. Those who use this style go on as PHP and Rails do.
fn bracketed(key: String, value: &Value) -> Vec<String> {
    let inner = |(part, value): (String, &Value)| bracketed(format!("{key}[{part}]"), value);
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), field)).flat_map(inner).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).flat_map(inner).collect()
        }
        Value::Array(_) | Value::Null => vec![format!("{}=", escape(&key))],
        _ => vec![format!("{}={}", escape(&key), escape(&text_of(value)))],
    }
}

fn delimiter(style: Style) -> &'static str {
    match style {
        Style::SpaceDelimited => " ",
        Style::PipeDelimited => "|",
        Style::TabDelimited => "\t",
        _ => ",",
    }
}

fn joined(
    name: &str,
    value: &Value,
    delimiter: &str,
    explode: bool,
    escape: fn(&str) -> String,
) -> Result<String, Failure> {
    // Most servers decode before they split, so that an escaped delimiter would split too.
    let item = |text: &str| match text.contains(delimiter) {
        true => Err(invalid(format!(
            "the items of `{name}` are sent with {delimiter:?} between them, so none may hold one"
        ))),
        false => Ok(escape(text)),
    };
    let written = if delimiter == "," { delimiter.to_owned() } else { escape(delimiter) };
    let field = |(key, value): (&String, &Value)| {
        Ok(format!("{}{}{}", item(key)?, if explode { "=" } else { &written }, item(&scalar(name, value)?)?))
    };
    let items: Result<Vec<String>, Failure> = match value {
        Value::Array(items) => items.iter().map(|value| item(&scalar(name, value)?)).collect(),
        Value::Object(fields) => fields.iter().map(field).collect(),
        _ => return Ok(escape(&text_of(value))),
    };
    Ok(items?.join(&written))
}

fn scalar(name: &str, value: &Value) -> Result<String, Failure> {
    match value {
        Value::Array(_) | Value::Object(_) | Value::Null => {
            Err(invalid(format!("`{name}` can hold only strings, numbers and booleans, by its `style`")))
        }
        _ => Ok(text_of(value)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_style_is_written_as_specified() {
        let values = [json!("a b"), json!(["x", 2]), json!({"k": "v", "n": true})];
        for (style, explode, in_a_path, expected) in [
            (Style::Simple, false, true, ["a%20b", "x,2", "k,v,n,true"]),
            (Style::Simple, true, true, ["a%20b", "x,2", "k=v,n=true"]),
            (Style::Label, false, true, [".a%20b", ".x,2", ".k,v,n,true"]),
            (Style::Label, true, true, [".a%20b", ".x.2", ".k=v.n=true"]),
            (Style::Matrix, false, true, [";p=a%20b", ";p=x,2", ";p=k,v,n,true"]),
            (Style::Matrix, true, true, [";p=a%20b", ";p=x;p=2", ";k=v;n=true"]),
            (Style::Form, false, false, ["p=a%20b", "p=x,2", "p=k,v,n,true"]),
            (Style::Form, true, false, ["p=a%20b", "p=x&p=2", "k=v&n=true"]),
            (Style::SpaceDelimited, false, false, ["p=a%20b", "p=x%202", "p=k%20v%20n%20true"]),
            (Style::PipeDelimited, false, false, ["p=a%20b", "p=x%7C2", "p=k%7Cv%7Cn%7Ctrue"]),
            (
                Style::DeepObject,
                true,
                false,
                ["p=a%20b", "p%5B0%5D=x&p%5B1%5D=2", "p%5Bk%5D=v&p%5Bn%5D=true"],
            ),
        ] {
            let format = Format { style, explode };
            let write = |value| {
                if in_a_path { in_path("p", value, format) } else { Ok(pairs("p", value, format)?.join("&")) }
            };
            assert_eq!(values.each_ref().map(|value| write(value).unwrap()), expected);
        }
    }
}
