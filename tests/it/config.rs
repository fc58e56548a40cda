//! Finding the config, and the commands that set it up and check it.

use serde_json::{Value, json};

use crate::support::{BINARY, Project, Ran, assert_has, repo, test_upstream};

/// Runs the binary as a user whose home folder is `user` in the project.
fn as_user(project: &Project, args: &[&str]) -> Ran {
    let mut command = project.command(args);
    for name in ["XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"] {
        command.env_remove(name);
    }
    let secrets = [
        ("NOTES_TOKEN", "notes-from-env"),
        ("TRACKER_TOKEN", "tracker-from-env"),
        ("TRACKER_HOST", "t.example"),
    ];
    Ran::of(command.env("HOME", project.path("user")).envs(secrets))
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(repo("fixtures/configs").join(name)).unwrap()
}

fn server_names(project: &Project, flags: &[&str]) -> Value {
    as_user(project, &[&["run", "--json", "-e", "await mcp.listServers()"], flags].concat()).json()["value"]
        .take()
}

#[test]
fn the_config_comes_from_the_flag_then_the_variables_then_the_home() {
    let project = Project::empty();
    let naming = |name: &str| json!({"mcpServers": {name: {"command": "unused"}}}).to_string();
    for name in ["flag", "ours", "shared", "config", ".mcp", "mcp"] {
        project.write(&format!("{name}.json"), &naming(name));
    }
    let names = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = project.command(&["run", "--json", "-e", "await mcp.listServers()"]);
        Ran::of(command.args(flags).envs(variables.iter().copied())).json()["value"].take()
    };
    assert_eq!(names(&[], &[]), json!([]));
    project.write("home/config.json", &naming("home"));
    let variables = [("MCP_CONFIG_PATH", "shared.json"), ("WASM_EXEC_CONFIG", "ours.json")];
    assert_eq!(names(&[], &[]), json!(["home"]));
    assert_eq!(names(&[], &variables[..1]), json!(["shared"]));
    assert_eq!(names(&[], &variables), json!(["ours"]));
    assert_eq!(names(&["--config", "flag.json"], &variables), json!(["flag"]));
}

#[test]
fn every_format_starts_a_server_and_keeps_its_filter() {
    let project = Project::empty();
    let (python, script) = (&test_upstream()["command"], &test_upstream()["args"][0]);
    let launch = format!(r#""command": {python}, "args": [{script}]"#);
    let formats = [
        (
            "claude.json",
            format!(
                r#"{{"mcpServers": {{"s": {{{launch}, "env": {{"V": "${{TRACKER_HOST}}"}}, "excludeTools": ["echo"]}}}}}}"#
            ),
        ),
        (
            "vscode.json",
            format!(
                "// Mine\r\n{{\"servers\": {{\"s\": {{{launch}, \"envFile\": \"s.env\", \"tools\": [\"env\"],}},}}}}"
            ),
        ),
        (
            "zed.json",
            format!(
                r#"{{"context_servers": {{"s": {{{launch}, "env": {{"V": "t.example"}}, "disabledTools": ["echo"]}}}}}}"#
            ),
        ),
        (
            "codex.toml",
            format!(
                "\u{feff}[mcp_servers.s]\ncommand = {python}\nargs = [{script}]\nenv = {{V = 't.example'}}\nenabled_tools = ['env']"
            ),
        ),
        (
            "opencode.json",
            format!(
                r#"{{"mcp": {{"s": {{"command": [{python}, {script}], "environment": {{"V": "{{env:TRACKER_HOST}}"}}}}}}, "tools": {{"s_ec*": false}}}}"#
            ),
        ),
    ];
    project.write("s.env", "V=t.example\r\n");
    let code = "return [await servers.s.env({name: 'V'}), await mcp.call('s', 'echo', {}).catch(error => error.kind)]";
    for (file, text) in formats {
        project.write(file, &text);
        let ran = as_user(&project, &["run", "--json", "--config", file, "-e", code]).exits(0);
        assert_eq!(ran.json()["value"], json!(["t.example", "unknown_tool"]), "{file}");
    }
}

#[test]
fn a_bad_file_stops_the_command_and_a_bad_entry_only_its_server() {
    let project = Project::empty();
    project.write("bad.json", "{\n  \"mcpServers\": {]\n}");
    assert_has(
        &project.cli(&["run", "--config", "bad.json", "-e", "1"]).exits(125).stderr,
        "bad.json:2:18: ",
    );

    let project = Project::with_config(
        &json!({"mcpServers": {"bad": {"command": "${NOT_SET}"}, "good": test_upstream()}}),
    );
    let code = "console.log(await servers.good.echo({a: 1})); await servers.bad.anything({})";
    let ran = project.cli(&["run", "--json", "-e", code]).exits(1);
    assert_has(&ran.stderr, "server `bad` cannot be used");
    assert_has(ran.json()["stdout"].as_str().unwrap(), "1");
    assert_has(ran.json()["error"]["message"].as_str().unwrap(), "`NOT_SET` is not set");
}

#[test]
fn init_imports_each_client_and_changes_only_our_file() {
    let project = Project::empty();
    let cursor = project.write("user/.cursor/mcp.json", &sample("claude-code.json"));
    project
        .write("user/.codex/config.toml", &sample("codex.toml").replace("servers.notes", "servers.jottings"));
    project.write("user/.gemini/settings.json", "{oops");
    project.write(".mcp.json", r#"{"mcpServers": {"stranger": {"command": "./theirs"}}}"#);

    assert_has(&as_user(&project, &["init", "--dry-run"]).exits(0).stdout, "Would add 3 servers");
    assert!(!project.path("home/config.json").exists());
    let said = as_user(&project, &["init"]).exits(0).stdout;
    for part in [
        "Added 3 servers",
        "different entry of this name",
        "settings.json:1:",
        "--from .mcp.json",
        "--switch cursor",
    ] {
        assert_has(&said, part);
    }
    assert_eq!(server_names(&project, &[]), json!(["notes", "tracker", "jottings"]));
    assert_eq!(std::fs::read_to_string(cursor).unwrap(), sample("claude-code.json"));
    let ours = project.read("home/config.json");
    assert!(
        ours.contains("${NOTES_TOKEN}") && !ours.contains("from-env") && !said.contains("from-env"),
        "{ours}"
    );
    let mode = std::os::unix::fs::MetadataExt::mode(&project.path("home/config.json").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o600);

    let edited = ours.replacen('{', "{\n  // Mine\n  \"wasmExec\": {\"expose\": []},", 1);
    project.write("home/config.json", &edited);
    assert_has(&as_user(&project, &["init"]).exits(0).stdout, "Added 0 servers");
    assert_eq!(project.read("home/config.json"), edited);
    as_user(&project, &["init", "--from", ".mcp.json"]).exits(0);
    assert_has(&project.read("home/config.json"), "// Mine");
    assert_has(&project.read("home/config.json"), "\"cwd\"");
    assert_eq!(server_names(&project, &[]), json!(["notes", "tracker", "jottings", "stranger"]));
}

#[test]
#[cfg(target_os = "linux")]
fn switching_moves_the_working_servers_and_keeps_the_rest_of_the_file() {
    for (client, file, format, untouched, left) in [
        ("claude-code", ".claude.json", "claude-code.json", "/usr/local/bin/wasm-exec", &["tracker"][..]),
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            "claude-desktop.json",
            "globalShortcut",
            &[],
        ),
        ("windsurf", ".codeium/windsurf/mcp_config.json", "windsurf.json", "old-server", &[]),
        ("vscode", ".config/Code/User/mcp.json", "vscode.json", "// Asked for", &["notes", "tracker"]),
        ("codex", ".codex/config.toml", "codex.toml", "approval_policy = \"on-request\"", &[]),
        ("gemini", ".gemini/settings.json", "gemini.json", "\"excluded\": [\"old\"]", &[]),
        ("zed", ".config/zed/settings.json", "zed.json", "// Zed settings", &[]),
        ("opencode", ".config/opencode/opencode.json", "opencode.json", "notes_read", &[]),
    ] {
        // A switch starts the servers, so the samples' own get stand-ins.
        let (user, file) = (crate::switch::user::User::new(), format!("user/{file}"));
        let tools = json!({"tools": [{"name": "read", "inputSchema": {"type": "object"}}]});
        user.install(
            "notes-server",
            &format!("--catalog {:?}", user.write("notes.json", &tools.to_string())),
        );
        let _tracker = crate::upstreams::remote(&user, &[]);
        let url = user.servers("home/config.json")["test"]["url"].as_str().unwrap().to_owned();
        user.write("home/config.json", "");
        let text = sample(format)
            .replace("https://tracker.example/mcp", &url)
            .replace("https://$TRACKER_HOST/mcp", &url);
        user.write(&file, &text);
        let switch = || {
            let secrets = [("NOTES_TOKEN", "notes-from-env"), ("TRACKER_TOKEN", "tracker-from-env")];
            Ran::of(user.shell(&["init", "--switch", client]).envs(secrets)).exits(0).stdout
        };

        let mut moving = server_names(&user, &["--config", &file]);
        let said = switch();
        let switched = user.read(&file);
        assert!(switched.contains(untouched) && switched.contains(BINARY), "{switched}");
        assert_eq!(user.read(&format!("{file}.backup-1")), text);
        assert_eq!(server_names(&user, &[]), moving);
        moving.as_array_mut().unwrap().retain(|name| !left.contains(&name.as_str().unwrap()));
        assert_eq!(
            [server_names(&user, &["--client", client]), server_names(&user, &["--config", &file])],
            [moving, json!(left)],
            "{said}"
        );

        switch();
        assert_eq!(user.read(&file), switched);
        assert!(!user.path(&format!("{file}.backup-2")).exists());
    }
}

#[test]
fn a_client_that_shares_its_file_with_us_is_not_emptied() {
    let project = Project::empty();
    let own = json!({"command": "wasm-exec", "args": ["serve", "--config", "~/.cursor/mcp.json"]});
    let text = json!({"mcpServers": {"a": {"command": "a"}, "wasm-exec": own}}).to_string();
    project.write("user/.cursor/mcp.json", &text);
    assert_has(&as_user(&project, &["init", "--switch", "cursor"]).exits(125).stderr, "another config");
    assert_eq!(project.read("user/.cursor/mcp.json"), text);
}

fn test_upstream_with(flags: &[&str]) -> Value {
    let mut upstream = test_upstream();
    upstream["args"].as_array_mut().unwrap().extend(flags.iter().map(|&flag| Value::from(flag)));
    upstream
}

#[test]
fn doctor_shows_each_server_and_why_one_failed() {
    let mut crashing = test_upstream_with(&["--exit-at-start", "--stderr", "bad key s3cret-token-value"]);
    crashing["env"] = json!({"API_TOKEN": "s3cret-token-value"});
    let servers = json!({
        "old": test_upstream(),
        "new": test_upstream_with(&["--era", "modern"]),
        "crashing": crashing,
        "unset": {"command": "${NOT_SET}"},
    });
    let policy = json!({"allow": ["old.echo", "old.fail", "new.*"], "deny": ["old.ecko"]});
    let project = Project::with_config(&json!({"mcpServers": servers, "wasmExec": {"policy": policy}}));

    let found = project.cli(&["doctor", "--json"]).exits(1).json();
    let column = |key: &str| -> Value { (0..4).map(|index| found["servers"][index][key].clone()).collect() };
    assert_eq!(column("ok"), json!([true, true, false, false]));
    assert_eq!(column("protocol"), json!(["2025-11-25", "2026-07-28", null, null]));
    assert_eq!(column("tools")[0], 2);

    let said = project.cli(&["doctor"]).exits(1).stdout;
    for part in ["bad key [redacted:credential]", "`NOT_SET` is not set", "old.ecko", "tokens"] {
        assert_has(&said, part);
    }
    assert_eq!(said.matches("`NOT_SET` is not set").count(), 1, "{said}");
}

#[test]
fn doctor_passes_real_servers_and_counts_the_tokens_saved() {
    let Some(programs) = crate::support::tool("node_modules/.bin") else { return };
    let project = Project::with_config(&json!({"mcpServers": {
        "fs": {"command": programs.join("mcp-server-filesystem"), "args": ["."]},
        "memory": {"command": programs.join("mcp-server-memory")},
    }}));
    let found = project.cli(&["doctor", "--json"]).exits(0).json();
    assert_eq!([&found["servers"][0]["tools"], &found["servers"][1]["tools"]], [14, 9]);
    assert!(found["tokens_saved"].as_u64().unwrap() > 1000, "{found}");
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let (schema, path) = (wasm_exec::Config::json_schema(), crate::support::repo("docs/config.schema.json"));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let published: serde_json::Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    assert!(published == schema, "run `UPDATE_SCHEMA=1 cargo test published_schema`");

    let servers = json!({"wiki": {"fetch": "https://wiki.example/", "timeout": "5s"}, "fs": {"command": "x", "toolRules": {"*": "ask"}}});
    for (settings, is_valid) in [
        (
            json!({"limits": {"memory": "1GiB", "maxTmp": 1024, "timeout": "5m"}, "dirs": ["a:/a"], "timezone": "UTC"}),
            true,
        ),
        (
            json!({"policy": {"mask": ["email", {"name": "id", "pattern": "E1"}], "rateLimit": {"*": "5/s"}}}),
            true,
        ),
        (json!({"users": {"bo": {"token": "t", "policy": {"deny": ["*"]}}}, "python": "cpython"}), true),
        (json!({"limits": {"memroy": "1GiB"}}), false),
        (json!({"policy": {"allowFlags": []}}), false),
        (json!({"policy": {"mask": ["emails"]}}), false),
        (json!({"oidc": {"issuer": "https://login.example"}}), false),
    ] {
        let config = json!({"$schema": "config.schema.json", "mcpServers": servers, "wasmExec": settings});
        let loads = wasm_exec::Config::from_json(&config.to_string()).is_ok();
        assert_eq!((jsonschema::is_valid(&schema, &config), loads), (is_valid, is_valid), "{config}");
    }
}
