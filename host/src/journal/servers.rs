//! What a trace tells of the servers behind it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{RecordedCall, Trace};
use crate::discovery::ArgumentChecker;
use crate::script::Language;
use crate::store::trace::{Event, Outcome, RecordedServer};
use crate::tool::returns::Wrapper;
use crate::tool::{FailureKind, Returns, Tool};
use crate::world::{LIST_RESOURCES, READ_RESOURCE, Target};

impl Trace {
    /// The servers that were called. Where their lists were not recorded, a tool is made out from its calls.
    pub fn servers(&self) -> Vec<RecordedServer> {
        let mut servers: BTreeMap<&str, RecordedServer> =
            self.tool_lists.iter().map(|list| (&*list.server, list.clone())).collect();
        for event in &self.last().events {
            let (Event::Answer { answer, .. } | Event::Abandon { answer, .. }) = event else { continue };
            if matches!(&answer.outcome, Outcome::Error(failure) if failure.kind == FailureKind::UnknownTool)
            {
                continue;
            }
            let Target { server, tool, .. } = &answer.target;
            let unlisted = || RecordedServer {
                server: server.clone(),
                tools: Vec::new(),
                instructions: None,
                urls: Vec::new(),
                partial: true,
            };
            let tools = &mut servers.entry(server).or_insert_with(unlisted).tools;
            if ![LIST_RESOURCES, READ_RESOURCE].contains(&&**tool)
                && tools.iter().all(|known| known.name != *tool)
            {
                tools.push(Arc::new(made_out(&answer.target)));
            }
        }
        servers.into_values().collect()
    }

    /// The [calls](Self::calls) as their servers got them: without the optional arguments that Python gave as `None`.
    pub fn sent_calls(&self) -> Vec<RecordedCall> {
        let (mut calls, mut checkers) = (self.calls(), HashMap::new());
        for call in calls.iter_mut().filter(|_| self.language() == Language::Python) {
            let (server, name) = (&call.record.server, &call.record.tool);
            let checker = checkers.entry((server.clone(), name.clone())).or_insert_with(|| {
                let list = self.tool_lists.iter().rfind(|list| list.server == *server)?;
                list.tools.iter().find(|tool| tool.name == *name).map(|tool| ArgumentChecker::new(tool))
            });
            if let Some(fewer) = checker.as_ref().and_then(|checker| checker.without_absent(&call.arguments))
            {
                call.arguments = Arc::new(fewer);
            }
        }
        calls
    }
}

/// A tool whose results reach a script as this one's did.
fn made_out(target: &Target) -> Tool {
    let mut tool = Tool::new(&target.tool, "Its description was not recorded.", json!({"type": "object"}));
    let (wrapper, kinds) = match &target.returns {
        Some(Returns::Declared { wrapper, kinds }) => (*wrapper, &kinds[..]),
        None if target.wrapped => (Some(Wrapper::Result), &[][..]),
        _ => return if target.read_only { tool.read_only() } else { tool },
    };
    let value = match kinds {
        [] => json!({}),
        [kind] => json!({"type": kind.type_name()}),
        kinds => json!({"type": kinds.iter().map(|kind| kind.type_name()).collect::<Value>()}),
    };
    tool.output_schema = Some(
        wrapper
            .map_or(value.clone(), |wrapper| json!({"type": "object", "properties": {wrapper.key(): value}})),
    );
    if target.read_only { tool.read_only() } else { tool }
}
