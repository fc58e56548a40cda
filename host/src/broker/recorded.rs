//! The servers' tools as a trace keeps them, so that a script can be tried offline.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Access, Server, ServerListing};
use crate::report::CallRecord;
use crate::store::trace::RecordedServer;
use crate::tool::Tool;

/// Of a server with more, such as a large HTTP API, only the tools that were called are kept.
const MAX_TOOLS: usize = 200;

impl Access {
    /// Of the traces in a folder, only the first to call a server has all its tools.
    pub fn servers_called(&self, calls: &[CallRecord], is_in_folder: bool) -> Vec<RecordedServer> {
        let called: HashSet<(&str, &str)> = calls.iter().map(|call| (&*call.server, &*call.tool)).collect();
        let describe = |upstream: &Arc<Server>| {
            let server = upstream.name();
            let all = upstream.known_tools().filter(|_| called.iter().any(|(name, _)| *name == server))?;
            let is_repeat = is_in_folder && upstream.is_in_a_trace.swap(true, Ordering::Relaxed);
            let partial = is_repeat || all.len() > MAX_TOOLS;
            let is_kept = |tool: &&Arc<Tool>| {
                self.sees(server, tool) && (!partial || called.contains(&(server, &tool.name)))
            };
            let tools = all.iter().filter(is_kept).map(|tool| {
                match self.without_credentials(&upstream.source.in_full(tool)) {
                    shown if self.broker.is_read_only(server, tool) => {
                        Arc::new(Arc::unwrap_or_clone(shown).read_only())
                    }
                    shown => shown,
                }
            });
            Some(RecordedServer {
                server: server.into(),
                tools: tools.collect(),
                instructions: self.instructions(server).filter(|_| !is_repeat),
                urls: self.urls_of(upstream),
                partial,
            })
        };
        self.broker.servers.iter().filter_map(describe).collect()
    }
}

impl From<ServerListing> for RecordedServer {
    fn from(ServerListing { name, tools, problem, urls, .. }: ServerListing) -> Self {
        Self { server: name, tools, instructions: None, urls, partial: problem.is_some() }
    }
}
