//! Checks by another's program: the protocol's conformance suite.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::site::Site;
use crate::serve::scene::Scene;
use crate::serve::wire::{NEW, OLD};
use crate::support::{repo, tool};

#[derive(Deserialize)]
struct Expectations {
    passes: BTreeMap<String, BTreeSet<String>>,
    does_not_apply: BTreeMap<String, String>,
}

fn conforms(version: &str) {
    let (Some(node), Some(suite)) = (tool("node/bin/node"), tool("node_modules/.bin/conformance")) else {
        return;
    };
    let scene = Scene::new(json!({}));
    let upstream = json!({"command": "python3", "args": [repo("tests/conformance/server_upstream.py")]});
    scene.set_config(json!({"up": upstream}), json!({"expose": ["up.*"]}));
    let site = Site::open(scene.server());
    site.execute("await servers.up.test_simple_text({})");
    let mut run = scene.program(node);
    run.arg(suite).args(["server", "--suite", "all", "--spec-version", version, "--url", &site.url("/mcp")]);
    // It exits 1, because it also tries what we do not offer.
    run.args(["--output-dir", "results"]).output().unwrap();

    let expected: Expectations = toml::from_str(include_str!("../../conformance/server.toml")).unwrap();
    let folder_name = regex::Regex::new(r"^server-(.*)-\d{4}-\d\d-\d\dT").unwrap();
    let mut passed = BTreeSet::new();
    for folder in std::fs::read_dir(scene.path("results")).unwrap() {
        let folder = folder.unwrap().file_name().into_string().unwrap();
        let scenario = folder_name.captures(&folder).unwrap()[1].to_owned();
        let mut checks: Vec<Value> =
            serde_json::from_str(&scene.read(&format!("results/{folder}/checks.json"))).unwrap();
        checks.retain(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
        for check in &checks {
            let name = format!("{scenario}/{}", check["id"].as_str().unwrap());
            assert!(
                expected.does_not_apply.keys().any(|glob| WildMatch::new(glob).matches(&name)),
                "{name}: {check}"
            );
        }
        passed.extend(checks.is_empty().then_some(scenario));
    }
    assert_eq!(passed, expected.passes[version]);
}

#[test]
fn conforms_with_a_handshake() {
    conforms(OLD);
}

#[test]
fn conforms_without_one() {
    conforms(NEW);
}
