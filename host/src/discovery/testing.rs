//! Tools and schemas for this module's tests.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::tool::Tool;

pub(super) type Servers = Vec<(String, Vec<Arc<Tool>>)>;

pub(super) fn tool(name: &str, schema: Value) -> Tool {
    serde_json::from_value(json!({"name": name, "inputSchema": schema})).unwrap()
}

pub(super) fn tools_named(names: &[&str]) -> Vec<Arc<Tool>> {
    names.iter().map(|name| Arc::new(tool(name, json!({"type": "object"})))).collect()
}

/// Other people's data, which is not part of the project.
pub(super) fn optional_input(name: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name);
    if !folder.is_dir() {
        eprintln!("skipped: there is no `{}`", folder.display());
        return None;
    }
    Some(folder)
}

/// A program that `tests/install-tools.sh` installs.
pub(super) fn installed(program: &str) -> Option<PathBuf> {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools");
    let path = std::env::var_os("WASM_EXEC_TEST_TOOLS").map_or_else(default, PathBuf::from).join(program);
    if !path.exists() {
        eprintln!("skipped: there is no `{}`", path.display());
        return None;
    }
    Some(path)
}

/// The tool lists of real servers, and the bytes of their JSON.
pub(super) fn catalogs() -> Option<(Servers, usize)> {
    let (mut servers, mut bytes) = (Vec::new(), 0);
    for entry in optional_input("catalogs")?.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let list: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        bytes += list["tools"].to_string().len();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        servers.push((name, serde_json::from_value(list["tools"].clone()).unwrap()));
    }
    Some((servers, bytes))
}

/// A schema for `{x}` that takes 2^`levels` steps to expand.
pub(super) fn doubling_schema(keyword: &str, levels: usize) -> Value {
    let link = |level: usize| json!({"$ref": format!("#/$defs/d{level}")});
    let mut definitions: Map<_, _> = (0..levels)
        .map(|level| (format!("d{level}"), json!({keyword: [link(level + 1), link(level + 1)]})))
        .collect();
    definitions.insert(format!("d{levels}"), json!({"type": "string"}));
    json!({"properties": {"x": link(0)}, "$defs": definitions})
}

pub(super) const AWKWARD: &[&str] = &[
    "a",
    "b",
    "from",
    "from_",
    "a-b",
    "",
    "__proto__",
    "*/ x",
    "\"\"\"\\",
    "\n\x1b\u{2028}\0",
    "type: x",
    "é",
    "@ts-expect-error",
    "\n# mypy: x",
    "NodeInput",
    "more",
];

/// Mostly well formed, with cycles, awkward text and now and then a keyword of the wrong type.
pub(super) fn random_schema(rng: &mut Rng) -> Value {
    let definitions =
        json!({"a": random_object(rng, 2), "b": random_part(rng, 2), "2 c": random_object(rng, 1)});
    let mut schema =
        if rng.u8(..5) == 0 { json!({"allOf": [random_part(rng, 3)]}) } else { random_object(rng, 3) };
    schema["$defs"] = definitions;
    schema
}

pub(super) fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => serde_json::from_str(pick(rng, &["1", "-2.5", "9007199254740993", "1e999999999"])).unwrap(),
        3 => pick(rng, AWKWARD).into(),
        4 => (0..rng.u8(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (pick(rng, AWKWARD), random_value(rng, depth - 1))).collect(),
    }
}

fn random_object(rng: &mut Rng, depth: usize) -> Value {
    let properties: Value =
        (0..rng.u8(..5)).map(|_| (pick(rng, AWKWARD), random_part(rng, depth - 1))).collect();
    let required: Vec<_> = properties.as_object().unwrap().keys().filter(|_| rng.bool()).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

fn random_part(rng: &mut Rng, depth: usize) -> Value {
    let mut schema = match rng.u8(..if depth == 0 { 3 } else { 8 }) {
        0 => {
            json!({"type": pick(rng, &["string", "integer", "number", "boolean", "null", "object", "array"])})
        }
        1 => json!({"$ref": pick(rng, &["#", "#/$defs/a", "#/$defs/b", "#/$defs/2%20c"])}),
        2 => json!({"enum": [random_value(rng, 0), random_value(rng, 1)]}),
        3 => json!({"type": "array", "items": random_part(rng, depth - 1)}),
        4 => json!({"type": ["object", "null"], "additionalProperties": random_part(rng, depth - 1)}),
        5 => {
            json!({pick(rng, &["anyOf", "oneOf", "allOf"]): [random_part(rng, depth - 1), random_part(rng, depth - 1)]})
        }
        _ => random_object(rng, depth),
    };
    schema["description"] = pick(rng, AWKWARD).into();
    if rng.u8(..12) == 0 {
        let keywords =
            ["type", "properties", "required", "items", "$ref", "default", "const", "format", "minimum"];
        schema[pick(rng, &keywords)] = random_value(rng, 2);
    }
    schema
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}
