//! The dashboard in Chromium. Each file of `tests/browser` starts the servers that it needs.
//!
//! Set `WASM_EXEC_SCREENSHOTS` to a folder to get each view there: light and dark, wide and narrow.

use serde_json::json;

use crate::support::{BINARY, Project, Ran, repo, test_upstream, tool};

fn passes(file: &str) {
    let (Some(node), Some(tools)) = (tool("node/bin/node"), tool("node_modules")) else { return };
    let Some(chromium) = tool("/usr/bin/chromium") else { return };
    let plan = json!({
        "binary": BINARY,
        "upstream": test_upstream(),
        "tools": tools,
        "chromium": chromium,
        "screenshots": std::env::var("WASM_EXEC_SCREENSHOTS").ok().map(|folder| repo(&folder)),
    });
    let project = Project::empty();
    let mut command = project.program(node);
    command.arg(repo(&format!("tests/browser/{file}"))).env("BROWSER_TEST_PLAN", plan.to_string());
    Ran::of(&mut command).exits(0);
}

#[test]
fn signing_in_and_out() {
    passes("account.mjs");
}

#[test]
fn finding_a_run() {
    passes("runs.mjs");
}

#[test]
fn reading_a_run() {
    passes("run.mjs");
}

#[test]
fn answering_approvals() {
    passes("approvals.mjs");
}

#[test]
fn trying_tools() {
    passes("tools.mjs");
}

#[test]
fn comparing() {
    passes("compare.mjs");
}
