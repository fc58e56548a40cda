//! Drives the upstream API against the test server in `fixtures/upstream`.

mod calls;
mod catalog;
mod gateways;
mod quirks;
mod remote;
mod supervision;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{McpServer, Upstream};
use crate::config::Config;
use crate::privacy::Redactor;
use crate::source::ToolSource;
use crate::store::Home;
use crate::tool::{Caller, Failure, Nobody};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// Generous, for a busy machine: it only stops a failing test from hanging.
const TEST_TIMEOUT: Duration = Duration::from_secs(30);

/// One server called `test`, with a home folder of its own.
struct Rig {
    source: McpServer,
    entry: Value,
    home: Arc<TempDir>,
    remote: Option<Arc<Remote>>,
}

impl Rig {
    fn stdio(flags: &str) -> Self {
        Self::new(stdio_entry(flags))
    }

    fn http(flags: &str) -> Self {
        Self::http_with(flags, json!({}))
    }

    fn http_with(flags: &str, mut entry: Value) -> Self {
        let mut command = Command::new("python3");
        command.arg("fixtures/upstream/remote.py").args(flags.split_whitespace());
        let mut remote = Remote(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(remote.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        entry["url"] = url.into();
        Self { remote: Some(Arc::new(remote)), ..Self::new(entry) }
    }

    fn new(entry: Value) -> Self {
        Self::at(Arc::new(TempDir::new().unwrap()), entry)
    }

    fn at(home: Arc<TempDir>, entry: Value) -> Self {
        let text = json!({"mcpServers": {"test": entry}}).to_string();
        let mut config = Config::from_json(&text.replace("@HOME", home.path().to_str().unwrap())).unwrap();
        let folders = Home::under(home.path());
        let options = crate::broker::upstream_options(
            &Arc::new(Redactor::new(&config.servers)),
            &crate::broker::Hosting::new(
                Some(folders.clone()),
                crate::store::Store::embedded(Some(&folders), false),
            ),
            MAX_MESSAGE_BYTES,
        );
        Self { source: McpServer::new(config.servers.remove(0), options), entry, home, remote: None }
    }

    /// What another process with the same config and home would have.
    fn twin(&self) -> Self {
        Self { remote: self.remote.clone(), ..Self::at(self.home.clone(), self.entry.clone()) }
    }

    fn server(&self) -> &Arc<Upstream> {
        &self.source.upstream
    }

    async fn call_as(&self, caller: Arc<dyn Caller>, tool: &str, arguments: Value) -> Result<Value, Failure> {
        let Value::Object(arguments) = arguments else { panic!("arguments are an object") };
        tokio::time::timeout(TEST_TIMEOUT, self.server().call(tool, arguments, &caller))
            .await
            .expect("an answer")
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Failure> {
        self.call_as(Arc::new(Nobody), tool, arguments).await
    }

    /// The result's text, parsed if it is JSON.
    async fn value(&self, tool: &str, arguments: Value) -> Value {
        value_of(&self.call(tool, arguments).await.unwrap())
    }

    async fn failure(&self, tool: &str, arguments: Value) -> Failure {
        self.call(tool, arguments).await.unwrap_err()
    }

    fn lines(&self, file: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.home.path().join(file)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }
}

struct Remote(Child);

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn stdio_entry(flags: &str) -> Value {
    let fixed = ["fixtures/upstream/server.py", "--start-log", "@HOME/starts"];
    let args: Vec<_> = fixed.into_iter().chain(flags.split_whitespace()).collect();
    json!({"command": "python3", "args": args, "env": {"WRITE_LOG": "@HOME/writes"}})
}

fn value_of(result: &Value) -> Value {
    let text = result["content"][0]["text"].as_str().unwrap();
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(TEST_TIMEOUT, waiting).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

#[track_caller]
fn assert_says(failure: &Failure, words: &str) {
    assert!(failure.message.starts_with("server `test` ") && failure.message.contains(words), "{failure:?}");
}
