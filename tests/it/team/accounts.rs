//! Signing in through an identity provider, and users' own accounts upstream.

use serde_json::{Value, json};

use super::{ANN, BO, CY, execute, with_users};
use crate::http::site::Site;
use crate::serve::scene::{Scene, stdout_of};
use crate::support::{assert_has, free_port, repo, tool};

#[test]
fn the_official_client_signs_in_and_two_users_reach_one_upstream_as_themselves() {
    let (Some(node), Some(tools)) = (tool("node/bin/node"), tool("node_modules")) else { return };
    let (scene, issuer) = (Scene::new(json!({})), format!("http://127.0.0.1:{}", free_port()));
    let _remote = crate::upstreams::remote(&scene, &["--oauth", "3600"]);
    let url = scene.read("home/config.json").parse::<Value>().unwrap()["mcpServers"]["test"]["url"].take();
    scene.set_config(
        json!({"crm": {"url": url, "perUser": true}}),
        json!({"oidc": {"issuer": issuer, "audience": "wasm-exec"}, "groups": {"ops": {"admin": true}}}),
    );
    let site = Site::for_users(scene.server());
    let plan = json!({"tools": tools, "issuer": issuer, "site": site.url("")});
    let printed = stdout_of(scene.program(node).arg(repo("tests/clients/oidc.mjs")).arg(plan.to_string()));
    let found: Value = printed.lines().last().unwrap().parse().unwrap();

    assert_eq!(found["ann"], json!({"user": "ann", "admin": true, "asked": 1, "accounts": ["0", "0"]}));
    assert_eq!(found["bo"], json!({"user": "bo", "admin": false, "asked": 1, "accounts": ["1", "1"]}));
    assert_eq!(found["tokens"]["good"][0], 200);
    for (token, reason) in [
        ("expired", "it has expired"),
        ("forAnother", "another audience"),
        ("fromAnother", "another issuer"),
        ("unsigned", "not a signed JWT"),
        ("forged", "did not sign it"),
        ("keyAsSecret", "did not sign it"),
    ] {
        assert_eq!(found["tokens"][token][0], 401, "{token}");
        assert_has(found["tokens"][token][1].as_str().unwrap(), reason);
    }
}

#[test]
fn each_user_has_a_process_with_their_own_variables() {
    let scene = Scene::new(json!({}));
    let mut upstream = scene.upstream(&[]);
    (upstream["perUser"], upstream["env"]["WRITE_LOG"]) = (true.into(), "${LOG}".into());
    let own = |name: &str| json!({"variables": {"LOG": scene.path(name)}});
    scene.set_config(
        json!({"up": upstream}),
        with_users(json!({"users": {"ann": own("ann.jsonl"), "bo": own("bo.jsonl")}})),
    );
    let mut serve = scene.server();
    serve.env("LOG", scene.path("shared.jsonl"));
    let site = Site::for_users(serve);

    let write =
        |token, record: u8| execute(&site, token, &format!("await servers.up.write({{record: {record}}})"));
    assert_eq!([write(ANN, 1)["ok"].take(), write(BO, 2)["ok"].take()], [true, true]);
    assert_has(write(CY, 3)["error"]["message"].as_str().unwrap(), "LOG");
    let logs = ["ann.jsonl", "bo.jsonl", "shared.jsonl"].map(|name| scene.json_lines(name));
    assert_eq!(json!(logs), json!([[1], [2], []]));
}

#[test]
fn a_logout_ends_the_access_of_a_server_that_is_running() {
    let scene = Scene::new(json!({}));
    let _remote = crate::upstreams::remote(&scene, &["--oauth", "3600"]);
    stdout_of(scene.wasm_exec(&["login", "test"]).env("BROWSER", repo("fixtures/upstream/browser.py")));
    let site = Site::open(scene.server());
    assert_eq!(site.execute("await servers.test.echo({})")["ok"], true);
    assert_eq!(site.ask("", "DELETE /servers/test/login", Value::Null).json()["had_login"], true);
    assert_has(&site.execute("await servers.test.echo({})")["error"].to_string(), "login");
}
