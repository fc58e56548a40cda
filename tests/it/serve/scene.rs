//! A project with servers of the test's choosing, and control over a `serve` process.

use std::process::{Child, Command, ExitStatus};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Ran, eventually, signal, test_upstream, tool};

const SALES_ROWS: u64 = 10_000;

pub struct Scene(Project);

impl std::ops::Deref for Scene {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Scene {
    /// With the test upstream as server `up`.
    pub fn new(settings: Value) -> Self {
        let scene = Self(Project::empty());
        scene.set_config(json!({"up": scene.upstream(&[])}), settings);
        scene
    }

    pub fn set_config(&self, servers: Value, settings: Value) {
        self.write("home/config.json", &json!({"mcpServers": servers, "wasmExec": settings}).to_string());
    }

    pub fn upstream(&self, flags: &[&str]) -> Value {
        let mut upstream = test_upstream();
        upstream["args"].as_array_mut().unwrap().extend(flags.iter().map(|flag| json!(flag)));
        upstream["env"] = json!({"WRITE_LOG": self.path("writes.jsonl")});
        upstream
    }

    /// The real filesystem server, on a folder that holds `sales.csv`. Row N has revenue N.
    pub fn filesystem(&self) -> Option<Value> {
        let server = tool("node_modules/.bin/mcp-server-filesystem")?;
        let region = |row: u64| ["north", "east", "south", "west"][row as usize % 4];
        let rows: String = (1..=SALES_ROWS).map(|row| format!("{row},{},{row}\n", region(row))).collect();
        std::fs::create_dir(self.path("data")).unwrap();
        std::fs::write(self.path("data/sales.csv"), format!("id,region,revenue\n{rows}")).unwrap();
        Some(json!({"command": server, "args": [self.path("data")]}))
    }

    /// With no token and no model of the developer's.
    pub fn wasm_exec(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env_remove("WASM_EXEC_TOKEN").env_remove("OPENAI_BASE_URL").env_remove("OPENAI_API_KEY");
        command
    }

    pub fn server(&self) -> Command {
        self.wasm_exec(&["serve"])
    }
}

/// The output of a program that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    Ran::of(command).exits(0).stdout
}

#[track_caller]
pub fn until(holds: impl FnMut() -> bool) {
    eventually("this holds", holds);
}

pub fn exit_of(child: &mut Child) -> ExitStatus {
    until(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

/// Lets a server stop its own children.
pub fn stop(child: &mut Child) {
    if child.try_wait().unwrap().is_none() {
        signal(child, Signal::TERM);
        exit_of(child);
    }
}

#[track_caller]
pub fn assert_all(text: &str, parts: &[&str]) {
    for part in parts {
        crate::support::assert_has(text, part);
    }
}
