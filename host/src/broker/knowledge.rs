//! What the broker works out about tools and keeps: compiled schemas, result shapes and the index.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use serde_json::Value;

use crate::discovery::{ArgumentChecker, Entry, Index, Shape};
use crate::tool::result::{self, Payload};
use crate::tool::{Returns, Tool};
use crate::util::sync::lock;
use crate::util::{json, lenient_json};

/// Learning a shape means parsing the result, so only a tool's first few are studied.
const MAX_OBSERVATIONS: usize = 16;
const MAX_OBSERVED_WEIGHT: usize = 16 << 20;

/// A server that keeps renaming its tools must not grow the host.
const MAX_TOOLS: usize = 20_000;

/// A server's name and its tools.
pub(super) type ServerTools = (Arc<str>, Arc<[Arc<Tool>]>);

#[derive(Default)]
pub(super) struct Knowledge {
    tools: Mutex<HashMap<(String, String), Arc<Known>>>,
    index: Arc<Mutex<Option<Indexed>>>,
    /// When discovery first had to wait for servers to start.
    pub first_waited: Arc<OnceLock<Instant>>,
}

type Indexed = (Vec<ServerTools>, Arc<Index>);

struct Known {
    tool: Arc<Tool>,
    checker: OnceLock<Arc<ArgumentChecker>>,
    observed: Mutex<(usize, Option<Shape>)>,
}

impl Knowledge {
    /// For another user, who must not learn the shapes of this one's results.
    pub fn with_the_same_tools(&self) -> Self {
        Self { tools: Mutex::default(), index: self.index.clone(), first_waited: self.first_waited.clone() }
    }

    pub fn checker(&self, server: &str, tool: &Arc<Tool>) -> Arc<ArgumentChecker> {
        self.known(server, tool).checker.get_or_init(|| Arc::new(ArgumentChecker::new(tool))).clone()
    }

    /// `result` is a whole MCP result, already masked.
    pub fn observe(&self, server: &str, tool: &Arc<Tool>, result: &Value) {
        if tool.output_schema.is_some() || result["isError"] == true {
            return;
        }
        let known = self.known(server, tool);
        let (count, shape) = &mut *lock(&known.observed);
        if *count >= MAX_OBSERVATIONS || json::size(result) > MAX_OBSERVED_WEIGHT / 16 {
            return;
        }
        *count += 1;
        let value = match result::value(result, &Returns::Undeclared) {
            Ok(Payload::Json(text)) if json::weight(&text) <= MAX_OBSERVED_WEIGHT => {
                json::parse(lenient_json::with_finite_numbers(&text).unwrap_or(text).as_bytes()).ok()
            }
            Ok(Payload::Text(_)) => Some(Value::from("")),
            _ => None,
        };
        value.iter().for_each(|value| shape.get_or_insert_default().observe(value));
    }

    pub fn shape(&self, server: &str, tool: &Arc<Tool>) -> Option<Shape> {
        lock(&self.known(server, tool).observed).1.clone()
    }

    /// Built again only when a tool list has changed.
    pub fn index(&self, catalogs: Vec<ServerTools>) -> Arc<Index> {
        let mut cached = lock(&self.index);
        let same = |(one, other): (&ServerTools, &ServerTools)| {
            one.0 == other.0 && (Arc::ptr_eq(&one.1, &other.1) || one.1 == other.1)
        };
        let index = match cached.take() {
            Some((indexed, index))
                if indexed.len() == catalogs.len() && indexed.iter().zip(&catalogs).all(same) =>
            {
                index
            }
            _ => {
                let entries = catalogs.iter().flat_map(|(server, tools)| {
                    tools.iter().map(|tool| Entry { server: server.clone(), tool: tool.clone() })
                });
                Arc::new(Index::new(entries.collect()))
            }
        };
        cached.insert((catalogs, index)).1.clone()
    }

    /// Starts over when the tool's definition has changed.
    fn known(&self, server: &str, tool: &Arc<Tool>) -> Arc<Known> {
        let (mut tools, key) = (lock(&self.tools), (server.to_owned(), tool.name.clone()));
        if let Some(known) =
            tools.get(&key).filter(|known| Arc::ptr_eq(&known.tool, tool) || known.tool == *tool)
        {
            return known.clone();
        }
        if tools.len() >= MAX_TOOLS {
            tools.clear();
        }
        let known =
            Arc::new(Known { tool: tool.clone(), checker: OnceLock::new(), observed: Mutex::default() });
        tools.insert(key, known.clone());
        known
    }
}
