//! Rust closures as tools, with schemas derived from their types.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::ToolSource;
use crate::tool::{Caller, Failure, FailureKind, Tool, Tools};

type Function = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value, Failure>> + Send + Sync>;

/// A [`ToolSource`] made of async closures.
///
/// Each takes one struct, whose fields and doc comments become the tool's parameters. An `Err`
/// reaches the script as a `ToolError`, and a resume takes it that the function may have had its effect.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Line {
///     count: u32,
/// }
///
/// let shop = wasm_exec::Functions::new()
///     .read_only("price", "The price of a line.", async |line: Line| Ok::<_, String>(2.5 * f64::from(line.count)));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Functions {
    tools: Tools,
    functions: HashMap<String, Function>,
}

/// MCP's structured results are objects, so any other value travels inside one.
#[derive(Serialize, JsonSchema)]
struct Returned<T> {
    result: T,
}

impl Functions {
    /// One with no tools yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool that may change things, which a resumed run never calls twice. It replaces any of the same name.
    pub fn tool<A, R, E, F>(
        self,
        name: &str,
        description: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + JsonSchema + 'static,
        E: Display + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.insert(define::<A, R>(name, description), erase(function))
    }

    /// Adds a tool that changes nothing. It replaces any of the same name.
    pub fn read_only<A, R, E, F>(
        self,
        name: &str,
        description: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + JsonSchema + 'static,
        E: Display + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.insert(define::<A, R>(name, description).read_only(), erase(function))
    }

    fn insert(mut self, tool: Tool, function: Function) -> Self {
        let tool = Arc::new(tool);
        self.functions.insert(tool.name.clone(), function);
        self.tools =
            self.tools.iter().filter(|other| other.name != tool.name).chain([&tool]).cloned().collect();
        self
    }
}

fn define<A: JsonSchema, R: JsonSchema>(name: &str, description: &str) -> Tool {
    let input = SchemaSettings::default().into_generator().into_root_schema_for::<A>();
    let mut output =
        SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<Returned<R>>();
    output.remove("description");
    Tool { output_schema: Some(output.into()), ..Tool::new(name, description, input.into()) }
}

fn erase<A, R, E, F>(function: impl Fn(A) -> F + Send + Sync + 'static) -> Function
where
    A: DeserializeOwned,
    R: Serialize + 'static,
    E: Display + 'static,
    F: Future<Output = Result<R, E>> + Send + 'static,
{
    Arc::new(move |arguments| match serde_path_to_error::deserialize(arguments) {
        Ok(arguments) => function(arguments).map(to_result).boxed(),
        Err(error) => {
            let failure = Failure::new(FailureKind::InvalidArguments, format!("invalid arguments: {error}"));
            std::future::ready(Err(failure)).boxed()
        }
    })
}

fn to_result<R: Serialize, E: Display>(returned: Result<R, E>) -> Result<Value, Failure> {
    match returned.map(|result| serde_json::to_value(Returned { result })) {
        Ok(Ok(structured)) => {
            Ok(Value::from_iter([("content", json!([])), ("structuredContent", structured)]))
        }
        Ok(Err(error)) => Err(broke(format!("the function's result is not JSON: {error}"))),
        Err(error) => Ok(Tool::failed_midway(&format!("{error:#}"))),
    }
}

fn broke(message: String) -> Failure {
    Failure::new(FailureKind::Failed, message).with_unknown_outcome()
}

#[async_trait]
impl ToolSource for Functions {
    async fn tools(&self) -> Result<Tools, Failure> {
        Ok(self.tools.clone())
    }

    fn cached_tools(&self) -> Option<Tools> {
        Some(self.tools.clone())
    }

    /// In a task of its own, so that a busy script cannot stall it and a panic fails only this call.
    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        _: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let Some(function) = self.functions.get(tool).cloned() else {
            return Err(Failure::new(FailureKind::UnknownTool, format!("there is no function `{tool}`")));
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move { function(arguments.into()).await }));
        task.await.unwrap_or_else(|error| Err(broke(format!("the function `{tool}` stopped: {error}"))))
    }
}
