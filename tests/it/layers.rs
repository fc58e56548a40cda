//! The folders of `host/src` are the architecture. `docs/architecture.md` explains each.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::repo;

/// From the top down. A folder may import only from those after it.
const LAYERS: [&[&str]; 11] = [
    &["cli", "http", "sdk", "mcp", "eval", "compare"],
    &["fuzzing", "toolbox", "service", "setup"],
    &["executor"],
    &["history", "durable", "session", "resume", "replay"],
    &["sandbox", "journal", "live"],
    &["broker"],
    &["packages", "skills", "privacy", "discovery", "files"],
    &["source"],
    &["config", "store"],
    &["world", "script", "report", "tool"],
    &["util"],
];

/// What `source` imports from `folder` or above it, or by a path that hides the folder.
fn forbidden_imports(folder: &str, depth: usize, source: &str) -> Vec<String> {
    let allowed: Vec<&str> = LAYERS.concat().into_iter().skip_while(|other| *other != folder).collect();
    let code: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let path = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{)")).unwrap();
    let imported = path.captures_iter(code).map(|found| found[1].to_owned());
    imported.filter(|name| !allowed.contains(&name.as_str())).collect()
}

#[test]
fn the_top_level_is_the_layers_and_the_two_crate_roots() {
    let entries = std::fs::read_dir(repo("host/src")).unwrap();
    let found: BTreeSet<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let expected = LAYERS.concat().into_iter().chain(["lib.rs", "main.rs"]).map(str::to_owned).collect();
    assert_eq!(found, expected);
}

#[test]
fn no_folder_imports_from_above() {
    let mut faults = Vec::new();
    for folder in LAYERS.concat() {
        for entry in walkdir::WalkDir::new(repo("host/src").join(folder)) {
            let entry = entry.unwrap();
            let path = entry.path().strip_prefix(repo("host/src")).unwrap();
            let is_test = path.iter().any(|name| name == "tests" || name == "tests.rs");
            if is_test || path.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let depth = entry.depth() + usize::from(entry.file_name() != "mod.rs");
            let imports = forbidden_imports(folder, depth, &std::fs::read_to_string(entry.path()).unwrap());
            faults.extend(imports.iter().map(|name| format!("{} imports `{name}`", path.display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_upward_import_is_seen_however_it_is_spelt() {
    assert_eq!(forbidden_imports("broker", 2, "use crate::tool::Tool; use super::Access;"), [""; 0]);
    assert_eq!(forbidden_imports("broker", 2, "use crate::executor::Request;"), ["executor"]);
    assert_eq!(forbidden_imports("broker", 2, "let _ = super::super::sandbox::f();"), ["sandbox"]);
    assert_eq!(forbidden_imports("broker", 2, "use crate::Executor; use crate::{a};"), ["Executor", "{"]);
}

#[test]
fn the_manual_names_every_folder() {
    let page = std::fs::read_to_string(repo("docs/architecture.md")).unwrap();
    let missing: Vec<_> =
        LAYERS.concat().into_iter().filter(|name| !page.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);
}
