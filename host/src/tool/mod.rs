//! Tools, their results and their failures, free of any MCP library's types. No I/O.

mod caller;
pub(crate) mod content;
mod failure;
pub(crate) mod rejection;
pub(crate) mod remarks;
pub(crate) mod result;
pub(crate) mod returns;
mod roots;
mod secret;
pub(crate) mod subschemas;
mod trace_context;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::caller::Nobody;
pub use self::caller::{Approval, ApprovalRequest, Browser, Caller};
pub(crate) use self::failure::STDERR_HEADING;
pub use self::failure::{Failure, FailureKind};
pub(crate) use self::returns::Returns;
pub use self::roots::Roots;
pub use self::secret::Secret;
pub use self::trace_context::TraceContext;

/// A source's tools. Handing out the same `Arc` until they change spares the search index a comparison.
pub type Tools = Arc<[Arc<Tool>]>;

/// A tool's definition, as in MCP's `tools/list`. Every field is untrusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tool {
    /// Unique within its source.
    pub name: String,
    /// A name for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What it does. Search reads this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The JSON Schema of its results' `structuredContent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Hints such as `readOnlyHint`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Map<String, Value>>,
    /// What extensions of the protocol say about it.
    #[serde(rename = "_meta", default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

impl Tool {
    /// A tool that may change things, and whose arguments fit the JSON Schema `input_schema`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        let description = Some(description.into());
        Self {
            name: name.into(),
            title: None,
            description,
            input_schema,
            output_schema: None,
            annotations: None,
            meta: None,
        }
    }

    /// Marks it as changing nothing, so that it is safe to call again.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.annotations.get_or_insert_default().insert("readOnlyHint".into(), true.into());
        self
    }

    /// The result of a function that raised an error, perhaps after it had done its work.
    pub fn failed_midway(message: &str) -> Value {
        serde_json::json!({
            "content": [{"type": "text", "text": message}],
            "isError": true,
            "_meta": {result::MAY_HAVE_EFFECT: true},
        })
    }

    /// Whether the server says that the tool changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.annotations.as_ref().and_then(|hints| hints.get("readOnlyHint")) == Some(&Value::Bool(true))
    }

    /// Whether the server wants a person to agree to each call, as Claude Code would see to.
    pub(crate) fn needs_consent(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta["anthropic/requiresUserInteraction"] == true)
    }
}
