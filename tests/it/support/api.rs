//! The test HTTP API, `fixtures/upstream/api.py`, running in a project.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Background, Project, repo, test_upstream};

pub struct Api {
    pub project: Project,
    pub port: u16,
    pub origin: String,
    _process: Background,
}

impl Api {
    pub fn start() -> Self {
        let project = Project::empty();
        let mut command = project.program(test_upstream()["command"].as_str().unwrap());
        let mut child = command.arg(repo("fixtures/upstream/api.py")).stdout(Stdio::piped()).spawn().unwrap();
        let port =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { project, port, origin: format!("http://127.0.0.1:{port}"), _process: Background(child) }
    }

    pub fn configure(&self, servers: Value, settings: Value) {
        self.project
            .write("home/config.json", &json!({"mcpServers": servers, "wasmExec": settings}).to_string());
    }

    /// The value of a JavaScript program that must succeed.
    #[track_caller]
    pub fn value(&self, code: &str) -> Value {
        let mut report = self.project.run("js", code, &[]);
        assert_eq!(report["ok"], true, "{report}");
        report["value"].take()
    }

    /// The message of one that must fail.
    #[track_caller]
    pub fn error(&self, code: &str) -> String {
        let report = self.project.run("js", code, &[]);
        report["error"]["message"].as_str().unwrap_or_else(|| panic!("{report}")).to_owned()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.project.json_lines("requests.jsonl")
    }
}
