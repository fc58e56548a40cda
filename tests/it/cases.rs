//! Runs the cases in `tests/cases/*.toml` and the programs in `fixtures/corpus`.
//!
//! A case gives a script in one or more languages, and what each must do under `run --json`, with
//! the test upstream as the server `test`. Python scripts run on both Python engines.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Project, repo};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    js: Option<String>,
    ts: Option<String>,
    python: Option<String>,
    /// The one Python engine that the case is about.
    engine: Option<Engine>,
    #[serde(default)]
    flags: Vec<String>,
    /// The config's `wasmExec`.
    settings: Option<Value>,
    stdout: Option<String>,
    stdout_has: Option<String>,
    stderr_has: Option<String>,
    /// As JSON text, with its keys in order.
    value: Option<String>,
    /// The error's kind. Without it the run must succeed.
    error: Option<String>,
    line: Option<u64>,
    /// Looked for in the error's message and excerpt.
    message_has: Option<String>,
    /// How many records reached the upstream's `write` tool.
    writes: Option<usize>,
    /// Whether a replay must be faithful too. It is unless the case says otherwise.
    replays: Option<bool>,
}

/// CPython, or the engines that a config gets unless it asks for that.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Engine {
    RustPython,
    CPython,
}

impl Engine {
    fn project(self, mut settings: Value) -> Project {
        if self == Self::CPython {
            settings["python"] = "cpython".into();
        }
        Project::new(settings)
    }
}

macro_rules! case_files {
    ($($file:ident),*) => {
        $(
            #[test]
            fn $file() {
                run_cases(stringify!($file));
            }
        )*

        #[test]
        fn every_file_is_run() {
            let files = std::fs::read_dir(repo("tests/cases")).unwrap().map(|file| file.unwrap().file_name());
            let run = [$(concat!(stringify!($file), ".toml").into()),*];
            assert_eq!(files.collect::<BTreeSet<_>>(), run.into());
        }
    };
}

case_files!(
    calls,
    files,
    javascript,
    javascript_calls,
    javascript_like_node,
    javascript_modules,
    javascript_shortcuts,
    limits,
    policy,
    python,
    python_calls,
    python_interpreter,
    python_library,
    python_dataframes,
    python_numpy,
    python_packages,
    python_shortcuts,
    python_threads,
    python_time
);

#[test]
fn javascript_corpus() {
    run_corpus("js", Project::empty(), None);
}

#[test]
fn python_corpus() {
    run_corpus("python", Project::empty(), None);
}

#[test]
fn python_corpus_on_cpython() {
    run_corpus("python", Engine::CPython.project(json!({})), Some("3.13.out"));
}

fn run_cases(file: &str) {
    let text = std::fs::read_to_string(repo(&format!("tests/cases/{file}.toml"))).unwrap();
    let cases: BTreeMap<String, Case> = toml::from_str(&text).unwrap();
    let only = std::env::var("CASE").unwrap_or_default();
    assert!(is_in_some_name(&only), "no case has `{only}` in its name");
    let mut failures = Vec::new();
    for (name, case) in cases.iter().filter(|(name, _)| name.contains(&only)) {
        let python_on =
            |engine| case.python.as_ref().filter(|_| case.engine.is_none_or(|only| only == engine));
        let scripts = [
            ("js", "js", Engine::RustPython, case.js.as_ref()),
            ("ts", "ts", Engine::RustPython, case.ts.as_ref()),
            ("rustpython", "python", Engine::RustPython, python_on(Engine::RustPython)),
            ("cpython", "python", Engine::CPython, python_on(Engine::CPython)),
        ];
        assert!(scripts.iter().any(|(.., code)| code.is_some()), "{name} has no script");
        for (label, language, engine, code) in scripts {
            let Some(code) = code else { continue };
            let project = engine.project(case.settings.clone().unwrap_or(json!({})));
            if let Err(problem) = check(case, &project, language, code) {
                failures.push(format!("{name} [{label}]: {problem:.1500}"));
            }
        }
    }
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n\n"));
}

fn is_in_some_name(word: &str) -> bool {
    std::fs::read_dir(repo("tests/cases")).unwrap().any(|file| {
        let cases: toml::Table =
            toml::from_str(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        cases.keys().any(|name| name.contains(word))
    })
}

fn check(case: &Case, project: &Project, language: &str, code: &str) -> Result<(), String> {
    let replays = case.replays.unwrap_or(true);
    let record = ["--record", "trace.jsonl"].into_iter().filter(|_| replays);
    let flags: Vec<&str> = case.flags.iter().map(String::as_str).chain(record).collect();
    let report = project.run(language, code, &flags);
    let (error, text) = (&report["error"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
    let has = |whole: String, part: &Option<String>| part.as_ref().is_none_or(|part| whole.contains(part));
    // Compared as text, so that key order and the spelling of numbers count.
    let value = case.value.as_ref().map(|value| serde_json::from_str::<Value>(value).unwrap().to_string());
    let checks = [
        ("error", error["kind"].as_str() == case.error.as_deref()),
        ("stdout", case.stdout.as_ref().is_none_or(|stdout| report["stdout"] == *stdout)),
        ("stdout_has", has(text(&report["stdout"]), &case.stdout_has)),
        ("stderr_has", has(text(&report["stderr"]), &case.stderr_has)),
        ("value", value.is_none_or(|value| serde_json::to_string(&report["value"]).unwrap() == value)),
        ("line", case.line.is_none_or(|line| error["line"] == line)),
        ("message_has", has(text(&error["message"]) + &text(&error["excerpt"]), &case.message_has)),
        ("writes", case.writes.is_none_or(|writes| project.writes().len() == writes)),
    ];
    if let Some((name, _)) = checks.iter().find(|(_, holds)| !holds) {
        return Err(format!("`{name}` does not hold for error {error}\nin {report}"));
    }
    match replays.then(|| project.cli(&["replay", "trace.jsonl"])) {
        Some(replay) if replay.code != 0 => Err(format!("the replay failed: {}", replay.stderr)),
        _ => Ok(()),
    }
}

/// Each `.out` is what CPython or Node prints for the program beside it.
/// Where an older release prints something else, or fails, that is in a file with the extension `older`.
fn run_corpus(folder: &str, project: Project, older: Option<&str>) {
    let paths =
        std::fs::read_dir(repo("fixtures/corpus").join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths
        .filter(|path| ["js", "ts", "py"].iter().any(|e| path.extension().is_some_and(|found| found == *e)))
        .collect();
    assert!(programs.len() >= 60);
    let mut failures = Vec::new();
    for program in programs {
        let ran = project.cli(&["run", program.to_str().unwrap()]);
        let older = older.map(|extension| program.with_extension(extension)).filter(|path| path.exists());
        let expected =
            std::fs::read_to_string(older.as_ref().unwrap_or(&program.with_extension("out"))).unwrap();
        if ran.stdout != expected || (ran.code != 0 && older.is_none()) {
            let diff = similar::TextDiff::from_lines(&expected, &ran.stdout).unified_diff().to_string();
            failures.push(format!("{}:\n{diff:.1000}{}", program.display(), ran.stderr));
        }
    }
    assert!(failures.is_empty(), "{} differ:\n{}", failures.len(), failures.join("\n"));
}
