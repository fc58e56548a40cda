//! What must not slip through when the config changes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BO, CY, execute, with_users};
use crate::http::site::Site;
use crate::serve::scene::{Scene, until};
use crate::support::{assert_has, signal};

fn reload(site: &Site, scene: &Scene, settings: Value) {
    let before = site.log().matches("was reloaded").count();
    scene.set_config(json!({"up": scene.upstream(&[])}), settings);
    signal(&site.child, Signal::HUP);
    until(|| site.log().matches("was reloaded").count() > before);
}

#[test]
fn the_token_that_everyone_had_ends_when_users_are_added() {
    let scene = Scene::new(json!({}));
    let site = Site::for_users(scene.server());
    let shared = scene.read("home/data/http-token");
    let status = || site.ask(shared.trim(), "GET /me", Value::Null).status;
    assert_eq!(status(), 200);
    reload(&site, &scene, with_users(json!({})));
    assert_eq!(status(), 401);
}

#[test]
fn a_used_allowance_stays_used() {
    let scene = Scene::new(with_users(json!({"policy": {"rateLimit": {"up.pid": "1/h"}}})));
    let site = Site::for_users(scene.server());
    assert_eq!(execute(&site, BO, "await servers.up.pid({})")["ok"], true);
    reload(&site, &scene, with_users(json!({"policy": {"rateLimit": {"up.echo": "1/h", "up.pid": "1/h"}}})));
    assert_eq!(execute(&site, BO, "await servers.up.pid({})")["calls"][0]["error"], "rate_limited");
}

#[test]
fn a_waiting_run_does_not_go_on_in_another_folder() {
    let granting = |folder: &str| {
        with_users(json!({"dirs": [format!("{folder}:/data:rw")], "policy": {"approve": ["up.pid"]}}))
    };
    let scene = Scene::new(granting("a"));
    scene.write("home/a/f", "a");
    scene.write("home/b/f", "b");
    let site = Site::for_users(scene.server());
    let id = site.submit(BO, "await servers.up.pid({}); require('fs').writeFileSync('/data/f', 'edited')");
    let call = site.run_when(BO, &id, "waiting")["approval"]["call"].take();
    reload(&site, &scene, granting("b"));
    site.ask(BO, &format!("POST /runs/{id}/approval"), json!({"call": call, "approve": true}));
    assert_has(&site.run_when(BO, &id, "done")["report"]["error"].to_string(), "another folder");
    assert_eq!(scene.read("home/b/f"), "b");
}

#[test]
fn an_entry_for_each_user_never_gets_the_servers_own_variable() {
    let scene = Scene::new(json!({}));
    let mut upstream = scene.upstream(&[]);
    (upstream["perUser"], upstream["env"]["KEY"]) = (true.into(), "${KEY}".into());
    scene.set_config(json!({"up": upstream}), with_users(json!({})));
    let mut serve = scene.server();
    serve.env("KEY", "the-servers-own");
    assert_has(
        &execute(&Site::for_users(serve), CY, "await servers.up.pid({})")["error"].to_string(),
        "`KEY`",
    );
}
