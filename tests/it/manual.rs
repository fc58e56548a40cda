//! Runs the examples of the README and the manual, and follows their links.
//!
//! Each page is one shell session in a scratch folder, which begins with `fixtures/manual/prelude.sh`.
//! `PAGE=tutorial cargo test manual::` runs one page. A block's language says what is done with it:
//!
//! - `sh` is run, and `js`, `ts` and `python` go to `wasm-exec run`. Each must succeed. `serve --http` is
//!   left running.
//! - `text` is what the step before it printed. Spacing is ignored, and `…` stands for anything.
//! - `json` with `mcpServers` or `wasmExec` must load without a warning, and fit the schema.
//!
//! A comment above a block changes that. Any other block is an error.
//!
//! - `<!-- setup: COMMANDS -->` is a step of its own, which the reader does not see.
//! - `<!-- file: PATH -->` saves the block.
//! - `<!-- run with: COMMAND -->` gives that command a file that holds the block.
//! - `<!-- exits: CODE -->` expects a failure.
//! - `<!-- part of: PATH -->` requires each line to be in that file, which another test runs.
//! - `<!-- not run: REASON -->` leaves the block out.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use wasm_exec::{Config, Environment};

use crate::compare::endpoint::analyst;
use crate::support::{BINARY, Project, free_port, repo, skipped, tool};

/// Their commands build the project or measure it, which CI and the benchmarks do.
const NOT_FOR_USERS: [&str; 3] = ["architecture.md", "development.md", "performance.md"];
/// Of the prelude, when a page needs what this machine lacks.
const EXIT_SKIPPED: i32 = 77;
/// It only keeps a failing page from hanging. CPython may have to be compiled first.
const MAX_PAGE_TIME: Duration = Duration::from_mins(10);

#[test]
fn every_example_works() {
    let needed = ["node_modules/.bin/mcp-server-filesystem", "venv-fastmcp/bin/python", "node/bin/node"];
    let Some(tools) = needed.iter().map(|path| tool(path)).collect::<Option<Vec<_>>>().and_then(|_| tool(""))
    else {
        return;
    };
    let wanted = std::env::var("PAGE").unwrap_or_default();
    let is_wanted = |page: &PathBuf| {
        page.to_string_lossy().contains(&wanted) && !NOT_FOR_USERS.iter().any(|name| page.ends_with(name))
    };
    let waiting = Mutex::new(pages().into_iter().filter(is_wanted).collect::<Vec<_>>());
    assert!(!waiting.lock().unwrap().is_empty(), "no page is called `{wanted}`");
    let (next, failures) = (|| waiting.lock().unwrap().pop(), Mutex::new(Vec::new()));
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                while let Some(page) = next() {
                    if let Err(failure) = run(&std::fs::read_to_string(&page).unwrap(), &tools) {
                        failures.lock().unwrap().push(format!("{}:{failure}", page.display()));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_wrong_example_is_caught() {
    for (page, complaint) in [
        ("```sh\nfalse\ntrue\n```", "it failed"),
        ("<!-- exits: 3 -->\n```sh\ntrue\n```", "it failed"),
        ("```js\nreturn 41\n```\n```text\n4\n```", "it printed"),
        ("```json\n{\"wasmExec\": {\"limit\": {}}}\n```", "unknown field"),
        ("```json\n{\"mcpServers\": {\"a\": {\"url\": \"nowhere\"}}}\n```", "not a valid address"),
        ("```rust\nfn main() {}\n```", "nothing checks"),
        ("<!-- part of: Cargo.toml -->\n```rust\nfn absent() {}\n```", "has no line"),
    ] {
        let failure = run(page, &repo(".tools")).unwrap_err();
        assert!(failure.contains(complaint), "{page}\n{failure}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let code = Regex::new(r"`[^`\n]*`").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&code.replace_all(&prose(&page), "")) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            if !target.exists() || found.get(2).is_some_and(|name| !anchors(&target).contains(name.as_str()))
            {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));

    let index = prose(&repo("docs/README.md"));
    for page in pages().iter().filter(|page| page.starts_with(repo("docs")) && !page.ends_with("README.md")) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(index.contains(&format!("]({name})")), "docs/README.md does not list {name}");
    }
}

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "CHANGELOG.md"].map(repo)).collect()
}

fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> HashSet<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

struct Step {
    line: usize,
    commands: String,
    output: Option<String>,
}

/// An error begins with its line's number.
fn run(page: &str, tools: &Path) -> Result<(), String> {
    let (project, port, shop_port) = (Project::empty(), free_port().to_string(), free_port().to_string());
    let shop = format!("http://127.0.0.1:{shop_port}");
    let page = page.replace(":8080", &format!(":{port}"));
    let page = page.replace("https://shop.example", &shop).replace("http://localhost:4318", &shop);
    let steps = steps(&page, &project)?;
    if steps.is_empty() {
        return Ok(());
    }
    let with_log = |Step { line, commands, .. }: &Step| {
        format!("{{\n{commands}\n}} >\"$SCRATCH/{line}.log\" 2>&1\n: >\"$SCRATCH/{line}.done\"\n")
    };
    let session = steps.iter().map(with_log).collect::<String>();
    project.write("session.sh", &format!(". \"$REPO/fixtures/manual/prelude.sh\"\n{session}"));

    let model = analyst(project.path("project/data"));
    let mut bash = project.program("bash");
    bash.arg("session.sh").process_group(0).envs(model.environment());
    bash.env("SCRATCH", project.path("")).env("REPO", repo("")).env("TOOLS", tools).env("BINARY", BINARY);
    let mut child = bash.env("PORT", port).env("SHOP_PORT", shop_port).spawn().unwrap();
    let deadline = Instant::now() + MAX_PAGE_TIME;
    while child.try_wait().unwrap().is_none() {
        if Instant::now() > deadline {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
        }
        std::thread::sleep(Duration::from_millis(20));
    }

    for Step { line, commands, output } in steps {
        let printed = std::fs::read_to_string(project.path(&format!("{line}.log"))).unwrap_or_default();
        if !project.path(&format!("{line}.done")).exists() {
            if child.wait().unwrap().code() == Some(EXIT_SKIPPED) {
                skipped(printed.trim());
                return Ok(());
            }
            return Err(format!("{line}: it failed:\n{commands}\n{printed}"));
        }
        if let Some(shown) = output.filter(|shown| !fits(&printed, shown)) {
            return Err(format!("{line}: it printed\n{printed}\nand the page shows\n{shown}"));
        }
    }
    Ok(())
}

fn fits(printed: &str, shown: &str) -> bool {
    let [printed, shown] = [printed, shown].map(|text| text.split_whitespace().collect::<String>());
    Regex::new(&format!("^{}$", regex::escape(&shown).replace('…', ".*"))).unwrap().is_match(&printed)
}

fn steps(page: &str, project: &Project) -> Result<Vec<Step>, String> {
    let part = r"(?ms)^<!-- ([a-z ]+?)(?:: (.+?))? -->$|^ *```(\w*)\n(.*?)^ *```$";
    let (mut steps, mut mark) = (Vec::<Step>::new(), None);
    for found in Regex::new(part).unwrap().captures_iter(page) {
        let line = page[..found.get(0).unwrap().start()].matches('\n').count() + 1;
        let [word, value, language, body] =
            [1, 2, 3, 4].map(|group| found.get(group).map_or("", |text| text.as_str()));
        let at_line = |problem: String| format!("{line}: {problem}");
        let is_config = language == "json" && ["mcpServers", "wasmExec"].iter().any(|key| body.contains(key));
        if is_config {
            check_config(body).map_err(at_line)?;
        }
        let saved = || {
            let name = format!("{line}.{}", language.replace("python", "py"));
            format!("'{}'", project.write(&name, body).display())
        };
        let commands = match (word, language, mark.take()) {
            ("setup", _, None) => value.to_owned(),
            (_, _, None) if !word.is_empty() => {
                mark = Some((word, value));
                continue;
            }
            ("", _, Some(("not run", reason))) if !reason.is_empty() => continue,
            ("", _, Some(("part of", path))) => {
                let whole = std::fs::read_to_string(repo(path)).unwrap();
                match body.lines().find(|text| !whole.contains(text.trim())) {
                    Some(missing) => return Err(at_line(format!("{path} has no line `{missing}`"))),
                    None => continue,
                }
            }
            ("", _, Some(("file", path))) => format!("save {} {path}", saved()),
            ("", _, Some(("run with", command))) => format!("{command} {}", saved()),
            ("", "sh", Some(("exits", code))) => format!("exits {code} bash -e {}", saved()),
            ("", "js" | "ts" | "python", Some(("exits", code))) => {
                format!("exits {code} wasm-exec run {}", saved())
            }
            ("", "sh", None) => body.to_owned(),
            ("", "js" | "ts" | "python", None) => format!("wasm-exec run {}", saved()),
            ("", "text", None) if steps.last().is_some_and(|step| step.output.is_none()) => {
                steps.last_mut().unwrap().output = Some(body.to_owned());
                continue;
            }
            ("", _, None) if is_config => continue,
            _ => return Err(at_line("nothing checks this; see the top of tests/it/manual.rs".into())),
        };
        steps.push(Step { line, commands, output: None });
    }
    Ok(steps)
}

fn check_config(text: &str) -> Result<(), String> {
    let mut environment = Environment::of_process();
    for found in Regex::new(r"\$\{([A-Z_]+)\}").unwrap().captures_iter(text) {
        environment.variables.insert(found[1].to_owned(), format!("value-of-{}", &found[1]));
    }
    let config = Config::from_json_in(text, &environment).map_err(|error| error.to_string())?;
    config.check_users().map_err(|error| error.to_string())?;
    if let Some(warning) = config.warnings().first() {
        return Err(warning.clone());
    }
    let schema: Value = std::fs::read_to_string(repo("docs/config.schema.json")).unwrap().parse().unwrap();
    let value: Value = text.parse().map_err(|error: serde_json::Error| error.to_string())?;
    jsonschema::validate(&schema, &value).map_err(|error| error.to_string())
}
