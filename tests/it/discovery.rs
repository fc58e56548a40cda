//! `tools`, `generate`, awkward names from end to end, and the examples.

use serde_json::{Value, json};

use crate::support::{Project, Ran, assert_has, repo, test_upstream, tool};

/// The test upstream as `test` and as `google-drive`.
fn two_servers(settings: Value) -> Project {
    let servers = json!({"test": test_upstream(), "google-drive": test_upstream()});
    Project::with_config(&json!({"mcpServers": servers, "wasmExec": settings}))
}

#[test]
fn tools_lists_searches_and_shows() {
    let project = two_servers(json!({"policy": {"deny": ["*.die"]}}));
    let listed = project.cli(&["tools", "list"]).exits(0).stdout;
    assert_has(&listed, "google-drive.image      Returns a picture of one pixel.\n");
    assert!(!listed.contains(".die"), "{listed}");
    let one_server = project.cli(&["tools", "list", "googleDrive", "--json"]).json();
    assert_eq!(one_server["tools"].as_array().unwrap().len() * 2, listed.lines().count());

    let found = project.cli(&["tools", "search", "pictures", "--server", "test", "--json"]).json();
    assert_eq!(
        (&found["matches"][0]["server"], &found["matches"][0]["tool"]),
        (&json!("test"), &json!("image"))
    );
    let cut = project.cli(&["tools", "search", "one", "pixel", "--limit", "1", "--detail", "name"]).exits(0);
    assert_eq!(cut.stdout.lines().count(), 1);
    assert_has(&cut.stderr, "more match; raise `--limit`");

    assert_eq!(
        project.cli(&["tools", "show", "google_drive.typed", "--lang", "python"]).exits(0).stdout,
        "await servers[\"google-drive\"].typed(name=\"\")\nReturns its arguments, which have a strict schema.\n\
         args: {name: str, max_count?: int, from?: str}\n"
    );
    assert_has(&project.cli(&["tools", "show", "test.imgae"]).exits(125).stderr, "did you mean `image`?");
    assert_has(&project.cli(&["tools", "show", "test.die"]).exits(125).stderr, "deny");
}

#[test]
fn the_call_in_a_signature_runs_as_it_is() {
    let project = Project::new(json!({}));
    for language in ["ts", "python"] {
        let call = |name: &str| {
            let shown = project.cli(&["tools", "show", &format!("test.{name}"), "--lang", language]).exits(0);
            shown.stdout.lines().next().unwrap().to_owned()
        };
        let calls = ["a-b", "a_b", "x.y", "delete", "2fa", "typed"].map(call).join(", ");
        let report = project.run(language, &format!("return [{calls}]"), &[]);
        assert_eq!(report["value"], json!(["a-b", "a_b", "x.y", "delete", "2fa", {"name": ""}]), "{report}");
    }
}

#[test]
fn a_broken_server_costs_no_other_tools_and_no_wrappers() {
    let project = two_servers(json!({}));
    project.cli(&["generate", "--out", "old"]).exits(0);
    let servers = json!({"test": test_upstream(), "google-drive": {"command": project.path("missing")}});
    project.write("home/config.json", &json!({"mcpServers": servers}).to_string());

    let listed = project.cli(&["tools", "list"]).exits(0);
    assert_has(&listed.stdout, "test.echo");
    assert_has(&listed.stderr, "google-drive");
    assert_has(&project.cli(&["generate", "--out", "old"]).exits(125).stderr, "is unchanged");
    assert!(project.path("old/servers/google-drive/echo.ts").exists());
    assert_has(&project.cli(&["generate", "--out", "new"]).exits(0).stderr, "google-drive");
    assert!(project.path("new/servers/test/echo.ts").exists());
}

#[test]
fn generate_sees_past_the_cache_and_obeys_the_policy() {
    let project = Project::empty();
    let mut server = test_upstream();
    server["args"].as_array_mut().unwrap().extend([json!("--catalog"), json!(project.path("tools.json"))]);
    let config = json!({"mcpServers": {"s": server}, "wasmExec": {"policy": {"deny": ["s.secret"]}}});
    project.write("home/config.json", &config.to_string());
    for name in ["before", "after"] {
        let tools = [name, "secret"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        project.write("tools.json", &json!({"tools": tools}).to_string());
        project.cli(&["generate", "--out", "."]).exits(0);
    }
    let exists = |name: &str| project.path(&format!("servers/s/{name}.ts")).exists();
    assert_eq!(["before", "after", "secret"].map(exists), [false, true, false]);
}

const TYPED_SCRIPT_PRINTS: &str = "a-b a_b x.y delete 2fa\nme 9007199254740993 6\nfailed\n";

#[test]
fn a_typescript_script_type_checks_and_runs_unchanged() {
    let project = two_servers(json!({}));
    project.cli(&["generate", "--lang", "ts", "--out", "."]).exits(0);
    project.write("tsconfig.json", "{}");
    project.write(
        "script.ts",
        r#"import * as drive from "./servers/google-drive";
        import { _2fa, a_b, xY } from "./servers/test";
        import dashed from "./servers/test/a-b.js";
        import { typed, type Input } from "./servers/test/typed.js";
        import { test } from "./servers";

        console.log(await dashed(), await a_b(), await xY(), await drive.delete(), await _2fa());
        const input: Input = { name: "n", from: "me", max_count: 9007199254740993n };
        const first = await typed(input);
        const second = await servers["google-drive"].typed({ name: "n", max_count: first.max_count });
        console.log(first.from, `${second.max_count}`, (await test.wrapped()).reduce((a, b) => a + b));
        try { await drive.fail({ message: "no" }) } catch (e) { if (e instanceof ToolError) console.log(e.kind) }"#,
    );
    assert_eq!(project.cli(&["run", "script.ts"]).exits(0).stdout, TYPED_SCRIPT_PRINTS);
    let Some(tsc) = tool("node_modules/.bin/tsc") else { return };
    Ran::of(project.program(tsc).args(["--strict", "--noEmit"])).exits(0);
}

#[test]
fn a_python_script_type_checks_and_runs_unchanged() {
    let project = two_servers(json!({}));
    project.cli(&["generate", "--lang", "python", "--out", "."]).exits(0);
    project.write(
        "script.py",
        r#"import asyncio
from servers import ToolError, google_drive, mcp, test
from servers.test import _2fa, a_b, x_y
from servers.test.typed import Input, typed

async def main() -> None:
    print(await mcp.call("test", "a-b"), await a_b(), await x_y(), await google_drive.delete(), await _2fa())
    first = await typed(name="n", from_="me", max_count=9007199254740993)
    second = await google_drive.typed(Input(name="n", max_count=first["max_count"]))
    print(first["from"], second["max_count"], sum(await test.wrapped()))
    try:
        await test.fail(message="no")
    except ToolError as error:
        print(error.kind)

asyncio.run(main())
"#,
    );
    assert_eq!(project.cli(&["run", "script.py"]).exits(0).stdout, TYPED_SCRIPT_PRINTS);
    let Some(mypy) = tool("venv/bin/mypy") else { return };
    Ran::of(project.program(mypy).args(["--strict", "script.py"])).exits(0);
}

#[test]
fn scripts_for_container_executors_run() {
    let code = r#"import { callMCPTool } from "../../../client.js";
        const { echo } = await import("/workspace/servers/google-drive/echo.js");
        const { listServers, listTools } = await import("/workspace/servers/discovery.js");
        const text = await callMCPTool("mcp__google-drive__x.y", {});
        return [await echo({ n: 1 }), text, (await listServers()).sort(), (await listTools("test"))[0]];"#;
    let report = two_servers(json!({})).run("js", code, &[]);
    assert_eq!(report["value"], json!([{"n": 1}, "x.y", ["google-drive", "test"], "echo"]), "{report}");
}

/// Runs an example on fresh data, which is then in the project's `data`.
fn run_example(name: &str, script: &str) -> Option<Project> {
    let python = tool("venv/bin/python")?;
    let (project, examples) = (Project::empty(), repo("fixtures/examples"));
    Ran::of(project.program(&python).arg(examples.join("prepare.py")).arg("data")).exits(0);
    let folder = examples.join(name);
    let mut command = project.command(&["run"]);
    command.arg(folder.join(script)).arg("--config").arg(folder.join("config.json"));
    command
        .env("TOOLS", python.ancestors().nth(3)?)
        .env("EXAMPLES", &examples)
        .env("DATA", project.path("data"));
    let expected = std::fs::read_to_string(folder.join("expected.txt")).unwrap();
    assert_eq!(Ran::of(&mut command).exits(0).stdout, expected);
    Some(project)
}

#[test]
fn example_copies_a_document() {
    let Some(project) = run_example("copy-document", "script.ts") else { return };
    assert!(project.read("data/archive/planning.md") == project.read("data/drive/planning.md"));
}

#[test]
fn example_summarizes_orders() {
    let Some(project) = run_example("summarize-orders", "script.py") else { return };
    assert_has(&project.read("data/reports/overdue.txt"), "central: 179,613.08\nnorth: ");
}

#[test]
fn example_repairs_timestamps() {
    let Some(project) = run_example("repair-timestamps", "script.ts") else { return };
    let contacts: Vec<Value> = serde_json::from_str(&project.read("data/contacts.json")).unwrap();
    assert_eq!(contacts.len(), 2000);
    for (n, contact) in (0..).zip(contacts) {
        let time = jiff::Timestamp::from_second(1_735_689_600 + n * 173 * 60).unwrap();
        assert_eq!(contact["last_seen"], time.to_string());
    }
}

#[test]
fn example_comments_on_issues() {
    let Some(project) = run_example("comment-on-issues", "script.py") else { return };
    let issues: Vec<Value> = serde_json::from_str(&project.read("data/issues.json")).unwrap();
    let comment = "See Runbook for search: Restart the search worker, then clear its queue.";
    assert_eq!(issues[0]["comments"], json!([comment]));
    assert_eq!(issues.iter().filter(|issue| issue["comments"] != json!([])).count(), 26);
}
