//! Text that comes from people's files or goes to their terminals.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, ensure};
use regex::{Captures, Regex};

/// Reads a file as editors save it: UTF-8, or whatever its byte order mark says.
pub(crate) fn read_file(path: &Path) -> anyhow::Result<String> {
    let read = || decode(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read `{}`", path.display()))
}

pub(crate) fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not valid UTF-8; save it with that encoding");
    Ok(text.into_owned())
}

/// Spells out the control characters with which hostile text could drive a terminal.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// The same for JSON text, which keeps its meaning, and also for what cannot be seen. A serialiser escapes only ASCII controls.
pub(crate) fn escape_json_controls(json: &str) -> Cow<'_, str> {
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\x7f-\x9f\p{Default_Ignorable_Code_Point}]").expect("it is valid"));
    UNSEEN.replace_all(json, |found: &Captures| {
        found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
    })
}

/// For a person who must see all that it holds.
pub(crate) fn show_json(value: &serde_json::Value) -> String {
    escape_json_controls(&format!("{value:#}")).into_owned()
}

fn is_unsafe(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `max_bytes` of the text, with an ellipsis after it if there was more.
pub(crate) fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(max_bytes)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(escape_controls("a\x1b[2J\rb\u{9b}\r\n\té"), "a\\u{1b}[2J\\rb\\u{9b}\n\té");
    }

    #[test]
    fn spells_out_in_json_what_cannot_be_seen() {
        assert_eq!(escape_json_controls("\"é\u{200b}\u{202e}\u{e0041}\""), r#""é\u200b\u202e\udb40\udc41""#);
    }

    #[test]
    fn decodes_by_byte_order_mark() {
        assert_eq!(decode(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert!(decode(b"caf\xe9").unwrap_err().to_string().contains("UTF-8"));
    }
}
