//! Copies a document's schemas into one that stands alone.
//!
//! In some documents every schema leads to every other. So definitions are taken nearest first while
//! a budget lasts, and a reference to any other allows anything.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value, json};

use super::media::is_binary;
use crate::source::http::body::file_schema;
use crate::util::json;
use crate::util::text::clip;

/// Of one copy, whatever the budget: the first definition is taken however large it is.
const MAX_SCHEMAS: usize = 4000;
const MAX_DEPTH: usize = 24;
const MAX_CONSTANT_BYTES: usize = 16 << 10;
const MAX_DESCRIPTION_BYTES: usize = 240;

const SHAPE: [&str; 6] = ["type", "enum", "const", "required", "nullable", "x-nullable"];
const BOUNDS: [&str; 13] = [
    "default",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "readOnly",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// To check arguments, and to explain them.
    Input,
    /// To show a result's shape.
    Output,
}

pub(super) struct Schemas<'a> {
    document: &'a Value,
    purpose: Purpose,
    copied: usize,
    /// Each reference's name among the definitions.
    names: HashMap<String, String>,
    /// With how many references lead to each, and whether it is part of a multipart body.
    waiting: VecDeque<(String, &'a Value, Position)>,
    position: Position,
}

#[derive(Clone, Copy, Default)]
struct Position {
    distance: usize,
    has_files: bool,
}

pub(super) fn target<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    document.pointer(&percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Value, purpose: Purpose) -> Self {
        Self {
            document,
            purpose,
            copied: 0,
            names: HashMap::new(),
            waiting: VecDeque::new(),
            position: Position::default(),
        }
    }

    pub fn copy(&mut self, schema: &Value) -> Value {
        self.copy_at(schema, 0)
    }

    pub fn described(&mut self, schema: &Value, description: &Value) -> Value {
        let mut copy = self.copy(schema);
        if let Some(description) = description.as_str() {
            copy["description"] = clip(description, MAX_DESCRIPTION_BYTES).into();
        }
        copy
    }

    /// For a multipart body, where a binary string is a file.
    pub fn with_files(&mut self, schema: &Value) -> Value {
        self.position.has_files = true;
        let copy = self.copy(schema);
        self.position.has_files = false;
        copy
    }

    pub fn finish(mut self, mut root: Value, properties: Map<String, Value>) -> Value {
        let budget = if self.purpose == Purpose::Input { 400 } else { 120 };
        let mut definitions = Map::new();
        while let Some((name, schema, position)) = self.waiting.pop_front() {
            self.position = position;
            let cost = schema["properties"].as_object().map_or(1, Map::len);
            let fits = position.distance <= 1 && definitions.is_empty() || self.copied + cost <= budget;
            definitions.insert(name, if fits { self.copy(schema) } else { json!({}) });
        }
        root["properties"] = properties.into();
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        root
    }

    fn copy_at(&mut self, schema: &Value, depth: usize) -> Value {
        self.copied += 1;
        let Some(keywords) = schema.as_object().filter(|_| depth < MAX_DEPTH && self.copied < MAX_SCHEMAS)
        else {
            return json!({});
        };
        if self.position.has_files && is_binary(schema) {
            return file_schema();
        }
        let mut copy = Map::new();
        for (key, value) in keywords {
            let value = match (key.as_str(), value) {
                ("$ref", Value::String(reference)) => self.refer(reference),
                ("properties", Value::Object(named)) if named.len() < MAX_SCHEMAS => Some(
                    named
                        .iter()
                        .map(|(name, inner)| (name.clone(), self.copy_field(name, inner, depth + 1)))
                        .collect(),
                ),
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed))
                    if (1..MAX_SCHEMAS).contains(&listed.len()) =>
                {
                    Some(listed.iter().map(|inner| self.copy_at(inner, depth + 1)).collect())
                }
                ("items" | "additionalProperties", Value::Object(_)) => Some(self.copy_at(value, depth + 1)),
                ("additionalProperties", Value::Bool(_)) if !keywords.contains_key("patternProperties") => {
                    Some(value.clone())
                }
                // Unquoted in YAML, `1.10` has become another number, and its text is lost.
                ("default" | "const", Value::Number(_) | Value::Bool(_)) if schema["type"] == "string" => {
                    None
                }
                ("enum", Value::Array(listed))
                    if schema["type"] == "string"
                        && listed.iter().any(|one| one.is_number() || one.is_boolean()) =>
                {
                    None
                }
                _ => self.plain_keyword(key, value),
            };
            copy.extend(value.map(|value| (key.clone(), value)));
        }
        copy.into()
    }

    /// Documents often forget to say that the `file` of an upload is binary.
    fn copy_field(&mut self, name: &str, schema: &Value, depth: usize) -> Value {
        let copy = self.copy_at(schema, depth);
        if self.position.has_files && name == "file" && copy["type"] == "string" {
            return json!({"anyOf": [copy, file_schema()]});
        }
        copy
    }

    /// Leaves out a keyword of the wrong type, which would cost the whole schema its check.
    fn plain_keyword(&self, key: &str, value: &Value) -> Option<Value> {
        const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_input = self.purpose == Purpose::Input;
        let is_sound = match key {
            "description" if is_input && self.position.distance <= 1 => {
                return Some(clip(value.as_str()?, MAX_DESCRIPTION_BYTES).into());
            }
            _ if !(SHAPE.contains(&key) || is_input && BOUNDS.contains(&key)) => false,
            "type" => is_type(value) || value.as_array().is_some_and(|names| names.iter().all(is_type)),
            "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
            "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
            "format" | "pattern" => value.is_string(),
            "nullable" | "x-nullable" | "readOnly" => *value == true,
            "const" | "default" => true,
            _ => value.is_number(),
        };
        (is_sound && json::size(value) <= MAX_CONSTANT_BYTES && json::depth(value) < MAX_DEPTH)
            .then(|| value.clone())
    }

    /// `None` for a reference that leads nowhere, or out of the document.
    fn refer(&mut self, reference: &str) -> Option<Value> {
        if !self.names.contains_key(reference) {
            let schema = target(self.document, reference)?;
            let last = reference.rsplit('/').next().unwrap_or_default();
            let mut name: String =
                last.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
            if self.names.values().any(|taken| *taken == name) {
                name = format!("{name}-{}", self.names.len());
            }
            let position = Position { distance: self.position.distance + 1, ..self.position };
            self.waiting.push_back((name.clone(), schema, position));
            self.names.insert(reference.to_owned(), name);
        }
        Some(format!("#/$defs/{}", self.names[reference]).into())
    }
}
