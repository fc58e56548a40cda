//! Hostile JSON: parsing it safely, and the measures that bound what it costs the host.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::{Deserialize, Error};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Use this, not `serde_json`'s own functions, for anything that a script, a server or a client wrote.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<T> {
    refuse_reserved_key(text)?;
    serde_json::from_slice(text)
}

/// serde_json takes two keys for its own markers. It parses the string under `…::RawValue` as JSON with
/// a fresh depth limit, which can overflow the stack, and turns an object with `…::Number` into a number.
pub(crate) fn refuse_reserved_key(text: &[u8]) -> serde_json::Result<()> {
    const PREFIX: &str = "$serde_json::private::";
    static ANY_SPELLING: LazyLock<Regex> = LazyLock::new(|| {
        let letters: String =
            PREFIX.bytes().map(|byte| format!(r"(?:\x{byte:02x}|\\u00(?i:{byte:02x}))")).collect();
        Regex::new(&format!(r#"(?-u)"{letters}(?:\w|\\u)*"\s*:"#)).expect("the pattern is fixed")
    });
    // Most runs never have to compile the pattern.
    let is_suspect =
        [PREFIX, r"\u00"].iter().any(|part| memchr::memmem::find(text, part.as_bytes()).is_some());
    if is_suspect && ANY_SPELLING.is_match(text) {
        return Err(Error::custom(format!(
            "keys that start with `{PREFIX}` are reserved by the JSON parser"
        )));
    }
    Ok(())
}

/// What one parsed value costs in host memory, besides its text.
pub(crate) const VALUE_BYTES: usize = 100;

/// About how much memory the text would take once parsed. `[1,1,1]` grows fifty times.
pub(crate) fn weight(text: &str) -> usize {
    let (mut values, mut in_string, mut escaped) = (1, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    text.len() + values * VALUE_BYTES
}

/// The length of the value as compact text, not counting escapes.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::Null | Value::Bool(true) => 4,
        Value::Bool(false) => 5,
        Value::Number(number) => number.as_str().len(),
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 1 + items.iter().map(|item| size(item) + 1).sum::<usize>().max(1),
        Value::Object(fields) => {
            1 + fields.iter().map(|(key, field)| key.len() + size(field) + 4).sum::<usize>().max(1)
        }
    }
}

/// Text that is the same for equal values, whatever the order of their keys.
pub(crate) fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// A hash that is the same for equal values, whatever the order of their keys.
pub(crate) fn fingerprint(value: &Value) -> String {
    fn feed(hasher: &mut Sha256, value: &Value) {
        let mut tagged = |tag: u8, length: usize, bytes: &str| {
            hasher.update([tag]);
            hasher.update((length as u64).to_le_bytes());
            hasher.update(bytes);
        };
        match value {
            Value::Null => tagged(0, 0, ""),
            Value::Bool(flag) => tagged(1, usize::from(*flag), ""),
            Value::Number(number) => tagged(2, number.as_str().len(), number.as_str()),
            Value::String(text) => tagged(3, text.len(), text),
            Value::Array(items) => {
                tagged(4, items.len(), "");
                items.iter().for_each(|item| feed(hasher, item));
            }
            Value::Object(fields) => {
                tagged(5, fields.len(), "");
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_unstable_by_key(|(key, _)| *key);
                for (key, field) in fields {
                    hasher.update((key.len() as u64).to_le_bytes());
                    hasher.update(key);
                    feed(hasher, field);
                }
            }
        }
    }
    let mut hasher = Sha256::new();
    feed(&mut hasher, value);
    hex::encode(&hasher.finalize()[..16])
}

/// The value as compact text, with an ellipsis after `max_bytes`. What lies past them is not written.
pub(crate) fn abridge(value: &Value, max_bytes: usize) -> String {
    // An escape is at most six bytes long.
    let bytes = size(value).saturating_mul(6).min(max_bytes);
    let mut cursor = std::io::Cursor::new(vec![0; bytes].into_boxed_slice());
    let is_whole = serde_json::to_writer(&mut cursor, value).is_ok();
    let written = &cursor.get_ref()[..cursor.position() as usize];
    let text = written.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if is_whole { text.to_owned() } else { format!("{text}…") }
}

/// The deepest value that is let in. The parser stops at 128, and a value has to be read again
/// from inside a trace or a message.
pub(crate) const MAX_DEPTH: usize = 120;

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
