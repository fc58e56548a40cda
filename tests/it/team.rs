//! `serve --http` for several users.

mod access;
mod accounts;
mod reloading;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::http::site::Site;
use crate::serve::scene::{Scene, assert_all, until};
use crate::support::{Ran, assert_has, is_alive, signal};

const ANN: &str = "token-of-ann";
const BO: &str = "token-of-bo";
const CY: &str = "token-of-cy";

/// With Ann as the admin.
fn with_users(mut settings: Value) -> Value {
    for (name, token) in [("ann", ANN), ("bo", BO), ("cy", CY)] {
        settings["users"][name]["token"] = token.into();
    }
    settings["users"]["ann"]["admin"] = true.into();
    settings
}

fn execute(site: &Site, token: &str, code: &str) -> Value {
    site.ask(token, "POST /execute", json!({"code": code})).json()
}

#[test]
fn a_policy_of_a_user_or_a_group_only_narrows_the_servers() {
    let scene = Scene::new(with_users(json!({
        "policy": {"deny": ["up.count"]},
        "groups": {"interns": {"policy": {"readOnly": true}}},
        "users": {"bo": {"policy": {"allow": ["up.count", "up.write"]}}, "cy": {"groups": ["interns"]}},
    })));
    let site = Site::for_users(scene.server());
    let allowed = |token| {
        ["count", "write", "echo"]
            .map(|tool| execute(&site, token, &format!("await servers.up.{tool}({{}})"))["ok"] == true)
    };
    assert_eq!([ANN, BO, CY].map(allowed), [[false, true, true], [false, true, false], [false, false, true]]);
    assert_eq!(scene.writes().len(), 2);
}

#[test]
fn the_audit_log_and_traces_name_the_user() {
    let scene = Scene::new(with_users(json!({"policy": {"audit": "audit.jsonl"}})));
    let site = Site::for_users(scene.server());
    let id = execute(&site, BO, "await servers.up.write({record: 1})")["id"].take();
    let trace = site.ask(BO, &format!("GET /runs/{}/trace", id.as_str().unwrap()), Value::Null).body;
    assert_has(trace.lines().next().unwrap(), r#""user":"bo""#);
    let lines = scene.json_lines("home/audit.jsonl");
    assert!(lines.len() > 1 && lines.iter().all(|line| line["user"] == "bo"), "{lines:?}");
}

#[test]
fn one_user_cannot_take_all_the_turns() {
    let scene = Scene::new(with_users(json!({"limits": {"maxRuns": 4}})));
    let site = Site::for_users(scene.server());
    let list = |token| site.ask(token, "GET /runs", Value::Null).json()["runs"].as_array().unwrap().clone();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                execute(&site, BO, "await servers.up.write({record: 1}); await servers.up.hang({})")
            });
        }
        until(|| list(BO).len() == 6 && scene.writes().len() >= 2);
        assert_eq!(execute(&site, CY, "6 * 7")["value"], 42);
        for run in list(BO) {
            site.ask(BO, &format!("DELETE /runs/{}", run["id"].as_str().unwrap()), Value::Null).json();
        }
    });
}

#[test]
fn a_hangup_reloads_the_config_and_a_bad_file_changes_nothing() {
    let scene = Scene::new(json!({}));
    let configure = |flags: &[&str], settings| {
        scene.set_config(json!({"up": scene.upstream(&[]), "other": scene.upstream(flags)}), settings);
    };
    configure(&[], with_users(json!({})));
    let site = Site::for_users(scene.server());
    let pid = |server: &str| {
        execute(&site, BO, &format!("(await servers.{server}.pid({{}})).pid"))["value"].as_u64().unwrap()
    };
    let (kept, replaced) = (pid("up"), pid("other"));

    std::thread::scope(|scope| {
        let under_way = scope.spawn(|| {
            let code = "await servers.up.write({record: 1});
                const count = async () => (await servers.up.count({})).count;
                for (let last = await count(); (await count()) === ++last; ) await servers.up.sleep({ms: 20});
                await servers.other.write({record: 2})";
            execute(&site, BO, code)
        });
        until(|| scene.writes().len() == 1);
        let mut settings = with_users(json!({"policy": {"deny": ["*.write"]}}));
        settings["users"]["cy"]["token"] = "a-new-token".into();
        signal(&site.child, Signal::HUP);
        until(|| site.log().contains("was reloaded"));
        configure(&["--junk"], settings);
        signal(&site.child, Signal::HUP);
        until(|| site.log().matches("was reloaded").count() == 2);
        // Past the moment at which a server that nothing uses is stopped.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        // Someone else's count is what lets the run go on.
        execute(&site, ANN, "await servers.up.count({})");
        assert_eq!(under_way.join().unwrap()["ok"], true);
    });
    assert_eq!(scene.writes().len(), 2);
    assert!(pid("up") == kept && pid("other") != replaced);
    until(|| !is_alive(replaced));

    let broken =
        json!({"mcpServers": {"up": {"command": "a", "args": "b"}}, "wasmExec": with_users(json!({}))});
    let bad_files =
        [(r#"{"wasmExec": {"polcy": {}}}"#, "polcy"), (&broken.to_string(), "`up`"), ("", "no servers")];
    for (text, reason) in bad_files {
        scene.write("home/config.json", text);
        signal(&site.child, Signal::HUP);
        until(|| {
            site.log().lines().any(|line| line.contains("nothing has changed") && line.contains(reason))
        });
    }
    assert_eq!(execute(&site, BO, "await servers.up.write({})")["ok"], false);
    assert_eq!([CY, "a-new-token"].map(|token| site.ask(token, "GET /me", Value::Null).status), [401, 200]);
}

#[test]
fn users_that_cannot_be_told_apart_are_refused() {
    for (users, parts) in [
        (json!({"ann": {"token": "same"}, "bo": {"token": "same"}}), ["users.bo", "same `token`"]),
        (json!({"ann": {"token": "${NO_SUCH_VARIABLE}"}}), ["users.ann", "NO_SUCH_VARIABLE"]),
        (json!({"ann": {"token": "a", "groups": ["ops"]}}), ["users.ann", "`ops`"]),
    ] {
        let scene = Scene::new(json!({"users": users}));
        assert_all(
            &Ran::of(&mut scene.wasm_exec(&["serve", "--http", "127.0.0.1:0"])).exits(125).stderr,
            &parts,
        );
    }
}

#[test]
fn only_an_admin_sees_what_a_shared_server_has_logged() {
    let scene = Scene::new(with_users(json!({})));
    let site = Site::for_users(scene.server());
    let sees_log =
        |token| execute(&site, token, "await servers.up.die({})").to_string().contains("dying on request");
    assert_eq!([ANN, BO].map(sees_log), [true, false]);
}
