//! Swaps personal data for tokens on the way in, and back on the way out.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde_json::{Map, Value};
use sha2::Sha256;

use super::Vault;
use super::detect::{self, Field};
use super::escapes::Unescaped;
use crate::config::MaskRule;
use crate::store::Store;
use crate::store::session::VaultEntry;
use crate::tool::{Failure, FailureKind};
use crate::util::lenient_json;
use crate::util::text::clip;

/// A token can be thirty times the size of what it replaces, so a reply could multiply itself.
const MAX_TOKENS_PER_RESULT: usize = 1_000_000;
/// The other direction: a script could repeat the token of one long value.
const MAX_UNMASKED_BYTES: usize = 64 << 20;
/// Each level of JSON within a JSON string is one more pass over the text.
const MAX_JSON_LAYERS: usize = 8;

pub(crate) struct Masker(Option<Active>);

struct Active {
    rules: Vec<MaskRule>,
    mac: Hmac<Sha256>,
    /// A whole token, or what is left of one that was cut, re-cased or encoded.
    token_like: Regex,
}

impl Masker {
    /// The owner of `store` gets tokens of their own, so that two users cannot compare theirs.
    pub fn new(rules: &[MaskRule], store: &Store) -> anyhow::Result<Self> {
        if rules.is_empty() {
            return Ok(Self(None));
        }
        let names = rules.iter().map(MaskRule::name).collect::<Vec<_>>().join("|");
        let token_like = Regex::new(&format!(
            r"(?i-u)\[masked:[\w-]*:?[0-9a-f]*\]?|masked(?::|%3a)(?:{names})|(?:{names})(?::|%3a)[0-9a-f]{{16}}(?:\]|%5d)|masked[ _-]*(?:{names})[ _-]*[0-9a-f]{{16}}"
        ))?;
        let key = store.mask_key()?;
        let mut mac = Hmac::<Sha256>::new_from_slice(&key)?;
        if !store.owner().is_empty() {
            mac = Hmac::new_from_slice(
                &mac.chain_update([0xff]).chain_update(store.owner()).finalize().into_bytes(),
            )?;
        }
        Ok(Self(Some(Active { rules: rules.to_vec(), mac, token_like })))
    }

    /// Masks a whole MCP result. After an error it is partly masked, and must be dropped.
    pub fn mask_result(&self, result: &mut Value, server: &str, vault: &Vault) -> Result<(), Failure> {
        self.pass(server, vault).map_or(Ok(()), |mut pass| pass.envelope(result))
    }

    pub fn mask_text(&self, text: &str, server: &str, vault: &Vault) -> Result<String, Failure> {
        let masked =
            self.pass(server, vault).map_or(Ok(None), |mut pass| pass.text(text, Field::Unknown, 0))?;
        Ok(masked.unwrap_or_else(|| text.to_owned()))
    }

    pub fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// Whether [`unmask`](Self::unmask) would change or refuse the value.
    pub fn has_token(&self, value: &Value) -> bool {
        self.0.as_ref().is_some_and(|active| active.token_like.is_match(&value.to_string()))
    }

    /// Turns tokens back for `server`: those that came from it, or with `any_origin` all of them.
    pub fn unmask(
        &self,
        arguments: &mut Value,
        server: &str,
        any_origin: bool,
        vault: &Vault,
    ) -> Result<(), Failure> {
        let Some(active) = &self.0 else { return Ok(()) };
        replace_tokens(arguments, &active.token_like, |token| real_value(token, server, any_origin, vault))
    }

    /// The same for whole tokens in a URL or a form, where they may be percent-encoded and their values must be.
    pub fn unmask_in_url(
        &self,
        text: &mut Value,
        server: &str,
        any_origin: bool,
        vault: &Vault,
    ) -> Result<(), Failure> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)(?:\[|%5B)masked(?::|%3A)[\w-]+(?::|%3A)[0-9a-f]{16}(?:\]|%5D)")
                .expect("it is a valid pattern")
        });
        replace_tokens(text, &TOKEN, |token| {
            let value =
                real_value(&percent_decode_str(token).decode_utf8_lossy(), server, any_origin, vault)?;
            Ok(utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string())
        })
    }

    fn pass<'a>(&'a self, server: &'a str, vault: &'a Vault) -> Option<Pass<'a>> {
        self.0.as_ref().map(|active| Pass { active, server, vault, tokens_left: MAX_TOKENS_PER_RESULT })
    }
}

fn replace_tokens(
    arguments: &mut Value,
    pattern: &Regex,
    value_of: impl Fn(&str) -> Result<String, Failure>,
) -> Result<(), Failure> {
    let mut unmasked_bytes = 0;
    rewrite_strings(arguments, &mut |text| {
        let mut edit = Edit::of(text);
        for found in pattern.find_iter(text) {
            let value = value_of(found.as_str())?;
            unmasked_bytes += value.len();
            if unmasked_bytes > MAX_UNMASKED_BYTES {
                let message = "the masked values in these arguments exceed 64 MiB; send fewer in each call";
                return Err(Failure::new(FailureKind::TooLarge, message));
            }
            edit.replace(found.range(), &value);
        }
        Ok(edit.finish())
    })
}

fn real_value(token: &str, server: &str, any_origin: bool, vault: &Vault) -> Result<String, Failure> {
    let message = match vault.look_up(token) {
        Some(entry) if any_origin || entry.servers.iter().any(|origin| origin == server) => {
            return Ok(entry.value);
        }
        Some(entry) => format!(
            "`{token}` stands for private data from `{}`, which may not go to `{server}`; the user can allow that \
             by naming this tool in `wasmExec.policy.unmask`",
            entry.servers.join("`, `")
        ),
        None => format!(
            "`{}` is not a known mask token: it was changed, or has been forgotten. Fetch the value again and \
             pass its token whole, without cutting, encoding or changing its case",
            clip(token, 80)
        ),
    };
    Err(Failure::new(FailureKind::Denied, message))
}

type Rewritten = Result<Option<String>, Failure>;

fn rewrite_strings(value: &mut Value, rewrite: &mut impl FnMut(&str) -> Rewritten) -> Result<(), Failure> {
    match value {
        Value::String(text) => {
            if let Some(rewritten) = rewrite(text)? {
                *text = rewritten;
            }
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| rewrite_strings(item, rewrite))?,
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                rewrite_strings(&mut field, rewrite)?;
                fields.insert(rewrite(&key)?.unwrap_or(key), field);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(())
}

/// The masking of one result.
struct Pass<'a> {
    active: &'a Active,
    server: &'a str,
    vault: &'a Vault,
    tokens_left: usize,
}

impl<'a> Pass<'a> {
    /// The protocol's own structure, which a broad custom pattern must not break.
    fn envelope(&mut self, value: &mut Value) -> Result<(), Failure> {
        match value {
            Value::Array(blocks) => blocks.iter_mut().try_for_each(|block| self.envelope(block)),
            Value::Object(fields) => {
                let binary = binary_key(fields);
                for (key, field) in fields {
                    match key.as_str() {
                        "type" | "mimeType" | "resultType" if field.is_string() => {}
                        key if Some(key) == binary => {}
                        "content" | "contents" | "resource" | "resources" => self.envelope(field)?,
                        _ => self.value(field, Field::Unknown)?,
                    }
                }
                Ok(())
            }
            _ => self.value(value, Field::Unknown),
        }
    }

    fn value(&mut self, value: &mut Value, field: Field) -> Result<(), Failure> {
        let masked = match value {
            Value::String(text) => self.text(text, field, 0)?,
            Value::Number(number) => self.number(number.as_str(), field)?,
            Value::Array(items) => return items.iter_mut().try_for_each(|item| self.value(item, field)),
            Value::Object(fields) => {
                let binary = binary_key(fields);
                for (key, mut child) in std::mem::take(fields) {
                    if Some(key.as_str()) != binary {
                        self.value(&mut child, field.child(&key))?;
                    }
                    fields.insert(self.plain(&key, Field::Unknown)?.unwrap_or(key), child);
                }
                None
            }
            Value::Null | Value::Bool(_) => None,
        };
        if let Some(masked) = masked {
            *value = Value::String(masked);
        }
        Ok(())
    }

    fn text(&mut self, text: &str, field: Field, layer: usize) -> Rewritten {
        let is_json =
            |text: &str| text.trim_start().starts_with(['{', '[', '"']) && lenient_json::is_valid(text);
        if layer < MAX_JSON_LAYERS && (is_json(text) || (text.contains('\n') && text.lines().all(is_json))) {
            self.json(text, layer)
        } else {
            self.plain(text, field)
        }
    }

    /// Edits valid JSON or JSON Lines in place, so that layout, order and numbers stay as they were.
    fn json(&mut self, text: &str, layer: usize) -> Rewritten {
        let bytes = text.as_bytes();
        let mut edit = Edit::of(text);
        let mut enclosing = Vec::new();
        let mut field = Field::Unknown;
        let mut end = 0;
        while let Some(&first) = bytes.get(end) {
            let start = end;
            end += 1;
            let masked = match first {
                b'{' | b'[' => {
                    enclosing.push(field);
                    None
                }
                b'}' | b']' => {
                    field = enclosing.pop().unwrap_or_default();
                    None
                }
                b'"' => {
                    while bytes[end] != b'"' {
                        end += if bytes[end] == b'\\' { 2 } else { 1 };
                    }
                    end += 1;
                    // Half a surrogate pair does not decode, and is then searched as it is written.
                    let decoded: String = serde_json::from_str(&text[start..end])
                        .unwrap_or_else(|_| text[start + 1..end - 1].to_owned());
                    if text[end..].trim_start().starts_with(':') {
                        field = enclosing.last().copied().unwrap_or_default().child(&decoded);
                        self.plain(&decoded, Field::Unknown)?
                    } else {
                        self.text(&decoded, field, layer + 1)?
                    }
                }
                b'-' | b'0'..=b'9' => {
                    end += bytes[end..].iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
                    self.number(&text[start..end], field)?
                }
                _ => None,
            };
            if let Some(masked) = masked {
                edit.replace(start..end, &Value::String(masked).to_string());
            }
        }
        Ok(edit.finish())
    }

    /// A number is masked only as a whole, and its token is a string.
    fn number(&mut self, digits: &str, field: Field) -> Rewritten {
        let covers = |rule: &&MaskRule| detect::find(rule, digits, field).next() == Some(0..digits.len());
        self.active.rules.iter().find(covers).map(|rule| self.token(rule, digits)).transpose()
    }

    fn plain(&mut self, text: &str, field: Field) -> Rewritten {
        let unescaped = Unescaped::of(text);
        // Each value's place in the text, its rule, and what it reads as.
        let mut values = Vec::new();
        if let Some(unescaped) = &unescaped {
            for (span, rule) in self.find(&unescaped.text, field)? {
                values.push((unescaped.in_original(span.clone()), rule, &unescaped.text[span]));
            }
        }
        // What looks like an escape need not be one, as in `CORP\u123456`.
        let unescaped_count = values.len();
        for (span, rule) in self.find(text, field)? {
            let known = &values[..unescaped_count];
            let next = known.get(known.partition_point(|(other, ..)| other.end <= span.start));
            if next.is_none_or(|(other, ..)| other.start >= span.end) {
                values.push((span.clone(), rule, &text[span]));
            }
        }
        self.tokens_left = self.tokens_left.checked_sub(values.len()).ok_or_else(too_many_values)?;
        values.sort_by_key(|(span, ..)| span.start);
        let mut edit = Edit::of(text);
        for (span, rule, value) in values {
            edit.replace(span, &self.token(rule, value)?);
        }
        Ok(edit.finish())
    }

    /// In order, with those that overlap made one.
    fn find(&self, text: &str, field: Field) -> Result<Vec<(Range<usize>, &'a MaskRule)>, Failure> {
        let mut found = Vec::new();
        for rule in &self.active.rules {
            found.extend(detect::find(rule, text, field).take(self.tokens_left + 1).map(|span| (span, rule)));
        }
        if found.len() > self.tokens_left {
            return Err(too_many_values());
        }
        found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        found.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Ok(found)
    }

    /// The name is in capitals and the rest is not, so that a change of case either way is noticed.
    fn token(&self, rule: &MaskRule, value: &str) -> Result<String, Failure> {
        let digest = self.active.mac.clone().chain_update(value).finalize().into_bytes();
        let token = format!("[masked:{}:{}]", rule.name().to_ascii_uppercase(), hex::encode(&digest[..8]));
        let entry = VaultEntry { token, value: value.to_owned(), servers: vec![self.server.to_owned()] };
        self.vault.record(&entry)?;
        Ok(entry.token)
    }
}

fn too_many_values() -> Failure {
    let message =
        format!("the result holds over {MAX_TOKENS_PER_RESULT} values to mask; ask for fewer records");
    Failure::new(FailureKind::TooLarge, message)
}

/// The field of an image, audio or blob block that holds its base64.
fn binary_key(fields: &Map<String, Value>) -> Option<&'static str> {
    let key = match fields.get("type").and_then(Value::as_str) {
        Some("image" | "audio") => "data",
        _ if fields.contains_key("uri") => "blob",
        _ if fields.contains_key("mimeType") => "base64",
        _ => return None,
    };
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
    fields.get(key)?.as_str()?.bytes().all(is_base64).then_some(key)
}

/// Replacements from left to right, which copy nothing until there is one.
struct Edit<'a> {
    original: &'a str,
    edited: String,
    copied: usize,
}

impl<'a> Edit<'a> {
    fn of(original: &'a str) -> Self {
        Self { original, edited: String::new(), copied: 0 }
    }

    fn replace(&mut self, span: Range<usize>, replacement: &str) {
        self.edited.extend([&self.original[self.copied..span.start], replacement]);
        self.copied = span.end;
    }

    fn finish(self) -> Option<String> {
        (self.copied > 0).then(|| self.edited + &self.original[self.copied..])
    }
}
