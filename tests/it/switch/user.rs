//! A user with MCP clients, and a stand-in for a client that starts what its file says.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Ran, Server, repo, test_upstream};

/// Their home folder is `user` in the project, and `test-server` on their PATH is the test upstream.
pub struct User(Project);

impl std::ops::Deref for User {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

#[derive(Debug, PartialEq)]
pub enum Call {
    Runs,
    /// It ran after a yes, and not after a no.
    Asks,
    Refused,
}

impl User {
    pub fn new() -> Self {
        let user = Self(Project::empty());
        user.install("test-server", "");
        user
    }

    pub fn install(&self, program: &str, flags: &str) {
        let upstream = test_upstream();
        let script = format!("#!/bin/sh\nexec {} {} {flags}\n", upstream["command"], upstream["args"][0]);
        let path = self.write(&format!("bin/{program}"), &script);
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn copy(&self, fixture: &str, to: &str) {
        self.write(to, &std::fs::read_to_string(repo("fixtures/configs").join(fixture)).unwrap());
    }

    pub fn write_json(&self, file: &str, value: Value) {
        self.write(file, &format!("{value:#}\n"));
    }

    /// A client's file, in JSON or TOML.
    pub fn parse(&self, file: &str) -> Value {
        if file.ends_with(".toml") {
            // Read straight into JSON, a table with `serde_json`'s private key would pass for a number.
            return json!(self.read(file).parse::<toml::Table>().unwrap());
        }
        let no_comments =
            regex::Regex::new(r"(?m)(^|\s)//.*$").unwrap().replace_all(&self.read(file), "").into_owned();
        serde_json::from_str(&regex::Regex::new(r",(\s*[}\]])").unwrap().replace_all(&no_comments, "$1"))
            .unwrap()
    }

    pub fn servers(&self, file: &str) -> Value {
        let root = self.parse(file);
        let keys = ["mcpServers", "servers", "mcp_servers", "context_servers", "mcp"];
        keys.iter().find_map(|key| root.get(key)).unwrap().clone()
    }

    /// With nothing of the developer's environment but the PATH.
    fn bare(&self, program: &str) -> Command {
        let mut command = self.program(program);
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.env_clear().env("PATH", path).env("HOME", self.path("user"));
        command
    }

    pub fn shell(&self, args: &[&str]) -> Command {
        self.shell_with(crate::support::BINARY, args)
    }

    pub fn shell_with(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.bare(program);
        command.env("WASM_EXEC_HOME", self.path("home")).args(args);
        command
    }

    pub fn types(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.shell(args))
    }

    /// Starts the `wasm-exec` entry of a client's file in `folder`.
    pub fn open(&self, file: &str, folder: &str) -> Session {
        let entry = &self.servers(file)["wasm-exec"];
        let words: Vec<_> = match &entry["command"] {
            Value::Array(words) => words.iter().collect(),
            program => [program].into_iter().chain(entry["args"].as_array().unwrap()).collect(),
        };
        let mut command = self.bare(words[0].as_str().unwrap());
        command.args(words[1..].iter().map(|word| word.as_str().unwrap())).current_dir(self.path(folder));
        for (name, value) in ["env", "environment"].iter().filter_map(|key| entry[key].as_object()).flatten()
        {
            command.env(name, value.as_str().unwrap());
        }
        Session(Server::start(command, json!({"elicitation": {}})))
    }
}

pub struct Session(pub Server);

impl Session {
    pub fn server_names(&mut self) -> String {
        self.0.execute("javascript", "console.log((await mcp.listServers()).join())").ok().trim().to_owned()
    }

    pub fn call(&mut self, server: &str, tool: &str) -> Call {
        match self.attempt(server, tool, "decline") {
            (false, true) => Call::Runs,
            (false, false) => Call::Refused,
            (true, ran) => {
                assert!(!ran, "`{tool}` ran after a no");
                assert_eq!(self.attempt(server, tool, "accept"), (true, true), "{tool}");
                Call::Asks
            }
        }
    }

    /// Whether the person was asked, and whether the call was made.
    fn attempt(&mut self, server: &str, tool: &str, answer: &str) -> (bool, bool) {
        let arguments = if tool == "sleep" {
            json!({"ms": 0, "tag": 1})
        } else if tool == "write" {
            json!({"record": 1})
        } else {
            json!({})
        };
        let code = format!(
            "console.log(await mcp.call({server:?}, {tool:?}, {arguments}).then(() => 'ran', error => error.kind))"
        );
        let id = self.0.begin_call("execute_code", json!({"code": code}));
        let mut asked = false;
        loop {
            let message = self.0.receive(|message| message.get("id").is_some());
            if message["method"] == "elicitation/create" {
                asked = true;
                let result = json!({"action": answer, "content": {}});
                self.0.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
            } else if message["id"] == id {
                let text = message["result"]["content"][0]["text"].as_str().unwrap();
                let outcome = text.lines().next().unwrap();
                assert!(
                    ["ran", "denied", "unknown_tool", "unavailable"].contains(&outcome),
                    "{tool}: {text}"
                );
                return (asked, outcome == "ran");
            }
        }
    }
}
