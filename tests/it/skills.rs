//! Skills, and the result types that a server learns.

use serde_json::json;

use crate::support::{Project, assert_has, repo};

const SAVE: &str =
    "await mcp.saveSkill('double', 'export const double = (n: number) => 2 * n', 'Multiplies by two')";

#[test]
fn a_skill_saved_through_one_server_is_found_and_imported_through_the_next() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    server.execute("typescript", SAVE).ok();
    server.execute("python", "await mcp.save_skill('tally', 'async def tally(): return await servers.test.count()', 'Counts sheep')").ok();
    let mut server = project.serve(&[]);
    assert_has(&server.call("search_tools", json!({"query": "multiply"})).ok(), "skills.double");
    assert_has(
        &server.call("get_tool_info", json!({"server": "skills", "tool": "double"})).ok(),
        "from \"./skills/double\"",
    );
    assert_eq!(server.execute("javascript", "import {double} from './skills/double'; double(21)").ok(), "42");
    let tally = "from skills.tally import tally\nawait tally()";
    assert_eq!(server.execute("python", tally).ok(), r#"{"count":1}"#);
    let narrowed =
        server.call("execute_code", json!({"language": "python", "code": tally, "allowedTools": []}));
    assert_has(&narrowed.error(), "is denied");
}

#[test]
fn a_name_cannot_leave_the_folder() {
    let project = Project::empty();
    project.write("home/outside.ts", "export const secret = 1");
    let code = "const names = ['../outside', '/tmp/x', 'a/b', '.', '', 'a\\0', 'a.py'];
        const saved = await Promise.all(names.map(name => mcp.saveSkill(name, '', '').catch(error => error.kind)));
        [[...new Set(saved)], await import('./skills/../outside').then(() => 'imported', () => 'refused')]";
    assert_eq!(project.run("js", code, &[])["value"], json!([["invalid_arguments"], "refused"]));
    assert!(!project.path("home/skills").exists());
}

#[test]
fn a_description_stays_a_comment() {
    let project = Project::empty();
    project.run(
        "js",
        "await mcp.saveSkill('a', 'export const n = 1', 'x\\nthrow 1\\u2028throw 2\\rthrow 3')",
        &[],
    );
    assert_eq!(project.run("js", "(await import('./skills/a')).n", &[])["value"], 1);
}

#[test]
fn only_a_skill_that_is_as_it_was_saved_is_overwritten() {
    let project = Project::empty();
    // As a script saved it in format version 1, and as Git on Windows would check it out.
    let saved = std::fs::read_to_string(repo("fixtures/skills/double.ts")).unwrap();
    for (existing, is_replaced) in [
        (saved.clone(), true),
        (saved.replace('\n', "\r\n"), true),
        (saved.replace("2 *", "3 *"), false),
        ("// Mine\n".into(), false),
    ] {
        project.write("home/skills/double.ts", &existing);
        assert_eq!(project.run("ts", &SAVE.replace("2 * n", "n + n"), &[])["ok"], is_replaced);
        assert_eq!(project.read("home/skills/double.ts") != existing, is_replaced);
    }
}

#[test]
fn saving_is_subject_to_the_policy() {
    let project = Project::new(json!({"policy": {"approve": ["skills.save"]}}));
    for (flags, reason) in
        [(&[][..], "needs approval"), (&["--read-only"], "read-only"), (&["--deny", "skills.*"], "deny list")]
    {
        assert_has(project.run("ts", SAVE, flags)["error"]["message"].as_str().unwrap(), reason);
    }
    assert!(!project.path("home/skills").exists());
}

#[test]
fn a_trace_holds_the_source_and_its_replay_saves_nothing() {
    let project = Project::empty();
    let report = project.run(
        "ts",
        &format!("{SAVE}; (await import('./skills/double')).double(2)"),
        &["--record", "t.jsonl"],
    );
    assert_eq!(report["value"], 4);
    project.cli(&["skills", "remove", "double"]).exits(0);
    project.cli(&["replay", "t.jsonl"]).exits(0);
    assert_eq!(project.cli(&["skills"]).exits(0).stdout, "");
}

#[test]
fn people_write_skills_as_plain_files() {
    let project = Project::new(json!({"skills": "../shared-skills"}));
    project.write(
        "shared-skills/greet.py",
        "\u{feff}\"\"\"\r\nSays hello.\r\n\"\"\"\r\ndef greet(): return 'hi'\r\n",
    );
    assert_eq!(project.cli(&["skills", "list"]).stdout, "greet  py  Says hello.\n");
    assert_has(&project.cli(&["skills", "show", "greet"]).stdout, "def greet");
    assert_eq!(project.run("python", "from skills import greet; greet.greet()", &[])["value"], "hi");
    assert_has(
        project.run("js", "await import('./skills/greet')", &[])["error"]["message"].as_str().unwrap(),
        "written in python",
    );
}

#[test]
fn a_server_learns_the_shape_of_results_and_never_their_values() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    let info = json!({"server": "test", "tool": "echo"});
    assert!(!server.call("get_tool_info", info.clone()).ok().to_lowercase().contains("observed"));
    server.execute("javascript", "await servers.test.echo({orders: [{total: 12345, city: 'Lima'}]})").ok();
    let text = server.call("get_tool_info", info).ok();
    assert_has(&text.to_lowercase(), "observed");
    assert_has(&text, "total: number");
    assert!(!text.contains("Lima") && !text.contains("12345"));
}
