//! `init --switch` and `--undo`, and the commands that edit a config.

mod rules;
pub mod user;

use serde_json::{Map, Value, json};

use self::user::{Call, User};
use crate::support::{BINARY, Ran, assert_has, repo};

const CLAUDE: &str = "user/.claude.json";
const CURSOR: &str = "user/.cursor/mcp.json";

fn test_servers(names: &[&str]) -> Value {
    let servers: Map<_, _> =
        names.iter().map(|&name| (name.into(), json!({"command": "test-server"}))).collect();
    json!({"mcpServers": servers})
}

fn claude_user(servers: &[&str]) -> User {
    let user = User::new();
    user.write_json(CLAUDE, test_servers(servers));
    user
}

#[test]
fn each_client_gets_its_own_servers_under_the_configs_settings() {
    let user = claude_user(&["mail", "db"]);
    let mut cursor = test_servers(&["db", "wiki"]);
    cursor["mcpServers"]["db"]["excludeTools"] = json!(["pid"]);
    user.write_json(CURSOR, cursor);
    let settings = json!({"policy": {"deny": ["*.count"]}, "limits": {"timeout": "10m"}});
    user.write_json("home/config.json", json!({"wasmExec": settings}));
    user.types(&["init", "--switch", "claude-code", "--switch", "cursor"]).exits(0);
    assert_eq!(user.servers(CLAUDE)["wasm-exec"]["timeout"], 630_000);

    for (file, names, pid) in [(CLAUDE, "mail,db", Call::Runs), (CURSOR, "db,wiki", Call::Refused)] {
        let mut session = user.open(file, "");
        assert_eq!(session.server_names(), names);
        assert_eq!([session.call("db", "pid"), session.call("db", "count")], [pid, Call::Refused]);
    }
    let unswitched = user.types(&["doctor", "--client", "zed"]).exits(125).stderr;
    assert_has(&unswitched, "wasm-exec init --switch zed");
}

#[test]
fn the_entry_outlives_the_cache_that_npx_or_uvx_ran_us_from() {
    let user = claude_user(&["up"]);
    // The second switch replaces the copy while the client is running it.
    let mut sessions = Vec::new();
    for cache in ["user/.npm/_npx/1f2e", "user/.cache/uv/archive-v0/Xy1"] {
        let program = user.path(&format!("{cache}/bin/wasm-exec"));
        std::fs::create_dir_all(program.parent().unwrap()).unwrap();
        // A file that this process writes could still be open in another test's fork, and then cannot be run.
        Ran::of(user.program("cp").arg(BINARY).arg(&program)).exits(0);
        let mut init = user.shell_with(program.to_str().unwrap(), &["init", "--switch", "claude-code"]);
        assert_has(&Ran::of(&mut init).exits(0).stdout, "home/data/bin/wasm-exec");
        std::fs::remove_dir_all(user.path(cache)).unwrap();
        sessions.push(user.open(CLAUDE, ""));
    }
    assert!(sessions.iter_mut().all(|session| session.server_names() == "up"));
}

#[test]
fn a_claude_code_projects_servers_stay_with_their_project() {
    let user = User::new();
    let mut root = test_servers(&["global"]);
    root["projects"] =
        json!({user.path("").canonicalize().unwrap().to_str().unwrap(): test_servers(&["local"])});
    user.write_json(CLAUDE, root.clone());
    user.types(&["init"]).exits(0);
    assert_eq!(user.parse("home/config.json"), test_servers(&["global"]));
    user.types(&["init", "--switch", "claude-code"]).exits(0);
    assert_eq!(user.parse(CLAUDE)["projects"], root["projects"]);
    assert_eq!(user.open(CLAUDE, "").server_names(), "global");
}

#[test]
fn a_client_is_left_alone_if_our_entry_does_not_start() {
    let user = claude_user(&["up"]);
    user.write_json("home/config.json", json!({"wasmExec": {"dirs": ["missing:/data"]}}));
    assert_has(&user.types(&["init", "--switch", "claude-code"]).exits(125).stderr, "does not start");
    assert_eq!(user.parse(CLAUDE), test_servers(&["up"]));
    assert!(!user.path("home/config.claude-code.json").exists());
    assert_has(&user.types(&["init", "--undo", "claude-code"]).exits(125).stderr, "no record of a switch");
}

#[test]
fn undo_keeps_what_has_changed_since_and_loses_no_server() {
    let user = claude_user(&["first", "replaced"]);
    user.types(&["init", "--switch", "claude-code"]).exits(0);
    let mut root = user.parse(CLAUDE);
    root["mcpServers"]["second"] = json!({"command": "test-server", "env": {"TOKEN": "${TOKEN:-none}"}});
    user.write_json(CLAUDE, root);
    user.types(&["init", "--switch", "claude-code"]).exits(0);
    user.types(&["add", "plain", "--client", "claude-code", "--", "test-server", "--junk"]).exits(0);
    user.types(&["add", "odd", "--client", "claude-code", "--env", "A=${B:-}", "--", "test-server"]).exits(0);
    assert_eq!(user.open(CLAUDE, "").server_names(), "first,replaced,second,plain,odd");

    let mut root = user.parse(CLAUDE);
    root["theme"] = "dark".into();
    root["mcpServers"]["replaced"] = json!({"command": "newer"});
    root["mcpServers"]["direct"] = json!({"command": "direct"});
    user.write_json(CLAUDE, root);
    for number in [1, 2] {
        std::fs::remove_file(user.path(&format!("{CLAUDE}.backup-{number}"))).unwrap();
    }
    let said = user.types(&["init", "--undo", "claude-code"]).exits(0).stdout;
    let servers = json!({
        "first": {"command": "test-server"},
        "second": {"command": "test-server", "env": {"TOKEN": "${TOKEN:-none}"}},
        "plain": {"command": "test-server", "args": ["--junk"]},
        "replaced": {"command": "newer"},
        "direct": {"command": "direct"},
    });
    assert_eq!(user.parse(CLAUDE), json!({"theme": "dark", "mcpServers": servers}));
    let backup = "home/config.claude-code.json.backup-1";
    for part in ["Not put back: replaced", "Not put back: odd", backup] {
        assert_has(&said, part);
    }
    assert_eq!(user.servers(backup)["odd"]["env"], json!({"A": "${B:-}"}));
}

#[test]
fn undo_removes_a_file_that_the_switch_made() {
    let user = User::new();
    user.types(&["init", "--switch", "cursor"]).exits(0);
    assert_eq!(user.open(CURSOR, "").server_names(), "");
    user.types(&["init", "--undo", "cursor"]).exits(0);
    assert!(!user.path(CURSOR).exists());
}

#[test]
fn add_and_remove_keep_comments_and_layout() {
    let json = "// Mine\r\n{\r\n\t\"mcpServers\": {\r\n\t\t// Old\r\n\t\t\"old\": {\"command\": \"x\", \"disabled\": true},\r\n\t},\r\n\t\"wasmExec\": { /* none */ },\r\n}\r\n";
    let toml = "# Mine\n\n# Old\n[mcp_servers.old]\ncommand = 'x'\nenabled = false\n\n[wasmExec] # none\n";
    for (file, text) in [("mine.json", json), ("mine.toml", toml)] {
        let user = User::new();
        user.write(file, text);
        let edit = |args: &[&str]| user.types(&[&args[..2], &["--config", file], &args[2..]].concat());
        edit(&["add", "up", "--env", "V=a=b", "--", "./bin/test-server", "--url"]).exits(0);
        edit(&["add", "web", "--url", "http://127.0.0.1:0/mcp", "--header", "X-Key: ${KEY}"]).exits(0);
        assert_has(&user.read(file), "\"${KEY}\"");
        // From another folder, as a client would start it.
        let mut run = user.shell(&[
            "run",
            "--config",
            &format!("../{file}"),
            "-e",
            "return servers.up.env({name: 'V'})",
        ]);
        assert_eq!(Ran::of(run.current_dir(user.path("bin"))).exits(0).stdout, "a=b\n");

        for (args, complaint) in [
            (&["add", "old", "--", "y"][..], "already"),
            (&["add", "a.b", "--", "y"], "letters, digits"),
            (&["add", "bad", "--url", "example"], "`https://`"),
            (&["add", "me", "--", "wasm-exec", "serve"], "itself"),
            (&["remove", "none"], "no server `none`"),
        ] {
            assert_has(&edit(args).exits(125).stderr, complaint);
        }
        edit(&["add", "nothing"]).exits(2);
        edit(&["remove", "up"]).exits(0);
        edit(&["remove", "web"]).exits(0);
        assert_eq!(user.read(file), text);
        edit(&["remove", "old"]).exits(0);
        let left = user.read(file);
        assert!(
            !left.contains("command") && ["Mine", "Old", "none"].iter().all(|word| left.contains(word)),
            "{left}"
        );
    }
}

#[test]
fn add_and_remove_say_which_clients_they_do_not_reach() {
    let user = claude_user(&["up"]);
    user.types(&["init", "--switch", "claude-code"]).exits(0);
    assert_has(&user.types(&["add", "new", "--", "test-server"]).exits(0).stdout, "--client claude-code");
    assert_has(&user.types(&["remove", "up"]).exits(0).stdout, "Claude Code still has it");
    user.types(&["remove", "up", "--client", "claude-code"]).exits(0);
    assert_eq!(user.open(CLAUDE, "").server_names(), "");
}

#[test]
fn a_server_moves_once_we_are_logged_in_and_logout_ends_that() {
    let user = User::new();
    let _remote = crate::upstreams::remote(&user, &["--oauth", "3600"]);
    user.write_json(CURSOR, user.parse("home/config.json"));
    assert_has(&user.types(&["init", "--switch", "cursor"]).exits(0).stdout, "wasm-exec login test");
    assert!(user.servers(CURSOR).get("test").is_some());

    Ran::of(user.shell(&["login", "test"]).env("BROWSER", repo("fixtures/upstream/browser.py"))).exits(0);
    user.types(&["init", "--switch", "cursor"]).exits(0);
    assert_eq!(user.open(CURSOR, "").call("test", "echo"), Call::Runs);

    assert_has(&user.types(&["logout", "test"]).exits(0).stdout, "Logged out of `test`");
    assert_eq!(user.open(CURSOR, "").call("test", "echo"), Call::Refused);
    assert_has(&user.types(&["logout", "test"]).exits(0).stdout, "no login");
    assert_has(&user.types(&["logout", "tset"]).exits(125).stderr, "no server `tset`");
}
