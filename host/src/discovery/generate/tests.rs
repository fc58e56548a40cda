use std::process::Command;

use serde_json::json;

use super::*;
use crate::discovery::testing::{AWKWARD, Servers, catalogs, installed, random_schema, tool, tools_named};

fn generate_in(out: &Path, server: &str, tools: &[&str], language: Language) -> anyhow::Result<String> {
    generate(&[(server.to_owned(), tools_named(tools))], language, out)?;
    let entries = walkdir::WalkDir::new(out).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    let names: Vec<_> =
        files.map(|file| file.path().strip_prefix(out).unwrap().display().to_string()).collect();
    Ok(names.join(" ").replace("servers/", ""))
}

#[test]
fn names_cannot_steer_a_file() {
    let out = tempfile::tempdir().unwrap();
    let tools = ["../../up", "/etc/x", "..", "__init__", "Same", "same", &"n".repeat(300)];
    assert_eq!(
        generate_in(out.path(), "../..", &tools, Language::Python).unwrap(),
        "__init__.py _sandbox.py unnamed1/Same.py unnamed1/__init__.py unnamed1/etc_x.py unnamed1/init.py \
             unnamed1/unnamed3.py unnamed1/unnamed6.py unnamed1/unnamed7.py unnamed1/up.py"
    );
}

#[test]
fn removes_only_its_own_stale_files() {
    let out = tempfile::tempdir().unwrap();
    generate_in(out.path(), "gone", &["a"], Language::TypeScript).unwrap();
    generate_in(out.path(), "kept", &["a", "b"], Language::TypeScript).unwrap();
    assert!(!out.path().join("servers/gone").exists());
    fs::write(out.path().join("servers/kept/mine.ts"), "mine").unwrap();
    assert_eq!(
        generate_in(out.path(), "kept", &["a"], Language::TypeScript).unwrap(),
        "client.ts discovery.ts globals.d.ts index.ts kept/a.ts kept/index.ts kept/mine.ts"
    );
    let error = generate_in(out.path(), "kept", &["mine"], Language::TypeScript).unwrap_err();
    assert!(error.to_string().contains("mine.ts` was not written by wasm-exec"));
    assert!(out.path().join("servers/kept/a.ts").exists());
}

#[test]
fn does_not_write_through_a_link() {
    let (out, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir(out.path().join("servers")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), out.path().join("servers/fs")).unwrap();
    assert!(generate_in(out.path(), "fs", &["a"], Language::Python).is_err());
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}

/// Random schemas under awkward names, one plain tool, and the real catalogs if they are there.
fn varied_servers() -> Servers {
    let names = "a_b x.y delete 2fa import default then list str index client mcp servers Input Output Tool \
        Array Promise Any overload TypedDict _call __init__ self type print annotations globals ToolError";
    let names: Vec<_> = names.split(' ').chain(AWKWARD.iter().copied()).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut random_tool = |name: &str| {
        let description = Some(AWKWARD.join(AWKWARD[rng.usize(..AWKWARD.len())]));
        let output_schema = Some(random_schema(&mut rng));
        Arc::new(Tool { description, output_schema, ..tool(name, random_schema(&mut rng)) })
    };
    let mut servers: Servers = names.iter().map(|name| (name.to_string(), vec![random_tool(name)])).collect();
    servers.push(("odd".into(), names.iter().map(|name| random_tool(name)).collect()));
    let schema = json!({"properties": {"path": {"type": "string"}}, "required": ["path"]});
    servers.push(("plain".into(), vec![Arc::new(tool("read", schema))]));
    servers.push(("empty".into(), Vec::new()));
    servers.extend(catalogs().into_iter().flat_map(|(servers, _)| servers));
    servers
}

/// The `FILE:LINE` of each error that a checker finds in the wrappers and in `script`, and its report.
fn errors_of(checker: &mut Command, language: Language, script: &str) -> (Vec<String>, String) {
    let out = tempfile::tempdir().unwrap();
    generate(&varied_servers(), language, out.path()).unwrap();
    fs::write(out.path().join(format!("script.{}", language.extension())), script).unwrap();
    fs::write(out.path().join("tsconfig.json"), "{}").unwrap();
    let report = String::from_utf8(checker.current_dir(&out).output().unwrap().stdout).unwrap();
    let place = |line: &str| line.split([':', '(', ',']).take(2).collect::<Vec<_>>().join(":");
    let mut errors: Vec<_> = report.lines().filter(|line| line.contains(": error")).map(place).collect();
    errors.dedup();
    (errors, report)
}

#[test]
fn typescript_passes_tsc_and_a_wrong_argument_does_not() {
    let Some(tsc) = installed("node_modules/.bin/tsc") else { return };
    let script = r#"import { read } from "./servers/plain/read.js";
        read({ path: "a" }); servers.plain.read({ path: "a" });
        read({ path: 1 });
        read({ path: "a", pth: "a" });
        servers.plain.read();"#;
    let (errors, report) =
        errors_of(Command::new(tsc).args(["--strict", "--noEmit"]), Language::TypeScript, script);
    assert_eq!(errors, ["script.ts:3", "script.ts:4", "script.ts:5"], "{report}");
}

#[test]
fn python_passes_mypy_and_a_wrong_argument_does_not() {
    let Some(mypy) = installed("venv/bin/mypy") else { return };
    let script = r#"from servers.plain import read
async def main() -> None:
    await read(path="a"); await read({"path": "a"})
    await read(path=1)
    await read(path="a", pth="a")
    await read({})"#;
    let (errors, report) = errors_of(Command::new(mypy).args(["--strict", "."]), Language::Python, script);
    assert_eq!(errors, ["script.py:4", "script.py:5", "script.py:6"], "{report}");
}
