//! Servers that share a PostgreSQL store: the one that `WASM_EXEC_TEST_POSTGRES` names.

use std::process::Command;

use serde_json::{Value, json};

use crate::http::site::Site;
use crate::serve::scene::{Scene, assert_all, stdout_of, until};
use crate::support::{BINARY, Ran, assert_has, repo, skipped, tool};

const KEY: &str = "0123456789abcdef0123456789abcdef";

fn server_address() -> Option<String> {
    let address = std::env::var("WASM_EXEC_TEST_POSTGRES").ok();
    if address.is_none() {
        assert!(std::env::var_os("CI").is_none(), "`WASM_EXEC_TEST_POSTGRES` is not set");
        skipped("there is no PostgreSQL; run `benches/postgres.py cargo test`");
    }
    address
}

fn new_database() -> Option<String> {
    let (server, name) = (server_address()?, format!("test_{}", fastrand::u64(..)));
    stdout_of(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {name}")]));
    Some(format!("{}/{name}", server.rsplit_once('/')?.0))
}

/// The same in every scene, as it is on every replica.
fn configure(scene: &Scene, settings: &Value) {
    let mut upstream = scene.upstream(&[]);
    upstream["env"]["WRITE_LOG"] = "writes.jsonl".into();
    scene.set_config(json!({"up": upstream}), settings.clone());
}

/// With a home and a working directory of its own.
fn replica(settings: &Value) -> (Site, Scene) {
    let scene = Scene::new(Value::Null);
    configure(&scene, settings);
    let mut serve = scene.server();
    serve.env("WASM_EXEC_STORE_KEY", KEY);
    (Site::open(serve), scene)
}

#[test]
fn what_one_replica_keeps_another_has_and_the_database_cannot_read() {
    let Some(store) = new_database() else { return };
    let settings = json!({"store": store, "policy": {"mask": ["email"], "approve": ["up.count"], "rateLimit": {"up.pid": "1/h"}}});
    let ((one, _first), (other, second)) = (replica(&settings), replica(&settings));
    let in_session =
        |site: &Site, code: &str| site.post("/execute", json!({"code": code, "session": "s"})).json();

    let mask = "(await servers.up.echo({to: 'bo@example.com'})).to";
    let made = in_session(
        &one,
        &format!(
            "var secret = 'marzipan'; require('fs').writeFileSync('f', secret); await servers.up.pid({{}});
        await mcp.saveSkill('recipe', 'export default \"marzipan\"', 'x'); {mask}"
        ),
    );
    assert_eq!(in_session(&other, "secret += '!'")["value"], "marzipan!");
    assert_eq!(in_session(&one, "secret")["value"], "marzipan!");
    assert_eq!(other.execute(mask)["value"], made["value"]);
    assert_eq!(other.execute("(await import('./skills/recipe')).default")["value"], "marzipan");
    assert_eq!(other.execute("await servers.up.pid({})")["calls"][0]["error"], "rate_limited");
    assert_eq!(other.get(&format!("/runs/{}/files/f", made["id"].as_str().unwrap())).body, "marzipan");

    let call = |site: &Site, code: &str| {
        let params = json!({"name": "execute_code", "arguments": {"code": code}});
        site.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).body
    };
    let cut = call(&one, "'marzipan'.repeat(99999)");
    let handle = cut.split("mcp.output(\\\"").nth(1).unwrap().split('\\').next().unwrap();
    assert_has(&call(&other, &format!("(await mcp.output('{handle}')).length")), "799992");

    let write = "await servers.up.write({record: 'marzipan'})";
    let resume = one.execute(&format!("{write}; throw 1"))["resume"].take();
    assert_eq!(other.post("/execute", json!({"code": write, "resume": resume})).json()["ok"], true);
    assert!(second.writes().is_empty());

    let id = one.submit("", "await servers.up.count({note: 'marzipan'})");
    let call = other.run_when("", &id, "waiting")["approval"]["call"].take();
    let dump = stdout_of(Command::new("pg_dump").arg(&store));
    assert_has(&dump, "wasm_exec_items");
    assert!(!dump.contains("marzipan") && !dump.contains(&hex::encode("marzipan")));
    drop(one);
    other.post(&format!("/runs/{id}/approval"), json!({"call": call, "approve": true})).json();
    assert_eq!(other.run_when("", &id, "done")["report"]["value"], json!({"count": 1}));

    let mut with_another_key = second.wasm_exec(&["serve", "--http", "127.0.0.1:0"]);
    let refused = Ran::of(with_another_key.env("WASM_EXEC_STORE_KEY", "x".repeat(32))).exits(125);
    assert_has(&refused.stderr, "WASM_EXEC_STORE_KEY");
}

#[test]
fn official_clients_are_asked_for_approval_through_nginx() {
    let (Some(node), Some(tools)) = (tool("node/bin/node"), tool("node_modules")) else { return };
    let (Some(store), Some(_)) = (new_database(), tool("/usr/sbin/nginx")) else { return };
    let settings = json!({"store": store, "policy": {"approve": ["up.write"]}});
    let replicas = [replica(&settings), replica(&settings), replica(&settings)];
    let scene = &replicas[0].1;
    for (sdk, version) in [(1, "2025-11-25"), (2, "2025-11-25"), (2, "2026-07-28")] {
        let code =
            "(globalThis.n = (globalThis.n ?? 0) + 1, await servers.up.write({record: n}), `number ${n}`)";
        let call = json!({"name": "execute_code", "arguments": {"code": code, "session": format!("s{sdk}{version}")}});
        let accept = json!({"action": "accept", "content": {}});
        let plan = json!({"tools": tools, "sdk": sdk, "version": version, "url": "{URL}/mcp", "calls": [call, call], "answers": [accept, accept]});
        let mut behind_nginx = scene.program("python3");
        behind_nginx.arg(repo("benches/cluster.py"));
        behind_nginx
            .arg(replicas.each_ref().map(|(site, _)| site.address.rsplit(':').next().unwrap()).join(","));
        let printed =
            stdout_of(behind_nginx.arg(&node).arg(repo("tests/clients/client.mjs")).arg(plan.to_string()));
        assert_all(&printed, &["number 1", "number 2"]);
    }
    assert_eq!(replicas.iter().map(|(_, scene)| scene.writes().len()).sum::<usize>(), 6);
}

#[test]
fn the_embedded_state_is_copied_by_one_command() {
    let Some(store) = new_database() else { return };
    let mut settings = json!({"policy": {"mask": ["email"], "approve": ["up.write"]}});
    let (before, scene) = replica(&settings);
    let mask = "(await servers.up.echo({to: 'bo@example.com'})).to";
    let code = format!("var kept = 7; await mcp.saveSkill('eight', 'export default 8', 'x'); {mask}");
    let made = before.post("/execute", json!({"code": code, "session": "s"})).json();
    let id = before.submit("", "await servers.up.write({record: 1})");
    let call = before.run_when("", &id, "waiting")["approval"]["call"].take();

    settings["store"] = store.into();
    configure(&scene, &settings);
    let import = |flags: &[&str]| {
        Ran::of(scene.wasm_exec(&[&["store", "import"], flags].concat()).env("WASM_EXEC_STORE_KEY", KEY))
    };
    assert_has(&import(&["--read-only"]).exits(125).stderr, "were not copied");
    // The run holds its journal for a moment after it says that it waits.
    until(|| import(&[]).code == 0);
    assert_has(&import(&[]).exits(125).stderr, "already");
    let approval = json!({"call": call, "approve": true});
    assert_ne!(before.post(&format!("/runs/{id}/approval"), approval).status, 200);
    drop(before);
    let (after, elsewhere) = replica(&settings);
    let code = "kept + (await import('./skills/eight')).default";
    let report = after.post("/execute", json!({"code": code, "session": "s"})).json();
    assert_eq!(report["value"], 15, "{report}");
    assert_eq!(after.execute(mask)["value"], made["value"]);
    after.run_when("", made["id"].as_str().unwrap(), "done");
    after.post(&format!("/runs/{id}/approval"), json!({"call": call, "approve": true})).json();
    after.run_when("", &id, "done");
    assert_eq!(elsewhere.writes(), [1]);
}

#[test]
fn a_replica_leaves_alone_the_runs_of_a_user_whom_it_does_not_know_yet() {
    let Some(store) = new_database() else { return };
    let _behind = replica(&json!({"store": store}));
    let scene = Scene::new(json!({}));
    configure(&scene, &json!({"store": store, "users": {"bo": {"token": "of-bo"}}}));
    let mut serve = scene.server();
    serve.env("WASM_EXEC_STORE_KEY", KEY);
    let ahead = Site::for_users(serve);
    let sleeps = (0..12)
        .map(|number| format!("await new Promise((wake) => setTimeout(wake, {}))", 1200 + number * 90));
    for id in sleeps.map(|code| ahead.submit("of-bo", &code)).collect::<Vec<_>>() {
        assert_eq!(ahead.run_when("of-bo", &id, "done")["report"]["ok"], true);
    }
}

#[test]
fn nothing_acknowledged_is_lost_and_no_write_is_repeated_while_things_break() {
    let (Some(_), Some(_)) = (server_address(), tool("/usr/sbin/nginx")) else { return };
    let mut chaos = Command::new("python3");
    chaos.arg(repo("benches/chaos.py")).args([BINARY, "--rounds", "1", "--think", "0.3"]);
    let counts = Ran::of(&mut chaos).exits(0).json();
    for kind in ["session executions acknowledged", "resumes finished", "background runs finished"] {
        assert!(counts[kind].as_u64() > Some(0), "{counts}");
    }
}
