//! The official conformance suite's client scenarios, with wasm-exec as the client.

use crate::support::{BINARY, Project, Ran, repo, tool};

fn assert_conforms(revision: &str, scenario_count: usize) {
    let (Some(node), Some(suite)) = (tool("node/bin/node"), tool("node_modules/.bin/conformance")) else {
        return;
    };
    let client = format!("'{}' '{BINARY}'", repo("tests/conformance/client.py").display());
    let project = Project::empty();
    let mut command = project.program(node);
    command.arg(suite).args(["client", "--suite", "all", "--spec-version", revision]);
    let ran = Ran::of(command.args(["--timeout", "300000", "--command", &client])).exits(0);

    // The suite also passes a client that gave it nothing to check.
    let summary = ran.stdout.split_once("SUITE SUMMARY").unwrap().1;
    let passed = summary
        .lines()
        .filter(|line| line.starts_with('✓') && line.ends_with(" 0 failed") && !line.contains(": 0 passed"));
    assert_eq!(passed.count(), scenario_count, "{summary}");
}

#[test]
fn revision_2025_03_26() {
    assert_conforms("2025-03-26", 2);
}

#[test]
fn revision_2025_11_25() {
    assert_conforms("2025-11-25", 19);
}

#[test]
fn revision_2026_07_28() {
    assert_conforms("2026-07-28", 33);
}
