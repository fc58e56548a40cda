//! What is kept of an operation: its tool, and how to make a request from that tool's arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::Tool;

pub(super) const BODY: &str = "body";
pub(super) const CONTENT_TYPE: &str = "contentType";
pub(super) const ACCEPT: &str = "accept";

#[derive(Serialize, Deserialize)]
pub(super) struct Operation {
    pub tool: Arc<Tool>,
    pub plan: Plan,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub method: String,
    /// With `{name}` for each parameter in it.
    pub path: String,
    /// Where it has one of its own.
    pub server: Option<String>,
    pub parameters: Vec<Parameter>,
    /// The first is the default. Empty if it takes no body.
    pub content_types: Vec<String>,
    /// For the fields of a form.
    pub encodings: BTreeMap<String, Encoding>,
    /// The first is the default.
    pub accepts: Vec<String>,
    pub expects_json: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Parameter {
    /// Its name, unless another parameter has that.
    pub argument: String,
    pub name: String,
    pub place: Place,
    pub format: Format,
    pub is_required: bool,
    /// Sent for a required parameter that is left out.
    pub default: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Format {
    pub style: Style,
    pub explode: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    /// Swagger's `tsv`.
    TabDelimited,
    DeepObject,
    /// For a parameter that has `content`.
    Json,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Encoding {
    pub format: Option<Format>,
    pub content_type: Option<String>,
    /// `None` where the schema of a multipart body does not say.
    pub is_file: Option<bool>,
}

impl Place {
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

impl Format {
    /// Of a parameter or an encoding. `None` if its style is not known.
    pub fn of(described: &Value, usual: Style) -> Option<Self> {
        let style = described.get("style").map_or(Some(usual), |style| Style::deserialize(style).ok())?;
        // Older YAML has more words for these.
        let explode = match described["explode"].as_str() {
            Some(word) => ["true", "yes", "on"].contains(&word.to_ascii_lowercase().as_str()),
            None => described["explode"].as_bool().unwrap_or(style == Style::Form),
        };
        Some(Self { style, explode })
    }
}

/// How a body is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Medium {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Medium {
    pub fn of(media_type: &str) -> Self {
        use crate::source::http::answer::{is_json, is_text};
        match media_type.parse::<mime::Mime>() {
            Ok(parsed) if is_json(&parsed) || parsed == mime::STAR_STAR => Self::Json,
            Ok(parsed) if parsed.subtype() == mime::WWW_FORM_URLENCODED => Self::Form,
            Ok(parsed) if parsed.subtype() == mime::FORM_DATA => Self::Multipart,
            Ok(parsed) if is_text(&parsed) => Self::Text,
            _ => Self::Binary,
        }
    }
}
