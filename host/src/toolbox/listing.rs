//! Discovery results as text. Each reply is bounded, and says how to get what it left out.

use crate::broker::{Found, Match, Query, ServerListing};
use crate::util::text::clip;
use crate::util::units::count;

/// About 4,000 tokens.
const MAX_SEARCH_BYTES: usize = 16 * 1024;
const MAX_LIST_BYTES: usize = 8 * 1024;
const MAX_INFO_BYTES: usize = 48 * 1024;
const MAX_SERVERS_BYTES: usize = 1024;
const MAX_PROBLEM_BYTES: usize = 600;
const MAX_PROBLEMS: usize = 8;
/// For the instructions of all the servers in one search.
const MAX_INSTRUCTIONS_BYTES: usize = 5 * 1024;

pub(super) fn matches(query: &Query, found: &Found) -> String {
    let mut parts: Vec<String> = within(MAX_SEARCH_BYTES, found.matches.iter().map(one_tool)).collect();
    if parts.is_empty() {
        parts.extend(found.matches.first().map(one_tool));
    }
    let (shown, has_signatures) = (parts.len(), found.matches.iter().any(|found| found.signature.is_some()));
    if shown == 0 {
        let hint = if query.query.trim().is_empty() { "" } else { " Try other words, or list_mcp_tools." };
        parts.push(format!("No tool matches.{hint}"));
    } else if shown < found.total {
        let more = if shown < found.matches.len() { "ask for less `detail`" } else { "raise `limit`" };
        parts.push(format!(
            "{shown} of {} shown. For others, narrow `query` or `server`, or {more}.",
            found.total
        ));
    }
    if let Some(servers) = found.servers.as_ref().filter(|servers| !servers.is_empty()) {
        let listed = servers.iter().map(|(server, tools)| format!("{server} ({tools})"));
        let listed: Vec<String> = within(MAX_SERVERS_BYTES, listed).collect();
        let more = if listed.len() < servers.len() { " and more" } else { "" };
        let warning = if shown > 0 { "These are only weak matches. " } else { "" };
        parts.push(format!(
            "{warning}To browse a server's tools, give `server` and no `query`: {}{more}.",
            listed.join(", ")
        ));
    }
    if shown > 0 && !has_signatures {
        parts.push("For signatures, use get_tool_info or detail: \"full\".".to_owned());
    }
    let instructions: Vec<String> = found.matches[..shown].iter().filter_map(instructions_of).collect();
    let fitting = within(MAX_INSTRUCTIONS_BYTES, instructions.iter()).count();
    parts.extend_from_slice(&instructions[..fitting]);
    if fitting < instructions.len() {
        let servers = count(instructions.len() - fitting, "more server");
        parts.push(format!("The instructions of {servers} come with get_tool_info."));
    }
    parts.extend(
        found.problems.iter().take(MAX_PROBLEMS).map(|problem| clip(problem, MAX_PROBLEM_BYTES).into()),
    );
    parts.join(if has_signatures { "\n\n" } else { "\n" })
}

pub(super) fn one_match(found: &Match) -> String {
    let parts: Vec<String> = [one_tool(found)].into_iter().chain(instructions_of(found)).collect();
    parts.join("\n\n")
}

/// Quoted line by line, so that a server's words cannot pass for ours.
fn instructions_of(found: &Match) -> Option<String> {
    let lines = found.instructions.as_ref()?.lines().filter(|line| !line.trim().is_empty());
    Some(format!(
        "Server `{}` gives these instructions:\n> {}",
        found.server,
        lines.collect::<Vec<_>>().join("\n> ")
    ))
}

fn one_tool(Match { server, tool, description, signature, .. }: &Match) -> String {
    match (signature, description) {
        (Some(signature), _) if signature.len() > MAX_INFO_BYTES => format!(
            "{}\nThe rest was cut. A script can read all of it from mcp.describe(server, tool).",
            clip(signature, MAX_INFO_BYTES)
        ),
        (Some(signature), _) => signature.trim_end().to_owned(),
        (None, Some(description)) if !description.is_empty() => format!("{server}.{tool}: {description}"),
        _ => format!("{server}.{tool}"),
    }
}

pub(super) fn servers(servers: &[ServerListing]) -> String {
    if servers.is_empty() {
        return "No servers are configured, so scripts can only compute. `wasm-exec init` adds some."
            .to_owned();
    }
    let whole: Vec<String> = servers.iter().map(|server| one_server(server, MAX_LIST_BYTES)).collect();
    if whole.iter().map(String::len).sum::<usize>() <= MAX_LIST_BYTES {
        return whole.join("\n");
    }
    // Each server gets an equal share, less room for its heading.
    let share = (MAX_LIST_BYTES / servers.len()).saturating_sub(64);
    let mut lines: Vec<_> =
        within(MAX_LIST_BYTES, servers.iter().map(|server| one_server(server, share))).collect();
    if lines.len() < servers.len() {
        lines.push(format!("and {}", count(servers.len() - lines.len(), "more server")));
    }
    lines.push("For the rest, use search_tools with `query` or `server`.".to_owned());
    lines.join("\n")
}

fn one_server(server: &ServerListing, max_bytes: usize) -> String {
    let mut names: Vec<&str> =
        within(max_bytes, server.tools.iter().map(|tool| tool.name.as_str())).collect();
    if names.len() < server.tools.len() {
        names.push("…");
    }
    let mut parts = vec![names.join(", ")];
    parts.extend(server.problem.as_ref().map(|problem| clip(problem, MAX_PROBLEM_BYTES).into()));
    parts.retain(|part| !part.is_empty());
    format!("{} ({}): {}", server.name, count(server.tools.len(), "tool"), parts.join("; "))
}

/// The first items that fit in `max_bytes`, with room for separators.
fn within<T: AsRef<str>>(max_bytes: usize, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut bytes = 0;
    items.take_while(move |item| {
        bytes += item.as_ref().len() + 2;
        bytes <= max_bytes
    })
}
