//! What a model reads before its first call. With the instructions, it must fit in 3,000 bytes.

use serde_json::{Value, json};

use crate::script::Limits;
use crate::tool::Tool;
use crate::util::units::{show_duration, show_size};
use crate::world::Mount;

/// Some clients drop instructions, so nothing that a script needs is said only here.
pub(crate) const INSTRUCTIONS: &str =
    "Do a whole task in one execute_code script, and print only what you need.";

/// Less room for what the protocol puts around the definitions.
const MAX_BYTES: usize = 3000 - 80;
/// Folders come before servers, which `list_mcp_tools` names too. A long list of them may pass the budget,
/// since a model has no other way to learn of them.
const MAX_FOLDER_BYTES: usize = 600;
const MAX_GRANT_BYTES: usize = 400;
const MAX_PACKAGE_BYTES: usize = 250;
const MIN_SERVER_BYTES: usize = 100;

const CALLING: &str = "\
Run a script that calls MCP tools. Get signatures from search_tools first.
TS/JS: await servers.SERVER.TOOL({arg: 1})
Python: await servers.SERVER.TOOL(arg=1)
Odd names: servers[\"a-b\"]. JSON results arrive parsed, other text as a string. A failed call throws ToolError. \
Promise.all / asyncio.gather run calls in parallel. Top-level await and return work.
await mcp.search(query) finds tools. mcp.emit(block) shows an image. await mcp.saveSkill(name, source, \
description) (save_skill) stores a module as \"./skills/NAME\" (skills.NAME).";

/// Where scripts run, by the live config.
pub(super) struct Surroundings<'a> {
    pub servers: &'a [String],
    pub url_grants: &'a [String],
    pub folders: &'a [Mount],
    pub timezone: &'a str,
    pub limits: Limits,
    pub takes_background_runs: bool,
    pub python_packages: &'a [String],
    pub npm_packages: &'a [String],
}

pub(super) fn all(surroundings: &Surroundings) -> Vec<Tool> {
    let description = format!("{CALLING}\n{}\nServers: ", surroundings.describe());
    let mut tools = with_description(&description);
    if surroundings.takes_background_runs {
        add_background(&mut tools[0].input_schema);
    }
    let room = MAX_BYTES.saturating_sub(json!([&tools, INSTRUCTIONS]).to_string().len());
    let servers = match surroundings.servers {
        [] => "none configured".to_owned(),
        servers => list_within(servers, room.max(MIN_SERVER_BYTES)),
    };
    tools[0].description = Some(description + &servers);
    tools
}

impl Surroundings<'_> {
    fn describe(&self) -> String {
        let Self { limits, timezone, .. } = self;
        let folder = |Mount { path, writable, .. }: &Mount| {
            format!("{path} ({})", if *writable { "writable" } else { "read-only" })
        };
        let folders = match self.folders {
            [] => "none".to_owned(),
            folders => list_within(&folders.iter().map(folder).collect::<Vec<_>>(), MAX_FOLDER_BYTES),
        };
        let mut imports = "standard library, yaml".to_owned();
        for (language, names) in [("Python", self.python_packages), ("JS", self.npm_packages)] {
            if !names.is_empty() {
                imports += &format!("; {language}: {}", list_within(names, MAX_PACKAGE_BYTES));
            }
        }
        let network = match self.url_grants {
            [] => "No network.".to_owned(),
            grants => format!("fetch() and urllib reach only {}.", list_within(grants, MAX_GRANT_BYTES)),
        };
        format!(
            "{network} Imports: {imports}.\n\
             You see only what it prints or returns, cut past {}. Limits: {}, {} calls, {}. Time zone: {timezone}.\n\
             Files left in the working directory (/tmp) are kept. Host folders: {folders}",
            show_size(limits.max_output_bytes),
            show_duration(limits.timeout()),
            limits.max_calls,
            show_size(limits.memory_bytes),
        )
    }
}

fn with_description(execute: &str) -> Vec<Tool> {
    let detail = json!({"type": "string", "enum": ["name", "description", "full"]});
    let search = json!({"type": "object", "properties": {
        "query": {"type": "string"},
        "server": {"type": "string"},
        "detail": detail,
        "limit": {"type": "integer"},
        "language": language(),
    }});
    let info = json!({"type": "object", "required": ["server", "tool"], "properties": {
        "server": {"type": "string"},
        "tool": {"type": "string"},
        "detail": detail,
        "language": language(),
    }});
    let nothing = json!({"type": "object", "properties": {}});
    vec![
        Tool::new("execute_code", execute, execute_schema()),
        Tool::new("search_tools", "Find tools and skills. detail=full gives signatures.", search).read_only(),
        Tool::new("get_tool_info", "One tool's signature.", info).read_only(),
        Tool::new("list_mcp_tools", "List servers and tools.", nothing).read_only(),
    ]
}

pub(crate) fn execute_schema() -> Value {
    let mut language = language();
    language["default"] = "typescript".into();
    json!({"type": "object", "required": ["code"], "properties": {
        "code": {"type": "string"},
        "language": language,
        "timeout": {"type": "number", "description": "ms"},
        "allowedTools": {"type": "array", "items": {"type": "string"}, "description": "server.tool globs"},
        "session": {"type": "string", "description": "Runs of one name keep variables and /tmp"},
        "reset": {"type": "boolean", "description": "Clear the session"},
        "resume": {"type": "string", "description": "A failed run's ID. Its finished calls are not repeated"},
        "done": {"type": "array", "items": {"type": "integer"}, "description": "With resume: calls in doubt that took effect"},
        "notDone": {"type": "array", "items": {"type": "integer"}, "description": "Those that did not"},
    }})
}

fn add_background(schema: &mut Value) {
    let properties = &mut schema["properties"];
    properties["background"] = json!({"type": "boolean", "description": "For long jobs"});
    properties["run"] = json!({"type": "string", "description": "Its ID"});
    properties["cancel"] = json!({"type": "boolean"});
    schema.as_object_mut().map(|schema| schema.shift_remove("required"));
}

fn language() -> Value {
    json!({"type": "string", "enum": ["typescript", "javascript", "python"]})
}

/// The first items, and a count of the rest, in `max_bytes` of JSON.
fn list_within(items: &[String], max_bytes: usize) -> String {
    let mut bytes =
        if json!(items.join(", ")).to_string().len() <= max_bytes { 0 } else { " and 1000 more".len() };
    let fits = |item: &&String| {
        bytes += json!(item).to_string().len();
        bytes <= max_bytes
    };
    let listed: Vec<&str> = items.iter().take_while(fits).map(String::as_str).collect();
    match items.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
