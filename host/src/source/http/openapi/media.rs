//! The media types of an operation's body and responses, and what their schemas say of how to write and read them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::operation::{follow, list};
use super::plan::{Encoding, Format, Medium, Style};

pub(super) const JSON_PATCH: &str = "application/json-patch+json";
const MAX_MEDIA_TYPES: usize = 16;
const MAX_FIELDS: usize = 1000;
const MAX_SCHEMA_PARTS: usize = 64;

/// A body's or a response's media types, each with its description, the handiest first.
pub(super) type Content<'a> = Vec<(&'a str, &'a Value)>;

static UPLOAD: LazyLock<Value> = LazyLock::new(
    || json!({"schema": {"type": "object", "required": ["file"], "properties": {"file": {"format": "binary"}}}}),
);
static PATCH_STEPS: LazyLock<Value> = LazyLock::new(|| json!({"schema": {"type": "array"}}));

/// With the usual mistakes of documents mended.
pub(super) fn bodies<'a>(document: &Value, request_body: &'a Value) -> Content<'a> {
    let mut bodies = content_of(request_body);
    let takes_anything =
        matches!(bodies[..], [("*/*", media)] if media["schema"].as_object().is_none_or(Map::is_empty));
    let has_choice = bodies.len() > 1;
    for (media_type, media) in &mut bodies {
        let parts = parts(document, &media["schema"]);
        let is_file = parts.iter().copied().all(is_binary);
        match Medium::of(media_type) {
            // Though its type is `*/*`, or the JSON that a whole document claims.
            Medium::Json if is_file => *media_type = "application/octet-stream",
            // It does not name the field, so the usual name is taken.
            Medium::Multipart if is_file => *media = &UPLOAD,
            // Swagger has one schema for all of a body's types.
            _ if has_choice
                && *media_type == JSON_PATCH
                && parts.iter().all(|part| part["type"] != "array") =>
            {
                *media = &PATCH_STEPS;
            }
            _ => {}
        }
    }
    bodies.extend(takes_anything.then_some(("application/octet-stream", &Value::Null)));
    bodies.sort_by_key(|(media_type, _)| rank(media_type));
    bodies
}

pub(super) fn content_of(owner: &Value) -> Content<'_> {
    let described = owner["content"].as_object().into_iter().flatten().take(MAX_MEDIA_TYPES);
    let mut content: Content = described.map(|(media_type, media)| (media_type.as_str(), media)).collect();
    content.sort_by_key(|(media_type, _)| rank(media_type));
    content
}

fn rank(media_type: &str) -> (Medium, bool, bool) {
    (Medium::of(media_type), media_type != "application/json", media_type == JSON_PATCH)
}

pub(super) fn media_types<'a>(content: impl IntoIterator<Item = &'a (&'a str, &'a Value)>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (name, _) in content {
        if name.len() <= 200 && !names.iter().any(|known| known == name) {
            names.push((*name).to_owned());
        }
    }
    names.sort_by_key(|name| rank(name));
    names
}

/// The content of each response that means success.
pub(super) fn successes<'a>(document: &'a Value, operation: &'a Value) -> Vec<Content<'a>> {
    let responses = || operation["responses"].as_object().into_iter().flatten();
    let is_listed = responses().any(|(status, _)| status.starts_with('2'));
    let wanted = responses()
        .filter(|(status, _)| if is_listed { status.starts_with('2') } else { *status == "default" });
    wanted
        .take(8)
        .map(|(_, response)| follow(document, response).map(content_of).unwrap_or_default())
        .collect()
}

/// Documents often say `application/json` of a response that is a file or plain text.
pub(super) fn has_structure(document: &Value, schema: &Value) -> bool {
    let parts = parts(document, schema);
    let kinds = || parts.iter().flat_map(|part| list(&part["type"]).iter().chain([&part["type"]]));
    let has_properties = parts.iter().any(|part| part.get("properties").is_some());
    (has_properties || kinds().any(|kind| kind == "object" || kind == "array"))
        && !kinds().any(|kind| kind == "string")
}

pub(super) fn encodings(document: &Value, bodies: &Content) -> BTreeMap<String, Encoding> {
    let mut found = BTreeMap::<String, Encoding>::new();
    for (media_type, media) in bodies.iter().rev() {
        for (field, described) in media["encoding"].as_object().into_iter().flatten().take(MAX_FIELDS) {
            let is_styled = ["style", "explode"].iter().any(|key| described.get(key).is_some());
            let encoding = found.entry(field.clone()).or_default();
            encoding.format = Format::of(described, Style::Form).filter(|_| is_styled);
            encoding.content_type =
                described["contentType"].as_str().filter(|name| !name.contains([',', '*'])).map(Into::into);
        }
        if Medium::of(media_type) == Medium::Multipart {
            let fields = parts(document, &media["schema"])
                .into_iter()
                .filter_map(|part| part["properties"].as_object());
            for (field, schema) in fields.flatten().take(MAX_FIELDS) {
                if let Some(is_file) = holds_files(document, schema) {
                    found.entry(field.clone()).or_default().is_file = Some(is_file);
                }
            }
        }
    }
    found
}

fn holds_files(document: &Value, field: &Value) -> Option<bool> {
    let item = |part| if let Some(item) = Value::get(part, "items") { item } else { part };
    let items: Vec<&Value> = parts(document, field).into_iter().map(item).collect();
    if items.iter().flat_map(|item| parts(document, item)).any(is_binary) {
        return Some(true);
    }
    items.iter().any(|item| has_structure(document, item)).then_some(false)
}

pub(super) fn is_binary(schema: &Value) -> bool {
    schema["format"] == "binary" || schema.get("contentMediaType").is_some()
}

/// The schema, and those that it is made of.
fn parts<'a>(document: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let (mut found, mut waiting) = (Vec::new(), vec![schema]);
    while let Some(next) = waiting.pop().filter(|_| found.len() < MAX_SCHEMA_PARTS) {
        let part = follow(document, next).unwrap_or(&Value::Null);
        waiting.extend(
            ["allOf", "anyOf", "oneOf"].iter().flat_map(|key| list(&part[key])).take(MAX_SCHEMA_PARTS),
        );
        found.push(part);
    }
    found
}
