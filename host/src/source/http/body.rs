//! The bodies of requests.

use base64::prelude::*;
use reqwest::RequestBuilder;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::invalid;
use crate::tool::Failure;

#[derive(Clone, Default)]
pub(super) enum Body {
    #[default]
    Empty,
    Bytes(axum::body::Bytes),
    Multipart(Vec<FormPart>),
}

#[derive(Clone)]
pub(super) struct FormPart {
    pub name: String,
    pub bytes: axum::body::Bytes,
    pub filename: Option<String>,
    pub media_type: Option<String>,
}

impl Body {
    pub fn attach(&self, request: RequestBuilder) -> Result<RequestBuilder, Failure> {
        let parts = match self {
            Self::Empty => return Ok(request),
            Self::Bytes(bytes) => return Ok(request.body(bytes.clone())),
            Self::Multipart(parts) => parts,
        };
        let mut form = Form::new().percent_encode_noop();
        for FormPart { name, bytes, filename, media_type } in parts {
            let mut part = Part::stream_with_length(bytes.clone(), bytes.len() as u64);
            if let Some(filename) = filename {
                part = part.file_name(as_browsers_quote(filename));
            }
            if let Some(media_type) = media_type {
                part = part
                    .mime_str(media_type)
                    .map_err(|_| invalid("a `mimeType` is not one such as `image/png`"))?;
            }
            form = form.part(as_browsers_quote(name), part);
        }
        Ok(request.multipart(form))
    }
}

fn as_browsers_quote(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}

/// How a script gives a file. A bare string is refused, since it could be the text or its base64.
pub(super) fn file_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "object",
        "description": "A file: give text or base64",
        "properties": {"text": text, "base64": text, "filename": text, "mimeType": text},
    })
}

pub(super) fn is_file(value: &Value) -> bool {
    let is_known = |key: &String| file_schema()["properties"].get(key).is_some();
    value.as_object().is_some_and(|fields| fields.keys().all(is_known))
        && (value["text"].is_string() || value["base64"].is_string())
}

pub(super) fn file_bytes(file: &Value) -> Result<axum::body::Bytes, Failure> {
    match (file["text"].as_str(), file["base64"].as_str()) {
        (Some(text), None) => Ok(text.to_owned().into()),
        (None, Some(encoded)) => from_base64(encoded),
        _ => Err(invalid(r#"a file is given as {"text": "…"} or as {"base64": "…"}"#)),
    }
}

pub(super) fn from_base64(encoded: &str) -> Result<axum::body::Bytes, Failure> {
    let bytes = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], ""));
    bytes.map(Into::into).map_err(|error| invalid(format!("`base64` is not valid: {error}")))
}
