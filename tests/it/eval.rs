//! `wasm-exec eval`.

mod grading;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, repo, tool};

fn add_case(project: &Project, script: &str, code: &str, mut case: Value) {
    case["version"] = 1.into();
    project.write(&format!("suite/{script}"), code);
    project.write(&format!("suite/{}.case.json", script.rsplit_once('.').unwrap().0), &case.to_string());
}

/// What each case says against itself, by name.
fn failures(project: &Project, flags: &[&str]) -> Value {
    let ran = project.cli(&[&["eval", "suite", "--json"], flags].concat());
    let summary = ran.json();
    ran.exits(if summary["failed"] == 0 { 0 } else { 1 });
    let said = |case: &Value| {
        case["failures"].as_array().unwrap().iter().filter_map(Value::as_str).collect::<String>()
    };
    summary["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| (case["name"].as_str().unwrap(), said(case)))
        .collect()
}

#[test]
fn the_example_suite_passes_with_no_server() {
    let ran = Project::empty().cli(&["eval", repo("fixtures/eval").to_str().unwrap()]).exits(0);
    assert_has(&ran.stdout, "4 passed, 0 failed");
}

#[test]
fn the_example_suite_can_be_recorded_from_the_real_server() {
    let Some(server) = tool("node_modules/.bin/mcp-server-filesystem") else { return };
    let project = Project::with_config(
        &json!({"mcpServers": {"fs": {"command": server, "args": [repo("fixtures/eval/data")]}}}),
    );
    for entry in repo("fixtures/eval").read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_file() && !name.ends_with(".jsonl") {
            project.write(&format!("suite/{name}"), &std::fs::read_to_string(entry.path()).unwrap());
        }
    }
    assert_has(
        &project.cli(&["eval", "suite", "--record"]).exits(0).stdout,
        "4 passed, 0 failed, 3 run live",
    );
    assert_has(&project.cli(&["eval", "suite"]).exits(0).stdout, "4 passed");
}

#[test]
fn each_expectation_can_pass_and_fail() {
    let project = Project::new(json!({}));
    let code = "await servers.test.echo({}); console.log('a\\nb'); if (mcp.input) throw new Error('boom'); return {y: 2, x: 2n ** 64n}";
    let value = |text| serde_json::from_str::<Value>(text).unwrap();
    let cases = [
        (
            json!({"expect": {"stdout": "a\nb", "stdoutContains": ["b"], "calls": ["test.echo"], "maxCalls": 1}}),
            "",
        ),
        (json!({"expect": {"value": value(r#"{"x": 18446744073709551616, "y": 2.0}"#)}}), ""),
        (json!({"input": true, "expect": {"error": "exception", "errorContains": "boom"}}), ""),
        (
            json!({"expect": {"value": value(r#"{"x": 18446744073709551617, "y": 2}"#)}}),
            "+   \"x\": 18446744073709551616",
        ),
        (json!({"expect": {"value": null}}), "- null"),
        (json!({"expect": {"stdout": "a\nc"}}), "  a\n- c\n+ b"),
        (json!({"expect": {"stdoutContains": ["z"]}}), "does not contain \"z\""),
        (json!({"expect": {"calls": []}}), "+ test.echo"),
        (json!({"expect": {"maxCalls": 0}}), "it made 1 call"),
        (json!({"expect": {"maxFuel": 10}}), "`maxFuel` is 10"),
        (json!({"expect": {"error": "tool"}}), "it succeeded"),
        (json!({"input": true}), "boom"),
        (json!({"input": true, "expect": {"error": "exception", "errorContains": "bang"}}), "\"bang\""),
    ];
    for (index, (case, _)) in cases.iter().enumerate() {
        add_case(&project, &format!("{index}.js"), code, case.clone());
    }
    let said = failures(&project, &["--record"]);
    for (index, (case, expected)) in cases.iter().enumerate() {
        let said = said[index.to_string()].as_str().unwrap();
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{case}: {said}");
    }
}

#[test]
fn a_recorded_case_replays_offline_and_grades_other_scripts() {
    let project = Project::new(json!({}));
    let case = json!({"input": 7, "expect": {"calls": ["test.write"]}});
    add_case(&project, "a/save.py", "await servers.test.write(record=mcp.input)\n", case);
    assert_has(failures(&project, &[])["a/save"].as_str().unwrap(), "make it with `--record`");
    assert_eq!(failures(&project, &["--record"]), json!({"a/save": ""}));

    let with_trace = |input: Value| json!({"trace": "a/save.trace.jsonl", "input": input});
    let same_call = "await servers.test.write({record: mcp.input})";
    add_case(&project, "other-language.ts", same_call, with_trace(Value::Null));
    add_case(&project, "other-input.ts", same_call, with_trace(8.into()));
    add_case(&project, "no-call.ts", "1", with_trace(Value::Null));
    let said = failures(&project, &[]);
    assert_eq!([&said["a/save"], &said["other-language"]], ["", ""]);
    assert_has(said["other-input"].as_str().unwrap(), "+   \"record\": 8");
    assert_has(said["no-call"].as_str().unwrap(), "departed from its trace");
    assert_eq!(project.writes().len(), 1);
}

#[test]
fn an_outage_does_not_replace_a_trace() {
    let project = Project::new(json!({}));
    add_case(&project, "a.js", "try { await servers.test.echo({}) } catch {}", json!({}));
    failures(&project, &["--record"]);
    let trace = project.read("suite/a.trace.jsonl");
    project.write("home/config.json", r#"{"mcpServers": {"test": {"command": "false"}}}"#);
    assert_has(failures(&project, &["--record"])["a"].as_str().unwrap(), "`test` was unavailable");
    assert_eq!(project.read("suite/a.trace.jsonl"), trace);
    assert_eq!(project.path("suite").read_dir().unwrap().count(), 3);
}

#[test]
fn a_case_saved_on_windows_is_the_same_case() {
    let project = Project::new(json!({}));
    add_case(
        &project,
        "a.js",
        "const a = `x\ny`;\nreturn await servers.test.echo({a})\n",
        json!({"expect": {"value": {"a": "x\ny"}}}),
    );
    failures(&project, &["--record"]);
    for name in ["suite/a.js", "suite/a.case.json", "suite/a.trace.jsonl"] {
        project.write(name, &format!("\u{feff}{}", project.read(name).replace('\n', "\r\n")));
    }
    project.write("suite/._a.case.json", "\0");
    assert_eq!(failures(&project, &[]), json!({"a": ""}));
}

#[test]
fn a_bad_case_fails_alone_and_says_why() {
    let project = Project::empty();
    let cases = [
        ("{\"version\": 1, // fine\n}", ""),
        ("{\n\"version\": 1 \"expect\": {}}", ".case.json:2:13: expected comma"),
        (r#"{"version": 1.0, "expect": {"maxFuel": 1e9}}"#, ""),
        ("{}", "needs `\"version\": 1`"),
        (r#"{"version": 2, "anything": 0}"#, "upgrade"),
        (r#"{"version": 1, "expect": {"stdotu": ""}}"#, "unknown field `stdotu`"),
        (r#"{"version": 1, "expect": {"value": 2}, "expect": {}}"#, "`expect` is set twice"),
        (r#"{"version": 1, "script": "gone.js"}"#, "gone.js"),
        (r#"{"version": 1, "trace": "0.js"}"#, "cannot use the trace"),
        (r#"{"version": 1, "trace": "gone.jsonl"}"#, "gone.jsonl"),
    ];
    for (index, (text, _)) in cases.iter().enumerate() {
        project.write(&format!("suite/{index}.js"), "1");
        project.write(&format!("suite/{index}.case.json"), text);
    }
    let said = failures(&project, &[]);
    for (index, (text, expected)) in cases.iter().enumerate() {
        let said = said[index.to_string()].as_str().unwrap();
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{text}: {said}");
    }
    assert_has(&project.cli(&["eval", "home"]).exits(125).stderr, "holds no case");
}

#[test]
fn shards_cover_a_suite_once_counting_from_zero_or_one() {
    let project = Project::empty();
    let names = ["a", "b", "c", "d", "e"];
    names.iter().for_each(|name| add_case(&project, &format!("{name}.js"), "1", json!({})));
    for shards in [["0/3", "1/3", "2/3"], ["1/3", "2/3", "3/3"]] {
        let parts = shards.map(|shard| failures(&project, &["--shard", shard]));
        let mut ran: Vec<_> = parts.iter().flat_map(|part| part.as_object().unwrap().keys()).collect();
        ran.sort();
        assert_eq!(ran, names);
    }
    project.cli(&["eval", "suite", "--shard", "4/3"]).exits(2);
}

#[test]
fn the_junit_report_is_xml_whatever_a_script_prints() {
    let project = Project::empty();
    add_case(&project, "fine.js", "1", json!({}));
    let code = r"console.log('</failure>]]> & \0 \x1b[2J \uffff')";
    add_case(&project, "<odd&>.js", code, json!({"expect": {"stdout": ""}}));
    let ran = project.cli(&["eval", "suite", "--junit", "out/junit.xml"]).exits(1);
    assert!(ran.stdout.contains("FAIL <odd&>") && !ran.stdout.contains('\x1b'), "{ran:?}");
    let read = "import xml.etree.ElementTree as X; r = X.parse('out/junit.xml').getroot()\n\
                print(r.get('tests'), r.get('failures'), r.find('.//testcase').get('name'), r.find('.//failure').text)";
    let parsed = crate::support::Ran::of(project.program("python3").args(["-c", read])).exits(0);
    assert_has(&parsed.stdout, "2 1 <odd&> stdout differs");
    assert_has(&parsed.stdout, "</failure>]]> &");
}
