//! The application's functions as tools, and its callback as the person who approves.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasm_exec::{
    Approval, ApprovalRequest, Caller, Failure, FailureKind, Tool, ToolSource, Tools, async_trait,
};

use super::link::Link;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Function {
    name: String,
    #[serde(default)]
    description: String,
    input_schema: Value,
    /// Of whatever it returns, which need not be an object.
    output_schema: Option<Value>,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    needs_approval: bool,
}

pub(super) struct FunctionServer {
    name: String,
    tools: Tools,
    link: Arc<Link>,
}

/// Stands behind one request.
pub(super) struct Application {
    pub link: Arc<Link>,
    pub request: u64,
    /// Whether it has a callback for approvals.
    pub approves: bool,
}

impl FunctionServer {
    pub fn new(name: &str, functions: Vec<Function>, link: &Arc<Link>) -> anyhow::Result<Self> {
        for (index, function) in functions.iter().enumerate() {
            let is_repeated = functions[..index].iter().any(|earlier| earlier.name == function.name);
            anyhow::ensure!(!is_repeated, "`{name}` has two functions named `{}`; rename one", function.name);
        }
        let tools = functions.into_iter().map(|function| Arc::new(function.into_tool())).collect();
        Ok(Self { name: name.to_owned(), tools, link: link.clone() })
    }
}

impl Function {
    fn into_tool(self) -> Tool {
        let mut tool = Tool::new(self.name, self.description, self.input_schema);
        tool.output_schema = Some(wrapped(self.output_schema.unwrap_or(json!({}))));
        tool.meta = self.needs_approval.then(|| json!({"anthropic/requiresUserInteraction": true}));
        if self.read_only { tool.read_only() } else { tool }
    }
}

/// MCP's structured results are objects, so each value travels inside one. References start from the top.
fn wrapped(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "required": ["result"]});
    for key in ["$defs", "definitions"] {
        if let Some(definitions) = schema.as_object_mut().and_then(|schema| schema.shift_remove(key)) {
            wrapper[key] = definitions;
        }
    }
    repoint_root_references(&mut schema);
    repoint_root_references(&mut wrapper);
    wrapper["properties"] = Value::from_iter([("result", schema)]);
    wrapper
}

fn repoint_root_references(schema: &mut Value) {
    match schema {
        Value::Object(entries) => {
            if let Some(Value::String(target)) = entries.get_mut("$ref")
                && target.starts_with('#')
                && !target.starts_with("#/$defs/")
                && !target.starts_with("#/definitions/")
            {
                target.insert_str(1, "/properties/result");
            }
            entries.values_mut().for_each(repoint_root_references);
        }
        Value::Array(items) => items.iter_mut().for_each(repoint_root_references),
        _ => {}
    }
}

#[async_trait]
impl ToolSource for FunctionServer {
    async fn tools(&self) -> Result<Tools, Failure> {
        Ok(self.tools.clone())
    }

    fn cached_tools(&self) -> Option<Tools> {
        Some(self.tools.clone())
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let mut call = json!({"request": caller.request_id(), "server": self.name, "tool": tool});
        call["arguments"] = arguments.into();
        let failure = |kind, message: String| Failure::new(kind, message).with_unknown_outcome();
        let answer = self.link.ask("call", &call).await;
        let answer =
            answer.ok_or_else(|| failure(FailureKind::Unavailable, "the application has gone".into()))?;
        let value: Value = answer.parse().map_err(|error| {
            let kind = if answer.is_too_long() { FailureKind::TooLarge } else { FailureKind::Failed };
            failure(kind, format!("the function's result cannot be used: {error:#}"))
        })?;
        Ok(match answer.kind.as_str() {
            "reject" => {
                return Err(Failure::new(FailureKind::InvalidArguments, value.as_str().unwrap_or_default()));
            }
            "return" => Value::from_iter([
                ("content", json!([])),
                ("structuredContent", Value::from_iter([("result", value)])),
            ]),
            _ => Tool::failed_midway(value.as_str().unwrap_or_default()),
        })
    }
}

#[async_trait]
impl Caller for Application {
    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        if !self.approves {
            return None;
        }
        let ApprovalRequest { tool, arguments, question, .. } = asked;
        let body =
            json!({"request": self.request, "tool": tool, "arguments": arguments, "question": question});
        let answer = self.link.ask("approve", &body).await?;
        let is_given = answer.kind == "return" && answer.parse().is_ok_and(|answer: bool| answer);
        Some(if is_given { Approval::Once } else { Approval::Refused })
    }

    fn request_id(&self) -> Option<u64> {
        Some(self.request)
    }
}
