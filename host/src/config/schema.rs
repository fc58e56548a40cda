//! The JSON Schema of the config, for editors. `docs/config.schema.json` is a copy of it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::entry::Entry;
use super::{Config, MaskRule, Settings};

/// The servers that scripts may call, and the limits and policy that apply to them.
#[derive(JsonSchema)]
#[schemars(rename = "wasm-exec config", rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only described")]
struct File {
    /// By the names that scripts use.
    mcp_servers: Option<BTreeMap<String, Entry>>,
    wasm_exec: Option<Settings>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it is only described")]
pub(super) enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl Config {
    /// The JSON Schema of a config in our own spelling. Those of other clients load too.
    pub fn json_schema() -> Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().into()
    }
}

impl JsonSchema for MaskRule {
    fn schema_name() -> Cow<'static, str> {
        "MaskRule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let parts = serde_json::json!({"name": {"type": "string"}, "pattern": {"type": "string"}});
        json_schema!({"anyOf": [
            {"enum": ["email", "phone", "card"]},
            {"type": "object", "properties": parts, "required": ["name", "pattern"], "additionalProperties": false},
        ]})
    }
}
