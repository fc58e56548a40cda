//! Replaces known credentials with a marker.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use serde_json::{Map, Value};

use super::credentials::{self, Credentials, MIN_SECRET_CHARS};
use super::escapes::Unescaped;
use crate::config::ServerConfig;
use crate::tool::{Failure, FailureKind, Secret};

/// Unlike a plain `[REDACTED]`, this does not occur in the documents that scripts copy.
pub(super) const MARKER: &str = "[redacted:credential]";

pub(crate) struct Redactor(RwLock<State>);

struct State {
    credentials: Credentials,
    matcher: Option<Arc<Matcher>>,
}

struct Matcher {
    secrets: AhoCorasick,
    labelled: BTreeSet<(String, String)>,
}

impl Redactor {
    pub fn new(servers: &[ServerConfig]) -> Self {
        let credentials = credentials::find(servers);
        Self(RwLock::new(State { matcher: Matcher::new(&credentials), credentials }))
    }

    /// One that also knows the credentials of these servers.
    pub fn with(&self, servers: &[ServerConfig]) -> Self {
        let (mut credentials, state) =
            (credentials::find(servers), self.0.read().unwrap_or_else(PoisonError::into_inner));
        credentials.secrets.extend(state.credentials.secrets.iter().cloned());
        credentials.labelled.extend(state.credentials.labelled.iter().cloned());
        Self(RwLock::new(State { matcher: Matcher::new(&credentials), credentials }))
    }

    /// Adds OAuth tokens. Earlier ones stay known, because a replaced token may still be valid.
    pub fn learn(&self, mut tokens: Vec<Secret>) {
        {
            let state = self.0.read().unwrap_or_else(PoisonError::into_inner);
            tokens.retain(|token| {
                token.expose().len() >= MIN_SECRET_CHARS
                    && !state.credentials.secrets.contains(token.expose())
            });
        }
        if !tokens.is_empty() {
            let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
            state.credentials.secrets.extend(tokens.iter().map(|token| token.expose().to_owned()));
            state.matcher = Matcher::new(&state.credentials);
        }
    }

    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.matcher().and_then(|matcher| replace(&matcher, text)).map_or(Cow::Borrowed(text), Cow::Owned)
    }

    pub fn redact(&self, value: &mut Value) {
        if let Some(matcher) = self.matcher() {
            redact_value(&matcher, value);
        }
    }

    /// Stops a script that read a file from saving it with the marker in place of the credential.
    pub fn refuse_marker(&self, arguments: &Value) -> Result<(), Failure> {
        if self.matcher().is_none() || !holds_marker(arguments) {
            return Ok(());
        }
        let message = format!(
            "the arguments contain `{MARKER}`, which stands for a credential that was removed from an earlier \
             result; sending it would overwrite the real value. Leave that part out, or edit around it"
        );
        Err(Failure::new(FailureKind::Denied, message))
    }

    fn matcher(&self) -> Option<Arc<Matcher>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).matcher.clone()
    }
}

impl Matcher {
    fn new(Credentials { secrets, labelled }: &Credentials) -> Option<Arc<Self>> {
        if secrets.is_empty() && labelled.is_empty() {
            return None;
        }
        let patterns: BTreeSet<_> =
            secrets.iter().flat_map(|secret| credentials::spellings(secret)).collect();
        // The default for few patterns is a DFA, whose size is too great for long tokens.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
        let secrets = builder.build(patterns).expect("credentials are far below 2 GiB");
        Some(Arc::new(Self { secrets, labelled: labelled.clone() }))
    }

    /// Overlapping matches merge, so that one secret never leaves the tail of another showing.
    fn find_secrets(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        for found in self.secrets.find_overlapping_iter(text) {
            let mut span = found.range();
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end > span.start) {
                span.start = span.start.min(earlier.start);
            }
            spans.push(span);
        }
        spans
    }

    /// As in `NAME=value`, `"NAME": "value"` and `--name value`.
    fn find_labelled<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.labelled.iter().flat_map(move |(label, value)| {
            text.match_indices(value).map(|(start, _)| start..start + value.len()).filter(move |span| {
                let before = text[..span.start].trim_end_matches(['"', '\'', '\\', ':', '=', ' ']);
                before.len() < span.start
                    && before.ends_with(label)
                    && !text[span.end..].starts_with(char::is_alphanumeric)
            })
        })
    }

    fn is_labelled(&self, key: &str, field: &Value) -> bool {
        self.labelled.iter().any(|(label, value)| label == key && field == value)
    }
}

fn replace(matcher: &Matcher, text: &str) -> Option<String> {
    let mut spans = matcher.find_secrets(text);
    spans.extend(matcher.find_labelled(text));
    if let Some(unescaped) = Unescaped::of(text) {
        spans.extend(
            matcher.find_secrets(&unescaped.text).into_iter().map(|span| unescaped.in_original(span)),
        );
    }
    if spans.is_empty() {
        return None;
    }
    spans.sort_by_key(|span| span.start);
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for span in spans {
        if span.start >= copied {
            redacted.extend([&text[copied..span.start], MARKER]);
        }
        copied = copied.max(span.end);
    }
    Some(redacted + &text[copied..])
}

fn redact_value(matcher: &Matcher, value: &mut Value) {
    let redacted = match value {
        Value::String(text) => replace(matcher, text).map(Value::String),
        Value::Number(number) => replace(matcher, number.as_str()).map(Value::String),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_value(matcher, item));
            None
        }
        Value::Object(fields) => {
            for (key, field) in fields.iter_mut() {
                if matcher.is_labelled(key, field) {
                    *field = MARKER.into();
                } else {
                    redact_value(matcher, field);
                }
            }
            let has_secret_key = fields.keys().any(|key| matcher.secrets.is_match(key));
            has_secret_key.then(|| Value::Object(redact_keys(matcher, std::mem::take(fields))))
        }
        Value::Null | Value::Bool(_) => None,
    };
    if let Some(redacted) = redacted {
        *value = redacted;
    }
}

fn redact_keys(matcher: &Matcher, fields: Map<String, Value>) -> Map<String, Value> {
    let mut redacted = Map::with_capacity(fields.len());
    for (index, (key, field)) in fields.into_iter().enumerate() {
        let key = replace(matcher, &key).unwrap_or(key);
        let distinct = if redacted.contains_key(&key) { format!("{key}#{index}") } else { key };
        redacted.insert(distinct, field);
    }
    redacted
}

fn holds_marker(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MARKER),
        Value::Array(items) => items.iter().any(holds_marker),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| key.contains(MARKER) || holds_marker(field))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
