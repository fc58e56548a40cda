//! `wasm-exec run` as a command: its streams, exit codes and child processes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, Ran, assert_has, eventually, is_alive, repo, signal, test_upstream, tool};

#[test]
fn totals_a_csv_through_the_real_filesystem_server() {
    let Some(server) = tool("node_modules/.bin/mcp-server-filesystem") else { return };
    for script in ["sales.js", "sales.ts", "sales.py"] {
        let project =
            Project::with_config(&json!({"mcpServers": {"fs": {"command": server, "args": ["."]}}}));
        let rows: String =
            (0..10_000).map(|row| format!("{},{}\n", ["north", "south"][row % 2], row % 10)).collect();
        project.write("sales.csv", &format!("region,amount\n{rows}"));
        let ran = project.cli(&["run", repo("fixtures/scripts").join(script).to_str().unwrap()]).exits(0);
        assert_eq!(ran.stdout, "10000 rows, 2 regions, total 45000\n");
        assert_eq!(project.read("report.csv"), "region,total\nnorth,20000\nsouth,25000\n");
    }
}

#[test]
fn the_readme_example_runs() {
    let ran = Project::empty().cli(&["run", repo("fixtures/scripts/hello.py").to_str().unwrap()]).exits(0);
    assert_has(&std::fs::read_to_string(repo("README.md")).unwrap(), ran.stdout.lines().next().unwrap());
}

#[test]
fn prints_a_return_but_not_the_last_expression() {
    let project = Project::empty();
    assert_eq!(project.cli(&["run", "-e", "console.log('a'); return {b: 1}"]).stdout, "a\n{\"b\":1}\n");
    assert_eq!(project.cli(&["run", "-e", "1 + 1"]).stdout, "");
}

#[test]
fn exit_codes() {
    let project = Project::empty();
    let cases: [(&[&str], i32); 11] = [
        (&["-e", "process.exit(0)"], 0),
        (&["-e", "process.exit(7)"], 7),
        (&["-e", "process.exit(124)"], 1),
        (&["-e", "process.exit(-1)"], 1),
        (&["-e", "throw 1"], 1),
        (&["-e", "(("], 1),
        (&["-e", "for (;;);", "--fuel", "1000000"], 124),
        (&[], 2),
        (&["-e", "1", "--timeout", "5"], 2),
        (&["missing.py"], 125),
        (&["-e", "1", "--config", "missing.json"], 125),
    ];
    for (args, code) in cases {
        project.cli(&[&["run"], args].concat()).exits(code);
    }
}

#[test]
fn reads_a_script_from_standard_input() {
    let project = Project::empty();
    let mut child = project
        .command(&["run", "--lang", "python", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"\xef\xbb\xbfprint(1)\r\nprint(2)\r\n").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"1\n2\n");
}

#[test]
fn a_misspelt_setting_is_an_error_and_an_idle_glob_a_warning() {
    let ran = Project::new(json!({"policy": {"denny": ["*"]}})).cli(&["run", "-e", "1"]).exits(125);
    assert_has(&ran.stderr, "unknown field `denny`");
    let ran = Project::new(json!({"policy": {"deny": ["test.wrte"]}}))
        .cli(&["run", "-e", "await servers.test.echo()"])
        .exits(0);
    assert_has(&ran.stderr, "warning: `test.wrte` in `deny` matches no tool");
}

#[test]
fn starts_only_the_servers_that_the_script_uses() {
    let logged = |log: &str| {
        let mut entry = test_upstream();
        entry["args"].as_array_mut().unwrap().extend([json!("--start-log"), json!(log)]);
        entry
    };
    let project = Project::with_config(
        &json!({"mcpServers": {"used": logged("used.log"), "unused": logged("unused.log")}}),
    );
    project.cli(&["run", "-e", "await servers.used.echo()"]).exits(0);
    assert!(!is_alive(project.read("used.log").trim()));
    assert!(!project.path("unused.log").exists());
}

#[test]
fn twenty_calls_are_under_way_at_once() {
    let project = Project::new(json!({}));
    let js = "await Promise.all(Array.from({length: 20}, (_, i) => i < 19 ? servers.test.hang() : servers.test.fail()))";
    let python = "import asyncio\nawait asyncio.gather(*[servers.test.hang() for _ in range(19)], servers.test.fail())";
    for (language, code) in [("js", js), ("python", python)] {
        // The last could not have been answered if it had queued behind the others.
        let report = project.run(language, &format!("await servers.test.echo()\n{code}"), &[]);
        assert_eq!(report["error"]["kind"], "tool");
        assert_eq!(
            report["calls"].as_array().unwrap().iter().filter(|call| call["outcome_unknown"] == true).count(),
            19
        );
    }
}

#[test]
fn a_signal_ends_the_run_and_its_servers_and_finishes_the_trace() {
    for (name, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = Project::new(json!({}));
        let script = "console.log((await servers.test.pid()).pid); for (;;);";
        let mut child = project
            .command(&["run", "-e", script, "--record", "t.jsonl"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let upstream = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        signal(&child, name);
        assert_eq!(child.wait().unwrap().code(), Some(code));
        eventually("the upstream has gone", || !is_alive(&upstream));
        assert_has(&project.cli(&["replay", "t.jsonl"]).exits(0).stderr, "error (cancelled)");
    }
}

#[test]
fn a_closed_pipe_ends_the_run() {
    let project = Project::empty();
    let mut child = project
        .command(&["run", "-e", "for (;;) console.log(1)"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn runs_with_no_usable_cache() {
    let project = Project::empty();
    let ran = Ran::of(project.command(&["run", "-e", "return 1"]).env("WASM_EXEC_HOME", "/dev/null/home"));
    assert_eq!(ran.exits(0).stdout, "1\n");
}

#[test]
fn too_little_address_space_is_explained() {
    let project = Project::empty();
    let ran = Ran::of(project.program("sh").args([
        "-c",
        "ulimit -v 2000000; exec \"$0\" run -e 1",
        crate::support::BINARY,
    ]));
    assert_has(&ran.exits(125).stderr, "ulimit -v");
}

#[test]
fn a_terminal_is_asked_for_approval_and_never_sent_an_escape() {
    let project = Project::new(json!({"policy": {"approve": ["test.write"]}}));
    project.write("script.js", "console.log('\\x1b[2J'); for (const record of [1, 2, 3, 4]) await servers.test.write({record}).catch(() => {})");
    project.write("answers", "y\nn\na\n");
    let mut terminal = project.program("python3");
    terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        crate::support::BINARY,
        "run",
        "script.js",
    ]);
    let shown = Ran::of(terminal.stdin(std::fs::File::open(project.path("answers")).unwrap())).stdout;
    assert_eq!(project.writes(), [1, 3, 4]);
    assert_eq!(shown.matches("Allow a call to test.write?").count(), 3);
    assert_has(&shown, "record: 2");
    assert_has(&shown, "\\u{1b}[2J");
    assert!(!shown.contains('\x1b'));
}

#[test]
fn a_failure_hints_at_the_wrong_language_or_the_shape_of_a_result() {
    let project = Project::new(json!({}));
    for (language, code, hint) in [
        ("ts", "import json\nprint(1)", "set the language to `python`"),
        ("ts", "r = await servers.test.echo(path='a')", "set the language to `python`"),
        ("python", "const n = 1;\nconsole.log(n)", "set the language to `typescript`"),
        ("ts", "JSON.parse(await servers.test.echo({a: 1, b: 2}))", "→ an object, already parsed, with a, b"),
        ("python", "(await servers.test['a-b']())['content']", "→ a plain string"),
    ] {
        assert_has(&project.cli(&["run", "--lang", language, "-e", code]).exits(1).stderr, hint);
    }
    assert!(!project.cli(&["run", "-e", "const n = 1; n()"]).stderr.contains("language"));
}
