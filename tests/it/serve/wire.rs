//! A client of `serve` for either protocol era, which takes messages strictly in order.

use std::process::{Command, ExitStatus};

use serde_json::{Value, json};

use crate::support::Server;

pub const OLD: &str = "2025-11-25";
pub const NEW: &str = "2026-07-28";
pub const ERAS: [&str; 2] = [OLD, NEW];

pub struct Wire {
    pub server: Server,
    pub greeting: Value,
    meta: Value,
}

impl Wire {
    pub fn open(command: Command, version: &str) -> Self {
        Self::with_capabilities(command, version, json!({"elicitation": {}}))
    }

    pub fn with_capabilities(command: Command, version: &str, capabilities: Value) -> Self {
        let mut wire = Self { server: Server::spawn(command), greeting: Value::Null, meta: json!({}) };
        if version == NEW {
            wire.meta = json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
            wire.greeting = wire.request("server/discover", json!({}))["result"].take();
        } else {
            let info = json!({"name": "wire", "version": "1"});
            let hello = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info});
            wire.greeting = wire.request("initialize", hello)["result"].take();
            wire.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        wire
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.server.send_line(line.to_string().as_bytes());
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.as_object().unwrap() {
            params["_meta"][key] = value.clone();
        }
        self.server.begin(method, params)
    }

    pub fn start(&mut self, code: &str) -> u64 {
        self.send("tools/call", json!({"name": "execute_code", "arguments": {"code": code}}))
    }

    pub fn receive(&mut self) -> Value {
        self.server.receive(|_| true)
    }

    /// Fails if anything but the answer comes first.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let answer = self.receive();
        assert_eq!(answer["id"], id, "{answer}");
        answer
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let mut answer = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    /// The text of a call that must succeed.
    pub fn ask(&mut self, name: &str, arguments: Value) -> String {
        let result = self.call(name, arguments);
        assert_eq!(result["isError"], false, "{result}");
        text(&result)
    }

    pub fn run(&mut self, code: &str) -> String {
        self.ask("execute_code", json!({"code": code}))
    }

    pub fn hang_up(&mut self) -> ExitStatus {
        drop(self.server.child.stdin.take());
        super::scene::exit_of(&mut self.server.child)
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        super::scene::stop(&mut self.server.child);
    }
}

pub fn text(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content in {result}"));
    blocks
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
        .trim_end()
        .to_owned()
}
