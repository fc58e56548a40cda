//! Our own part of the config: the `wasmExec` object. A key that is not known here is an error.

use std::path::Path;

#[derive(Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {}

impl Settings {
    pub fn parse(value: serde_json::Value, _base_dir: &Path) -> anyhow::Result<Self> {
        Ok(serde_json::from_value(value)?)
    }
}
