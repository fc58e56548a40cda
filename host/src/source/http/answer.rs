//! A response as an MCP tool result, with `status` and `headers` beside its `content`.

use std::io::Read;

use base64::prelude::*;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use mime::Mime;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::headers;
use crate::source::net::{proves_nothing_ran, read_body};
use crate::source::unavailable;
use crate::tool::result::MAY_HAVE_EFFECT;
use crate::tool::{Failure, FailureKind};
use crate::util::text::clip;
use crate::util::{json, units};

/// Parsed, a reply may take this many times the limit on its length.
const WEIGHT_PER_BYTE: usize = 12;
const MAX_QUOTED_BYTES: usize = 2000;
const COMPRESSIONS: [&str; 5] = ["br", "compress", "deflate", "gzip", "zstd"];

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Of the last request, without credentials.
    pub url: Url,
    pub body: Vec<u8>,
    /// It answers a redirect that a write was given.
    pub follows_a_write: bool,
    /// What to do about its status.
    pub hint: Option<String>,
}

impl Answer {
    pub async fn read(mut response: Response, url: Url, max_bytes: usize) -> Result<Self, Failure> {
        let (status, mut headers) = (response.status(), std::mem::take(response.headers_mut()));
        let mut body = read_body(response, max_bytes).await?.ok_or_else(|| too_large(max_bytes))?;
        if let Some(compression) = headers.remove(CONTENT_ENCODING).filter(|_| !body.is_empty()) {
            headers.remove(CONTENT_LENGTH);
            body = decompress(&String::from_utf8_lossy(compression.as_bytes()), body, max_bytes)?;
        }
        Ok(Self { status, headers, url, body, follows_a_write: false, hint: None })
    }

    /// The body as it came: text if it is that, in UTF-8, or else base64.
    pub fn into_exact_result(self, is_error: bool) -> Value {
        let (mut result, media_type) = (self.envelope(is_error), self.media_type_name());
        let block = match str::from_utf8(&self.body) {
            Ok("") => return result,
            Ok(text) if !text.contains('\0') && self.encoding().is_none_or(Encoding::is_ascii_compatible) => {
                json!({"type": "text", "text": text})
            }
            _ => {
                let blob = BASE64_STANDARD.encode(&self.body);
                let mut resource = json!({"uri": self.url.as_str(), "mimeType": media_type, "blob": blob});
                if let Some(charset) = self.charset_of_blob() {
                    resource["charset"] = charset.name().into();
                }
                json!({"type": "resource", "resource": resource})
            }
        };
        result["content"] = vec![block].into();
        result
    }

    /// The body as a value: parsed JSON, text, or `{mimeType, base64}`.
    pub fn into_typed_result(self, expects_json: bool, max_bytes: usize) -> Result<Value, Failure> {
        if !self.status.is_success() {
            return Ok(self.into_exact_result(true));
        }
        let is_json = expects_json || self.media_type().as_ref().is_some_and(is_json);
        let mut result = self.envelope(false);
        let value = match self.text(is_json) {
            _ if self.body.is_empty() => Value::Null,
            None => {
                if let Some(charset) = self.charset_of_blob() {
                    result["charset"] = charset.name().into();
                }
                json!({"mimeType": self.media_type_name(), "base64": BASE64_STANDARD.encode(&self.body)})
            }
            Some(text) if !is_json => text.into(),
            Some(text) if json::weight(&text) > max_bytes.saturating_mul(WEIGHT_PER_BYTE) => {
                return Err(too_large(max_bytes));
            }
            Some(text) => json::parse(text.as_bytes()).map_err(|error| {
                let message = format!(
                    "answered HTTP {} with {}, which is not the JSON that was expected ({error}): {}",
                    self.status,
                    self.media_type_name(),
                    clip(&text, MAX_QUOTED_BYTES)
                );
                Failure::new(FailureKind::Failed, message)
            })?,
        };
        result["structuredContent"] = Value::from_iter([("result", value)]);
        Ok(result)
    }

    fn envelope(&self, is_error: bool) -> Value {
        let mut result = json!({
            "content": [],
            "status": self.status.as_u16(),
            "statusText": self.status.canonical_reason().unwrap_or_default(),
            "headers": headers::to_json(&self.headers),
            "url": self.url.as_str(),
        });
        if !is_error {
            return result;
        }
        result["isError"] = true.into();
        let header = |name| Some(clip(self.headers.get(name)?.to_str().ok()?, 500));
        let redirect = header(LOCATION).map(|target| format!("the redirect to {target} was not followed"));
        let pause = header(RETRY_AFTER).map(|time| format!("Retry-After: {time}"));
        if let Some(hint) = self.hint.clone().or(redirect).or(pause) {
            result["hint"] = hint.into();
        }
        let was_turned_down =
            proves_nothing_ran(self.status) || matches!(self.status.as_u16(), 410 | 412 | 422);
        // A 400 or a 409 proves nothing by itself, so its words are left to decide.
        if self.follows_a_write || was_turned_down || !self.status.is_client_error() {
            result["_meta"] = json!({MAY_HAVE_EFFECT: self.follows_a_write || !was_turned_down});
        }
        result
    }

    fn media_type(&self) -> Option<Mime> {
        self.headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()
    }

    fn media_type_name(&self) -> String {
        self.media_type().unwrap_or(mime::APPLICATION_OCTET_STREAM).essence_str().to_owned()
    }

    fn encoding(&self) -> Option<&'static Encoding> {
        let declared =
            || Encoding::for_label(self.media_type()?.get_param(mime::CHARSET)?.as_str().as_bytes());
        Encoding::for_bom(&self.body).map(|(encoding, _)| encoding).or_else(declared)
    }

    /// If a body that goes as base64 is text. It lets the broker take credentials and personal data out.
    fn charset_of_blob(&self) -> Option<&'static Encoding> {
        let is_called_text =
            self.media_type().is_some_and(|media_type| is_json(&media_type) || is_text(&media_type));
        match self.encoding() {
            Some(encoding) if encoding != UTF_8 && (is_called_text || !encoding.is_ascii_compatible()) => {
                Some(encoding)
            }
            _ if !is_called_text && self.body.contains(&0) => None,
            _ if str::from_utf8(&self.body).is_ok() => Some(UTF_8),
            _ => is_called_text.then_some(WINDOWS_1252),
        }
    }

    fn text(&self, is_json: bool) -> Option<String> {
        let media_type = self.media_type();
        if !is_json && media_type.as_ref().is_some_and(|media_type| !is_text(media_type)) {
            return None;
        }
        let (text, _, is_malformed) = self.encoding().unwrap_or(UTF_8).decode(&self.body);
        (!is_malformed).then(|| text.into_owned())
    }
}

fn decompress(compression: &str, body: Vec<u8>, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    let decoder: Box<dyn Read> = match compression.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
        "deflate" => Box::new(ZlibDecoder::new(&body[..])),
        other if other.split(',').any(|step| COMPRESSIONS.contains(&step.trim())) => {
            return Err(unavailable(format!(
                "answered in `{}`, though only gzip was asked for",
                clip(other, 100)
            )));
        }
        // Servers put all sorts of things here by mistake, such as a charset, and browsers ignore them.
        _ => return Ok(body),
    };
    let mut plain = Vec::new();
    let read = decoder.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut plain);
    read.map_err(|error| unavailable(format!("broke off its answer: {error}")))?;
    if plain.len() > max_bytes { Err(too_large(max_bytes)) } else { Ok(plain) }
}

pub(super) fn is_json(media_type: &Mime) -> bool {
    media_type.subtype() == mime::JSON || media_type.suffix() == Some(mime::JSON)
}

pub(super) fn is_text(media_type: &Mime) -> bool {
    const WORDS: [&str; 8] = ["csv", "json", "xml", "yaml", "javascript", "sql", "urlencoded", "graphql"];
    const BINARY: [&str; 11] = [
        "image/",
        "audio/",
        "video/",
        "font/",
        "pdf",
        "zip",
        "octet-stream",
        "officedocument",
        "excel",
        "msword",
        "protobuf",
    ];
    let name = media_type.essence_str();
    media_type.type_() == mime::TEXT
        || media_type.get_param(mime::CHARSET).is_some() && !BINARY.iter().any(|word| name.contains(word))
        || WORDS.iter().any(|word| name.ends_with(word))
}

fn too_large(max_bytes: usize) -> Failure {
    let message = format!(
        "sent more than the limit of {} allows (`wasmExec.limits.maxMessage`); ask for less at a time",
        units::show_size(max_bytes)
    );
    Failure::new(FailureKind::TooLarge, message)
}
