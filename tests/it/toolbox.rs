//! The four tools, as models and clients really use them.

use serde_json::{Value, json};

use crate::serve::scene::{Scene, assert_all, stdout_of};
use crate::support::{BINARY, assert_has, repo, tool};

/// With one server, `up`, whose tools are these and echo their arguments.
fn with_tools(tools: Value, settings: Value) -> Scene {
    let scene = Scene::new(json!({}));
    let catalog = scene.write("catalog.json", &json!({"tools": tools}).to_string());
    scene.set_config(json!({"up": scene.upstream(&["--catalog", catalog.to_str().unwrap()])}), settings);
    scene
}

#[test]
fn the_model_is_told_where_its_scripts_run() {
    let scene = Scene::new(json!({"timezone": "Asia/Tokyo", "dirs": [".:/invoices", ".:/out:rw"],
        "limits": {"timeout": "90s", "maxCalls": 7, "maxOutput": "2KiB", "memory": "64MiB"}}));
    let description = |flags: &[&str]| {
        let listed = scene.serve(flags).request("tools/list", json!({}));
        listed["result"]["tools"][0]["description"].as_str().unwrap().to_owned()
    };
    assert_all(
        &description(&[]),
        &[
            "cut past 2 KiB. Limits: 1m 30s, 7 calls, 64 MiB. Time zone: Asia/Tokyo.",
            "kept. Host folders: /invoices (read-only), /out (writable)\nServers: up",
        ],
    );
    assert_has(&description(&["--read-only"]), "/out (read-only)");
}

#[test]
fn zeros_blanks_and_json_text_are_understood() {
    let scene = Scene::new(json!({}));
    let mut server = scene.serve(&[]);
    let filled = json!({"code": "6 * 7", "timeout": 0, "session": "", "resume": "", "reset": "false", "allowedTools": ""});
    assert_eq!(server.call("execute_code", filled).ok(), "42");
    let filled = json!({"query": "counter", "limit": 0, "detail": "", "server": "", "language": ""});
    assert_has(&server.call("search_tools", filled).ok(), "up.count: ");

    let mut echo_with = |allowed: Value| {
        server.call("execute_code", json!({"code": "await servers.up.echo({a: 1})", "allowedTools": allowed}))
    };
    assert_eq!(echo_with(json!(r#"["up.e*"]"#)).ok(), r#"{"a":1}"#);
    assert_has(&echo_with(json!(r#"["up.write"]"#)).error(), "it is not in `allowedTools`");
    assert_has(&echo_with(json!(r#"["up.write""#)).error(), "expected a sequence");
    for empty in [json!([]), json!("[]"), json!([""])] {
        assert_has(&echo_with(empty).error(), "`allowedTools` is empty, which allows nothing; leave it out");
    }
}

#[test]
fn a_timeout_that_was_lowered_says_so_when_it_ends_the_run() {
    let scene = Scene::new(json!({"limits": {"timeout": "300ms"}}));
    let mut server = scene.serve(&[]);
    for (timeout, was_lowered) in [(60_000.0, true), (1e300, true), (100.0, false), (0.0, false)] {
        let text = server.call("execute_code", json!({"code": "for (;;);", "timeout": timeout})).error();
        assert_eq!(text.contains("`timeout` was lowered to 300ms"), was_lowered, "{text}");
    }
}

#[test]
fn a_query_of_names_finds_them_all() {
    let names: Vec<_> = (0..40).map(|n| format!("turn_the_widget_{n}")).collect();
    let tools = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
    let scene = with_tools(tools.collect(), json!({}));
    let query = json!({"query": names[8..].join(", "), "detail": "name"});
    let found = scene.serve(&[]).call("search_tools", query).ok();
    let mut found: Vec<_> = found.lines().filter_map(|line| line.strip_prefix("up.")).collect();
    found.sort_by_key(|name| (name.len(), *name));
    assert_eq!(found, names[8..]);
}

#[test]
fn a_guessed_way_to_a_tool_gets_the_right_one() {
    let scene = Scene::new(json!({"policy": {"deny": ["up.write"]}}));
    let mut server = scene.serve(&[]);
    for (language, call) in [("typescript", r#"typed({name: ""})"#), ("python", r#"typed(name="")"#)] {
        let guesses = [
            "functions.typed",
            "tools.up.typed",
            "functions.mcp__up__typed",
            "tools['up_typed']",
            "mcp__up__typed",
        ];
        for guess in guesses {
            let text = server.execute(language, &format!("1\nawait {guess}({{}})")).error();
            assert_has(&text, &format!("hint: write `await servers.up.{call}`"));
        }
        assert_has(
            &server.execute(language, "await functions.search_tools({})").error(),
            "`await mcp.search(query)`",
        );
        assert_has(
            &server.execute(language, "await functions.write({})").error(),
            "hint: call a tool as `await servers.SERVER",
        );
        assert!(!server.execute(language, "tools.length").error().contains("hint: "));
    }
}

#[test]
fn an_entry_can_turn_the_argument_check_off() {
    let scene = Scene::new(json!({}));
    let mut unchecked = scene.upstream(&[]);
    unchecked["checkArguments"] = false.into();
    scene.set_config(json!({"up": unchecked}), json!({}));
    let report = scene.run("python", "await servers.up.typed(maxCount='x', from_=None)", &[]);
    assert_eq!(report["value"], json!({"maxCount": "x", "from": null}), "{report}");
}

#[test]
fn no_exposed_tool_makes_the_typescript_sdk_refuse_the_list() {
    let (Some(node), Some(modules)) = (tool("node/bin/node"), tool("node_modules")) else { return };
    let enormous: Value = "9".repeat(400).parse().unwrap();
    let schemas = [
        json!({}),
        json!({"type": ["object", "null"], "properties": {"a": true, "b": false, "c": null, "d": "string"}}),
        json!({"properties": null, "required": null, "$schema": 7}),
        json!({"properties": [], "required": true}),
        json!({"properties": {"constructor": {}, "__proto__": {}}, "required": ["constructor", 1, null]}),
        json!({"properties": {"a": {"maximum": enormous}}}),
        json!({"properties": {"a": {"type": "array", "items": {"x-mcp-header": "A"}}}}),
        json!({"anyOf": [{"$ref": "#/$defs/missing"}]}),
    ];
    let tools = schemas.iter().enumerate().map(|(n, schema)| {
        let hints = json!({"readOnlyHint": "yes", "title": 1, "destructiveHint": null});
        json!({"name": format!("t{n}"), "inputSchema": schema, "outputSchema": schema, "annotations": hints})
    });
    let scene = with_tools(tools.collect(), json!({"expose": ["up.*"]}));
    // Fills the cache of tool lists, for which `tools/list` waits only a second.
    scene.cli(&["tools", "list"]).exits(0);
    for (sdk, version) in [(1, "2025-11-25"), (2, "2025-11-25"), (2, "2026-07-28")] {
        let calls = [json!({"name": "up__t0", "arguments": {"a": 1}})];
        let plan = json!({"tools": modules, "sdk": sdk, "version": version, "calls": calls, "command": [BINARY, "serve"]});
        let seen =
            stdout_of(scene.program(&node).arg(repo("tests/clients/client.mjs")).arg(plan.to_string()));
        let seen: Value = seen.parse().unwrap();
        assert_eq!(seen["tools"].as_array().unwrap().len(), 4 + schemas.len(), "{seen}");
        assert_eq!(seen["results"][0]["content"][0]["text"], r#"{"a": 1}"#);
    }
}
