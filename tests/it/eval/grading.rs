//! Grading scripts and agents that take another path than the recorded one.

use serde_json::{Value, json};

use super::add_case;
use crate::support::{Project, assert_has, repo};

const READ: &str = "await servers.test.echo({page: 1});";
const OTHER_READ: &str = "await servers.test.echo({page: 2});";
const NEW_READ: &str = "await servers.test.echo({page: 3});";
const WRITE: &str = "await servers.test.write({record: {id: 1, note: 'paid'}});";
const REWORDED: &str = "await servers.test.write({record: {note: 'settled', id: 1.0}});";
const WRONG: &str = "await servers.test.write({record: {id: 2, note: 'paid'}});";

fn recorded(code: &[&str], case: Value) -> Project {
    let project = Project::new(json!({}));
    record(&project, code, case);
    project
}

fn record(project: &Project, code: &[&str], case: Value) {
    add_case(project, "task.js", &code.concat(), case);
    project.cli(&["eval", "suite", "--record"]).exits(0);
}

fn expecting_the_write() -> Value {
    json!({"expect": {"writes": [{"tool": "test.write", "arguments": {"record": {"id": 1}}}]}})
}

fn grade(project: &Project, flags: &[&str]) -> Value {
    project.cli(&[&["eval", "suite", "--attempts", "attempts", "--json"], flags].concat()).json()
}

#[track_caller]
fn assert_outcomes(project: &Project, flags: &[&str], attempts: &[(&[&str], &str)]) {
    for (number, (code, _)) in attempts.iter().enumerate() {
        project.write(&format!("attempts/task/{number:02}.ts"), &code.concat());
    }
    let summary = grade(project, flags);
    for (result, (code, outcome)) in summary["cases"].as_array().unwrap().iter().zip(attempts) {
        assert!(result["outcome"] == *outcome && result["mode"] != "invalid", "{code:?}: {result:#}");
    }
}

#[test]
fn reads_are_free_and_writes_are_as_expected() {
    let project = recorded(&[READ, OTHER_READ, WRITE, OTHER_READ], expecting_the_write());
    assert_outcomes(
        &project,
        &[],
        &[
            (&[OTHER_READ, READ, READ, WRITE], "pass"),
            (&[REWORDED], "pass"),
            (&["await mcp.search('write');", WRITE, OTHER_READ], "pass"),
            (&[READ], "fail"),
            (&[WRONG], "fail"),
            (&[WRITE, REWORDED], "fail"),
            (&[WRITE, "try { await servers.test.count({}) } catch {}"], "fail"),
            (&[WRITE, "await servers.test.no_such_tool({})"], "fail"),
            (&["await servers.test.sleep({ms: 'long'});", WRITE], "fail"),
            (&["try {", NEW_READ, "} catch {}", WRITE], "inconclusive"),
            (&["await servers.other.look({});", WRITE], "inconclusive"),
            // Each was recorded, but not after this write.
            (&[WRITE, READ], "inconclusive"),
            (&[REWORDED, OTHER_READ], "inconclusive"),
        ],
    );
    assert_eq!(project.writes().len(), 1);
}

#[test]
fn a_read_gets_the_answer_from_after_the_same_writes() {
    let count = "counts.push((await servers.test.count({})).count);";
    let case = json!({"readOnlyTools": ["test.c*"], "expect": {"value": [1, 2]}});
    let project = recorded(&["const counts = [];", count, WRITE, count, "counts"], case);
    assert_outcomes(
        &project,
        &[],
        &[
            (&["const counts = [];", count, count, WRITE, count, count, "[...new Set(counts)]"], "pass"),
            (&["const counts = [];", WRITE, count, count, "counts"], "fail"),
            (&["const counts = [];", count, REWORDED, count, "counts"], "fail"),
        ],
    );
}

#[test]
fn a_loose_expectation_leaves_a_strict_one_its_write() {
    let writes = json!([{"tool": "test.write"}, {"tool": "test.write", "arguments": {"record": {"id": 1}}}]);
    let project = recorded(&[WRITE, WRONG], json!({"expect": {"writes": writes}}));
    assert_outcomes(&project, &[], &[(&[WRONG, REWORDED], "pass"), (&[WRONG, WRONG], "fail")]);
}

#[test]
fn live_servers_fill_in_what_is_missing_and_it_is_kept() {
    let project = recorded(&[READ, WRITE], expecting_the_write());
    let (before, after): (&[&str], &[&str]) = (&[NEW_READ, REWORDED], &[REWORDED, NEW_READ]);
    assert_outcomes(&project, &["--fill"], &[(before, "inconclusive"), (after, "inconclusive")]);
    assert_outcomes(&project, &["--fill", "--restored"], &[(before, "pass"), (after, "inconclusive")]);
    assert_eq!(project.writes().len(), 1);
    assert_outcomes(&project, &["--fill-writes"], &[(before, "pass"), (after, "pass")]);

    let config = project.read("home/config.json");
    project.write("home/config.json", "{}");
    assert_outcomes(&project, &[], &[(before, "pass"), (after, "pass")]);
    project.write("home/config.json", &config);
    project.cli(&["eval", "suite", "--record"]).exits(0);
    assert_outcomes(&project, &[], &[(before, "inconclusive"), (after, "inconclusive")]);
}

#[test]
fn nothing_is_filled_in_from_a_server_whose_data_has_changed() {
    let project = recorded(&["await servers.test.pid({});", WRITE], json!({"readOnlyTools": ["test.pid"]}));
    project.write("attempts/task/a.js", &[NEW_READ, WRITE].concat());
    assert_has(
        &grade(&project, &["--fill", "--restored"])["cases"][0]["unanswered"].to_string(),
        "no longer answers as it did",
    );
}

#[test]
fn kept_answers_of_version_1_still_answer() {
    let attempts = repo("fixtures/stored/eval-v1/attempts");
    let suite = repo("fixtures/stored/eval-v1/suite");
    let ran =
        Project::empty().cli(&["eval", suite.to_str().unwrap(), "--attempts", attempts.to_str().unwrap()]);
    assert_has(&ran.exits(0).stdout, "1 passed, 0 failed");
}

#[test]
fn a_checker_judges_what_the_keys_cannot() {
    let project = Project::new(json!({}));
    let checker = "notes = [call['arguments']['record']['note'] for call in mcp.input['calls'] if call['write']]\n\
        assert len(notes) == 1\nreturn mcp.input['report']['value'] == notes[0] or 'the value is not the note'";
    project.write("suite/notes.py", checker);
    add_case(&project, "task.js", &[WRITE, "'paid'"].concat(), json!({"checker": "notes.py"}));
    project.cli(&["eval", "suite", "--record"]).exits(0);
    assert_outcomes(
        &project,
        &[],
        &[
            (&[REWORDED, "'settled'"], "pass"),
            (&[REWORDED, "'paid'"], "fail"),
            (&["'paid'"], "fail"),
            (&[REWORDED, "throw new Error('that answer is not to my write')"], "inconclusive"),
        ],
    );
    for broken in ["def (", "[]", "def check(run):\n    return False"] {
        project.write("suite/notes.py", broken);
        let ran = project.cli(&["eval", "suite", "--min-pass", "0"]).exits(1);
        assert_has(&ran.stdout, "the checker `");
    }
}

#[test]
fn attempts_give_rates_and_an_exit_code() {
    let project = recorded(&[WRITE], expecting_the_write());
    let attempts: [(&[&str], _); 5] = [
        (&[REWORDED], "pass"),
        (&[WRONG], "fail"),
        (&[], "fail"),
        (&["1"], "fail"),
        (&[NEW_READ], "inconclusive"),
    ];
    assert_outcomes(&project, &[], &attempts);
    let summary = grade(&project, &[]);
    assert_eq!(
        summary["by_case"]["task"],
        json!({"passed": 1, "failed": 3, "inconclusive": 1, "pass_rate": 0.25})
    );
    assert_eq!((&summary["pass_at_k"]["2"], &summary["pass_at_k"]["4"]), (&json!(0.5), &json!(1.0)));
    let exit = |rate| project.cli(&["eval", "suite", "--attempts", "attempts", "--min-pass", rate]).code;
    assert_eq!(["0.2", "0.4", "0.5", "80"].map(exit), [0, 3, 1, 2]);

    add_case(&project, "untried.js", "1", json!({}));
    assert_eq!(grade(&project, &[])["inconclusive"], 2);
    project.write("attempts/task/try/solution.txt", "1");
    assert_has(&project.cli(&["eval", "suite", "--attempts", "attempts"]).exits(125).stderr, "is no attempt");
    project.write("attempts/tusk/a.js", "1");
    assert_has(
        &project.cli(&["eval", "suite", "--attempts", "attempts"]).exits(125).stderr,
        "no case `tusk`",
    );
}

#[test]
fn a_case_writes_only_its_own_trace() {
    for shared in ["task.trace.jsonl", "traces/all.jsonl"] {
        let project = Project::new(json!({}));
        let case = json!({"trace": shared, "expect": {"value": "right"}});
        add_case(&project, "task.js", &[READ, "'right'"].concat(), case.clone());
        add_case(&project, "a.js", &[OTHER_READ, "'wrong'"].concat(), case.clone());
        add_case(&project, "z.js", &[WRONG, "'right'"].concat(), case);
        for _ in 0..2 {
            assert_has(&project.cli(&["eval", "suite", "--record"]).exits(1).stdout, "1 passed");
            assert_has(&project.read(&format!("suite/{shared}")), "page: 1");
        }
        assert!(project.writes().is_empty());
    }
}

#[test]
fn an_agent_works_offline_and_is_graded() {
    let project = recorded(&[READ, WRITE], expecting_the_write());
    project.write("home/config.json", "{}");
    for (agent, last) in [("a", REWORDED), ("b", WRONG), ("c", NEW_READ)] {
        let folder = format!("attempts/task/{agent}");
        let mut server = project.serve(&["--replay", "suite/task.trace.jsonl", "--record", &folder]);
        let found = server.call("search_tools", json!({"query": "append to the log", "detail": "full"})).ok();
        assert_has(&found, "Appends a record to the log.");
        assert_has(&server.execute("python", "await servers.test.echo(page=1)").ok(), "page");
        assert_eq!(server.execute("typescript", last).text.contains("has no answer"), last == NEW_READ);
    }
    project.write("attempts/task/d/.DS_Store", "");
    for (agent, call) in [("e", "erase({}).catch(String)"), ("f", "look({})"), ("g", "look({})")] {
        let folder = format!("attempts/task/{agent}");
        let mut server = project.serve(&["--replay", "suite/task.trace.jsonl", "--record", &folder]);
        server.execute("typescript", &format!("await servers.other.{call}; {WRITE}"));
        if agent == "g" {
            server.execute("typescript", "'gave up'");
        }
    }
    let outcomes: Vec<_> = grade(&project, &[])["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["outcome"].clone())
        .collect();
    assert_eq!(outcomes, ["pass", "fail", "inconclusive", "fail", "inconclusive", "inconclusive", "fail"]);
    assert_eq!(project.writes().len(), 1);
}

#[test]
fn a_trace_with_no_tool_list_can_be_served() {
    let project = Project::empty();
    let mut server =
        project.serve(&["--replay", repo("fixtures/eval/revenue.trace.jsonl").to_str().unwrap()]);
    assert_has(&server.call("list_mcp_tools", json!({})).ok(), "read_text_file");
}

#[test]
fn a_read_gets_no_answer_from_writes_in_another_order_or_under_way() {
    let project = recorded(&[WRITE, WRONG, READ], json!({}));
    assert_outcomes(&project, &[], &[(&[WRONG, WRITE], "pass"), (&[WRONG, WRITE, READ], "inconclusive")]);
    let project =
        recorded(&["await Promise.all([servers.test.count({}), servers.test.echo({page: 1})])"], json!({}));
    assert_outcomes(&project, &[], &[(&["await servers.test.count({});", READ], "inconclusive")]);
}

#[test]
fn a_suite_with_a_trace_of_version_1_may_still_reorder_its_calls() {
    let project = recorded(&[READ, WRITE], json!({}));
    project.write("suite/task.js", &[WRITE, READ].concat());
    project.cli(&["eval", "suite"]).exits(3);
    project.write(
        "suite/task.trace.jsonl",
        &project.read("suite/task.trace.jsonl").replacen(r#""version":2"#, r#""version":1"#, 1),
    );
    assert_has(&project.cli(&["eval", "suite"]).exits(0).stdout, "other side of a write");
}

#[test]
fn fetches_are_graded_and_filled_in_but_no_write_goes_to_a_remote_server() {
    let api = crate::support::Api::start();
    api.configure(json!({"web": {"fetch": api.origin, "methods": ["GET", "PUT"]}}), json!({}));
    let fetch = |body: &str, method: &str| {
        format!("await fetch('{}/reply?body={body}', {{method: '{method}'}});", api.origin)
    };
    let (read, new_read, write) = (fetch("a", "GET"), fetch("b", "GET"), fetch("c", "PUT"));
    add_case(&api.project, "task.js", &format!("{read}{write}"), json!({}));
    api.project.cli(&["eval", "suite", "--record"]).exits(0);
    let outage = fetch("e&status=500", "GET");
    let attempts: [(&[&str], _); 4] = [
        (&[&new_read, &write], "pass"),
        (&[&outage, &write], "inconclusive"),
        (&[&fetch("d", "PUT")], "fail"),
        (&[&write, &read], "inconclusive"),
    ];
    assert_outcomes(&api.project, &["--fill", "--restored"], &attempts);
    assert_outcomes(&api.project, &["--fill-writes"], &attempts);
    assert_eq!(api.requests().iter().filter(|request| request["method"] == "PUT").count(), 1);
}

#[test]
fn an_agent_that_works_offline_changes_no_folder_and_no_skill() {
    let project = recorded(&[READ], json!({}));
    project.write("home/data/kept.txt", "kept");
    project.configure(json!({"dirs": ["data:/data:rw"]}));
    let mut server = project.serve(&["--replay", "suite/task.case.json"]);
    server.execute("javascript", "require('fs').rmSync('/data/kept.txt')").error();
    server.execute("javascript", "await mcp.saveSkill('hint', 'export {}', 'x')").error();
    server.call("execute_code", json!({"code": "var hint = 1", "session": "s"})).ok();
    drop(server);
    let mut next = project.serve(&["--replay", "suite/task.case.json"]);
    next.call("execute_code", json!({"code": "hint", "session": "s"})).error();
}

#[test]
fn changes_to_granted_folders_are_effects_too() {
    let project = Project::new(json!({"dirs": ["data:/data:rw"]}));
    project.write("home/data/n", "1");
    let (start, read) = ("const fs = require('fs');", "fs.readFileSync('/data/n', 'utf8');");
    let append = "fs.appendFileSync('/data/n', '2');";
    add_case(&project, "task.js", &[start, read, append].concat(), json!({}));
    project.cli(&["eval", "suite", "--record"]).exits(0);
    assert_outcomes(
        &project,
        &[],
        &[
            (&[start, read, read, append], "pass"),
            (&[start, append], "pass"),
            (&[start, read], "inconclusive"),
            (&[start, append, append], "inconclusive"),
            (&[start, append, read], "inconclusive"),
        ],
    );
}

#[test]
fn a_write_to_one_server_may_show_on_another() {
    let other_read = "await servers.other.echo({});";
    for (case, outcome) in [(json!({}), "inconclusive"), (json!({"independentServers": ["other"]}), "pass")] {
        let (project, upstream) = (Project::empty(), crate::support::test_upstream());
        let mut test = upstream.clone();
        test["env"] = json!({"WRITE_LOG": project.path("writes.jsonl")});
        project
            .write("home/config.json", &json!({"mcpServers": {"test": test, "other": upstream}}).to_string());
        add_case(&project, "task.js", &[other_read, WRITE].concat(), case);
        project.cli(&["eval", "suite", "--record"]).exits(0);
        assert_outcomes(&project, &["--fill", "--restored"], &[(&[WRITE, other_read], outcome)]);
    }
}

#[test]
fn swapping_two_writes_about_one_thing_is_in_doubt() {
    let write = |names: &str| format!("await servers.test.write({{record: 1, {names}}});");
    let [moved, replaced, first, second] =
        ["source: 'a', destination: 'b'", "path: 'a'", "repoName: 'r', id: 1", "repoName: 'r', id: 2"]
            .map(write);
    let project = recorded(&[&moved, &replaced, &first, &second], json!({}));
    assert_outcomes(
        &project,
        &[],
        &[
            (&[&second, &moved, &first, &replaced], "pass"),
            (&[&replaced, &moved, &first, &second], "inconclusive"),
        ],
    );
}

#[test]
fn a_write_about_what_another_holds_is_about_one_thing() {
    let [folder, inside, beside] =
        ["a/", "a/b", "a/c"].map(|path| format!("await servers.test.write({{record: 1, path: '{path}'}});"));
    let project = recorded(&[&folder, &inside, &beside], json!({}));
    assert_outcomes(
        &project,
        &[],
        &[(&[&folder, &beside, &inside], "pass"), (&[&inside, &folder, &beside], "inconclusive")],
    );
}

#[test]
fn different_tools_are_about_one_thing_if_one_is_given_part_of_what_the_other_is() {
    let ledger = crate::support::Ledger::new(json!({}));
    let [pay, about_it, other] =
        ["pay({key: 'a', memo: 'm'})", "note({memo: 'm'})", "note({memo: 'm', to: 'b'})"]
            .map(|call| format!("await servers.up.{call};"));
    record(&ledger.0, &[&pay, &about_it, &other], json!({}));
    assert_outcomes(
        &ledger.0,
        &[],
        &[(&[&other, &pay, &about_it], "pass"), (&[&about_it, &pay, &other], "inconclusive")],
    );
}

#[test]
fn a_live_server_gets_no_write_more_often_than_it_is_expected() {
    let project = recorded(&[WRITE], expecting_the_write());
    assert_outcomes(&project, &["--fill-writes"], &[(&[NEW_READ, WRITE, REWORDED, WRITE], "fail")]);
    assert_eq!(project.writes().len(), 2);
}

#[test]
fn json_in_a_fetch_is_compared_by_what_it_means() {
    let api = crate::support::Api::start();
    api.configure(json!({"web": {"fetch": api.origin, "methods": ["PUT"]}}), json!({}));
    let put = |body: &str| format!("await fetch('{}', {{method: 'PUT', body: '{body}'}});", api.origin);
    let expected = json!({"expect": {"writes": [{"tool": "web.put", "arguments": {"body": {"a": 1}}}]}});
    for case in [json!({}), expected] {
        add_case(&api.project, "task.js", &put(r#"{"a":1,"b":2}"#), case);
        api.project.cli(&["eval", "suite", "--record"]).exits(0);
        let (same, other) = (put(r#"{"b": 2, "a": 1}"#), put(r#"{"a":2,"b":2}"#));
        assert_outcomes(&api.project, &[], &[(&[&same], "pass"), (&[&other], "fail")]);
    }
}

#[test]
fn a_shared_trace_outlasts_a_case_that_fails_or_only_looks_like_its_owner() {
    let project = Project::new(json!({}));
    for (folder, code) in [("a", READ), ("b", OTHER_READ)] {
        project.write(&format!("suite/{folder}/task.js"), code);
        project
            .write(&format!("suite/{folder}/task.case.json"), r#"{"version": 1, "trace": "../all.jsonl"}"#);
    }
    for _ in 0..2 {
        project.cli(&["eval", "suite", "--record"]).exits(3);
        assert_has(&project.read("suite/all.jsonl"), "page: 1");
    }

    let project = recorded(&[READ, "1"], json!({"expect": {"value": 1}}));
    add_case(&project, "borrower.js", READ, json!({"trace": "task.trace.jsonl"}));
    project.write("suite/task.js", &[OTHER_READ, "2"].concat());
    project.cli(&["eval", "suite", "--record"]).exits(1);
    assert_has(&project.read("suite/task.trace.jsonl"), "page: 1");
}
