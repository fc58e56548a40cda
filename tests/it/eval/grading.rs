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
    add_case(&project, "task.js", &code.concat(), case);
    project.cli(&["eval", "suite", "--record"]).exits(0);
    project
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
    assert_outcomes(&project, &["--fill"], &[(before, "pass"), (after, "inconclusive")]);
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
        &grade(&project, &["--fill"])["cases"][0]["unanswered"].to_string(),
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
    std::fs::create_dir(project.path("attempts/task/d")).unwrap();
    let outcomes: Vec<_> = grade(&project, &[])["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["outcome"].clone())
        .collect();
    assert_eq!(outcomes, ["pass", "fail", "inconclusive", "fail"]);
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
    let attempts: [(&[&str], _); 3] =
        [(&[&new_read, &write], "pass"), (&[&fetch("d", "PUT")], "fail"), (&[&write, &read], "inconclusive")];
    assert_outcomes(&api.project, &["--fill"], &attempts);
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
}
