//! Runs that outlast their request, and their server.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::http::site::Site;
use crate::serve::scene::{Scene, assert_all, exit_of, stdout_of, until};
use crate::serve::wire::{NEW, Wire};
use crate::support::{Ledger, assert_has, repo, signal};

fn kill(mut site: Site) {
    signal(&site.child, Signal::KILL);
    exit_of(&mut site.child);
}

/// A run shows as waiting from when it asks, a moment before it gives up its instance.
fn when_paused(site: &Site, id: &str) -> Value {
    until(|| site.get(&format!("/runs/{id}")).json()["waiting"].is_object());
    site.run_when("", id, "waiting")
}

fn journal_in(ledger: &Ledger) -> std::path::PathBuf {
    let files =
        walkdir::WalkDir::new(ledger.0.path("home/data")).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.parent().unwrap().ends_with("background")).last().unwrap()
}

fn answer(site: &Site, token: &str, run: &Value, approve: bool) -> u16 {
    let route = format!("POST /runs/{}/approval", run["id"].as_str().unwrap());
    site.ask(token, &route, json!({"call": run["approval"]["call"], "approve": approve})).status
}

#[test]
fn a_run_waits_for_approval_over_a_kill_and_makes_each_write_once() {
    let ledger = Ledger::new(json!({"policy": {"approve": ["up.note"]}}));
    let site = Site::open(ledger.0.command(&["serve"]));
    let id = site.submit(
        "",
        "const batch = crypto.randomUUID();
        for (let key = 0; key < 100; key++) await servers.up.pay({key, batch});
        console.log('paid');
        await servers.up.note({key: 100, text: 'x'.repeat(50000)});
        return 'closed'",
    );
    site.run_when("", &id, "waiting");
    kill(site);

    let site = Site::open(ledger.0.command(&["serve"]));
    let run = site.run_when("", &id, "waiting");
    assert_eq!(run["approval"]["arguments"]["text"].as_str().unwrap().len(), 50000);
    assert_eq!(ledger.effects().len(), 100);
    assert_eq!(answer(&site, "", &run, true), 200);
    let report = site.run_when("", &id, "done")["report"].take();
    assert_eq!((&report["value"], &report["stdout"]), (&json!("closed"), &json!("paid\n")), "{report}");
    assert_eq!(ledger.effects(), (0..=100).map(Value::from).collect::<Vec<_>>());

    ledger.0.write("trace", &site.get(&format!("/runs/{id}/trace")).body);
    assert_has(&ledger.0.cli(&["replay", "trace"]).exits(0).stdout, "closed");
}

#[test]
fn a_write_whose_outcome_a_kill_left_unknown_stops_the_run() {
    let ledger = Ledger::new(json!({}));
    ledger.plan(2, "kill", true);
    let mut site = Site::open(ledger.0.command(&["serve"]));
    let code = "for (let key = 0; key < 5; key++) try { await servers.up.pay({key}) } catch { await servers.up.pay({key}) }";
    let id = site.submit("", code);
    exit_of(&mut site.child);

    let site = Site::open(ledger.0.command(&["serve"]));
    let report = site.run_when("", &id, "done")["report"].take();
    assert_has(report["error"]["message"].as_str().unwrap(), "may or may not have taken effect");
    assert_eq!(ledger.effects(), [0, 1, 2]);

    let rest = json!({"code": code, "resume": report["resume"], "done": [report["unsettled"][0]["number"]]});
    assert_eq!(site.post("/execute", rest).json()["ok"], true, "{report}");
    assert_eq!(ledger.effects(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_run_that_sleeps_holds_no_turn_and_can_be_cancelled() {
    let scene = Scene::new(json!({"limits": {"maxRuns": 1, "timeout": "30s"}}));
    let site = Site::open(scene.server());
    let sleep = |ms: u32| {
        format!(
            "await new Promise((wake) => setTimeout(wake, {ms})); await servers.up.write({{record: {ms}}})"
        )
    };
    let (long, short) = (site.submit("", &sleep(3_600_000)), site.submit("", &sleep(1500)));
    site.run_when("", &long, "waiting");
    assert_eq!(site.execute("6 * 7")["value"], 42);
    assert_eq!(site.run_when("", &short, "done")["report"]["ok"], true);

    site.ask("", &format!("DELETE /runs/{long}"), Value::Null).json();
    assert_eq!(site.run_when("", &long, "done")["report"]["error"]["kind"], "cancelled");
    assert_eq!(scene.writes(), [1500]);
}

#[test]
fn a_run_ends_at_its_own_deadline() {
    let scene =
        Scene::new(json!({"limits": {"backgroundTimeout": "3s"}, "policy": {"approve": ["up.write"]}}));
    let site = Site::open(scene.server());
    let id = site.submit("", "await servers.up.write({record: 1})");
    assert_eq!(site.run_when("", &id, "done")["report"]["error"]["kind"], "timeout");
    assert_eq!(site.get("/approvals").json()["approvals"], json!([]));
}

#[test]
fn only_an_approver_answers_and_the_first_answer_counts() {
    let users = json!({"bo": {"token": "token-of-bo"}, "di": {"token": "token-of-di"}});
    let scene = Scene::new(json!({"users": users, "policy": {"approve": ["up.write"], "approvers": ["di"]}}));
    let site = Site::for_users(scene.server());
    let id = site.submit("token-of-bo", "await servers.up.write({record: 1}).catch((error) => error.kind)");
    let run = site.run_when("token-of-bo", &id, "waiting");
    assert_eq!(
        [answer(&site, "token-of-bo", &run, true), answer(&site, "token-of-di", &run, false)],
        [403, 200]
    );
    assert_ne!(answer(&site, "token-of-di", &run, true), 200);
    assert_eq!(site.run_when("token-of-bo", &id, "done")["report"]["value"], "denied");
    assert!(scene.writes().is_empty());
}

#[test]
fn on_stdio_a_model_asks_for_the_result_and_a_person_approves_in_a_terminal() {
    let scene = Scene::new(json!({"policy": {"approve": ["up.write"]}}));
    let mut server = scene.serve(&[]);
    let start = json!({"language": "python", "code": "await servers.up.write(record=7)\n'written'", "background": true});
    let id = server.call("execute_code", start).ok().split('"').nth(1).unwrap().to_owned();
    assert_all(
        &server.call("execute_code", json!({"run": id})).ok(),
        &["not finished", "wasm-exec approvals"],
    );
    drop(server);

    let listed = stdout_of(&mut scene.wasm_exec(&["approvals"]));
    assert_all(&listed, &["up.write", "\"record\": 7"]);
    let command = listed.lines().find_map(|line| line.strip_prefix("wasm-exec ")).unwrap();
    stdout_of(&mut scene.wasm_exec(&command.split(' ').collect::<Vec<_>>()));
    assert_has(&scene.serve(&[]).call("execute_code", json!({"run": id})).ok(), "written");
    assert_eq!(scene.writes(), [7]);
}

#[test]
fn a_client_that_knows_tasks_gets_one() {
    let scene = Scene::new(json!({"policy": {"approve": ["up.write"]}}));
    let capabilities = json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    let mut wire = Wire::with_capabilities(scene.server(), NEW, capabilities);
    let arguments = json!({"code": "await servers.up.write({record: 1}); 'written'", "background": true});
    let started = wire.request("tools/call", json!({"name": "execute_code", "arguments": arguments}));
    let id = &started["result"]["taskId"];
    let when = |wire: &mut Wire, status: &str| {
        let mut task = Value::Null;
        until(|| {
            task = wire.request("tasks/get", json!({"taskId": id}))["result"].take();
            task["status"] == status
        });
        task
    };
    let asking = when(&mut wire, "input_required");
    let key = asking["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let accepted = json!({"action": "accept", "content": {"approve": true}});
    wire.request("tasks/update", json!({"taskId": id, "inputResponses": {key: accepted}}));
    assert_has(&when(&mut wire, "completed")["result"].to_string(), "written");
    assert_eq!(scene.writes(), [1]);
}

#[test]
fn a_run_that_was_stored_in_version_1_goes_on() {
    let stored = std::fs::read_to_string(repo("fixtures/stored/background-v1.jsonl")).unwrap();
    let mut lines: Vec<Value> = stored.lines().map(|line| line.parse().unwrap()).collect();
    let ledger = Ledger::new(json!({"policy": {"approve": ["up.note"]}}));
    let site = Site::open(ledger.0.command(&["serve"]));
    let id = site.submit("", lines[0]["script"]["code"].as_str().unwrap());
    let run = site.run_when("", &id, "waiting");
    drop(site);

    // It takes the place of a run of today's, so that it has a timer and is not past its deadline.
    let journal = journal_in(&ledger);
    let today: Value = std::fs::read_to_string(&journal).unwrap().lines().next().unwrap().parse().unwrap();
    ["/id", "/user", "/header/now"]
        .iter()
        .for_each(|key| *lines[0].pointer_mut(key).unwrap() = today.pointer(key).unwrap().clone());
    std::fs::write(journal, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();

    let site = Site::open(ledger.0.command(&["serve"]));
    assert_eq!(answer(&site, "", &run, true), 200);
    let report = site.run_when("", &id, "done")["report"].take();
    assert_eq!((&report["ok"], ledger.effects()), (&json!(true), vec![json!(1), json!(2)]), "{report}");
}

#[test]
fn a_run_that_only_computes_stops_when_cancelled_and_at_its_deadline() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.server());
    let id = site.submit("", "for (;;);");
    site.ask("", &format!("DELETE /runs/{id}"), Value::Null).json();
    assert_eq!(site.run_when("", &id, "done")["report"]["error"]["kind"], "cancelled");
    let late = json!({"code": "await new Promise((wake) => setTimeout(wake, 1200)); for (;;);", "timeout": 2500, "background": true});
    let id = site.post("/execute", late).body.parse::<Value>().unwrap()["id"].take();
    assert_eq!(site.run_when("", id.as_str().unwrap(), "done")["report"]["error"]["kind"], "timeout");
}

#[test]
fn a_run_does_not_go_on_under_another_account() {
    let scene = Scene::new(json!({}));
    let mut upstream = scene.upstream(&[]);
    upstream["env"]["TOKEN"] = "${TOKEN}".into();
    scene.set_config(json!({"up": upstream}), json!({"policy": {"approve": ["up.write"]}}));
    let serve = |token: &str| {
        let mut serve = scene.server();
        serve.env("TOKEN", token);
        crate::support::Server::start(serve, json!({}))
    };
    let mut staging = serve("token-for-staging");
    let started =
        staging.call("execute_code", json!({"code": "await servers.up.write({})", "background": true})).ok();
    let id = started.split('"').nth(1).unwrap();
    assert_has(&staging.call("execute_code", json!({"run": id})).ok(), "approve");
    drop(staging);
    stdout_of(&mut scene.wasm_exec(&["approvals", "approve", &format!("{id}:1")]));
    assert_has(
        &serve("token-for-production").call("execute_code", json!({"run": id})).error(),
        "has changed",
    );
    assert!(scene.writes().is_empty());
}

#[test]
fn output_that_was_cut_outlasts_a_restart() {
    let scene = Scene::new(json!({}));
    let mut server = scene.serve(&[]);
    let started = server.call("execute_code", json!({"code": "'x'.repeat(99999)", "background": true})).ok();
    let reply = server.call("execute_code", json!({"run": started.split('"').nth(1)})).ok();
    drop(server);
    let handle = reply.split("mcp.output(\"").nth(1).unwrap().split('"').next().unwrap();
    assert_has(
        &scene.serve(&[]).execute("javascript", &format!("(await mcp.output('{handle}')).length")).ok(),
        "99999",
    );
}

#[test]
fn a_person_is_asked_only_three_times_about_a_tool() {
    let scene = Scene::new(json!({"policy": {"approve": ["up.write"]}}));
    let site = Site::open(scene.server());
    let id = site.submit("", "for (let n = 0; n < 9; n++) await servers.up.write({}).catch(String)");
    for _ in 0..3 {
        until(|| site.get("/approvals").json()["approvals"] != json!([]));
        assert_eq!(answer(&site, "", &site.run_when("", &id, "waiting"), false), 200);
    }
    site.run_when("", &id, "done");
}

#[test]
fn a_run_that_cannot_be_brought_back_still_reports_its_writes() {
    let ledger = Ledger::new(json!({"policy": {"approve": ["up.note"]}}));
    let site = Site::open(ledger.0.command(&["serve"]));
    let code =
        "for (let key = 0; key < 3; key++) await servers.up.pay({key}); await servers.up.note({key: 9})";
    let id = site.submit("", code);
    let run = when_paused(&site, &id);
    drop(site);

    // As a script does that no longer finds its package, and gives up quietly.
    let journal = journal_in(&ledger);
    let changed = std::fs::read_to_string(&journal).unwrap().replace(code, "await servers.up.pay({key: 0})");
    std::fs::write(journal, changed).unwrap();
    let site = Site::open(ledger.0.command(&["serve"]));
    answer(&site, "", &run, true);
    let report = site.run_when("", &id, "done")["report"].take();
    assert_has(report["error"]["message"].as_str().unwrap(), "cannot be brought back");
    let made: Vec<_> = report["calls"].as_array().unwrap().iter().map(|call| call["ok"] == true).collect();
    assert_eq!(made, [true, true, true, false]);

    let rest = "for (let key = 0; key < 4; key++) await servers.up.pay({key})";
    assert_eq!(site.post("/execute", json!({"code": rest, "resume": report["resume"]})).json()["ok"], true);
    assert_eq!(ledger.effects(), [0, 1, 2, 3]);
}

#[test]
fn a_run_is_woken_before_its_sleep_ends() {
    let ledger = Ledger::new(json!({}));
    let site = Site::open(ledger.0.command(&["serve"]));
    let id = site.submit("", "await new Promise((wake) => setTimeout(wake, 3_600_000))");
    let shown: jiff::Timestamp =
        site.run_when("", &id, "waiting")["waiting"]["until"].as_str().unwrap().parse().unwrap();
    let journal = std::fs::read_to_string(journal_in(&ledger)).unwrap();
    let paused: Value = journal.lines().last().unwrap().parse().unwrap();
    let woken = i64::from_str_radix(&paused["paused"]["timer"].as_str().unwrap()[..12], 16).unwrap();
    assert!(shown.as_millisecond() - woken > 500, "{shown} {paused}");
}

#[test]
fn a_run_that_polls_makes_room_for_others() {
    let scene = Scene::new(json!({"limits": {"maxRuns": 2, "timeout": "1s"}}));
    let site = Site::open(scene.server());
    site.submit(
        "",
        "await servers.up.write({record: 1}); for (;;) await new Promise((wake) => setTimeout(wake, 200))",
    );
    until(|| !scene.writes().is_empty());
    assert_eq!(site.run_when("", &site.submit("", "6 * 7"), "done")["report"]["value"], 42);
}

#[test]
fn a_short_run_keeps_its_place_through_its_sleeps() {
    let scene = Scene::new(json!({"limits": {"maxRuns": 2}}));
    let site = Site::open(scene.server());
    let code = "for (let n = 0; n < 10; n++) await new Promise((wake) => setTimeout(wake, 200)); await servers.up.write({record: 1})";
    site.submit("", &format!("await servers.up.write({{record: 0}}); {code}"));
    until(|| !scene.writes().is_empty());
    site.run_when("", &site.submit("", "await servers.up.write({record: 2})"), "done");
    assert_eq!(scene.writes(), [0, 1, 2]);
}

#[test]
fn quick_runs_do_not_push_out_its_files() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.server());
    let code = "require('fs').writeFileSync('report.csv', 'a,b')";
    let id = site.submit("", code);
    site.run_when("", &id, "done");
    (0..257).for_each(|_| assert_eq!(site.execute(code)["ok"], true));
    assert_eq!(site.get(&format!("/runs/{id}/files/report.csv")).body, "a,b");
}

#[test]
fn an_open_file_that_cannot_be_found_again_is_named() {
    let scene = Scene::new(json!({"policy": {"approve": ["up.write"]}}));
    std::fs::create_dir(scene.path("data")).unwrap();
    let mut serve = scene.server();
    serve.arg("--dir").arg(format!("{}:/data:rw", scene.path("data").display()));
    let site = Site::open(serve);
    let code = "const fs = require('fs'), file = fs.openSync('/data/log', 'w'); fs.writeSync(file, 'a');
        await servers.up.write({}); fs.writeSync(file, 'b')";
    let id = site.submit("", code);
    let run = when_paused(&site, &id);
    std::fs::rename(scene.path("data/log"), scene.path("data/log.1")).unwrap();
    assert_eq!(answer(&site, "", &run, true), 200);
    assert_has(
        &site.run_when("", &id, "done")["report"]["error"].to_string(),
        "`/data/log` was removed or replaced",
    );
}

#[test]
fn a_recorded_run_that_waits_is_not_listed_as_failed() {
    let scene = Scene::new(json!({}));
    let mut serve = scene.server();
    serve.arg("--record").arg(scene.path("traces"));
    let site = Site::open(serve);
    site.run_when(
        "",
        &site.submit("", "await new Promise((wake) => setTimeout(wake, 3_600_000))"),
        "waiting",
    );
    assert_eq!(site.get("/runs?status=failed").json()["runs"], json!([]));
}
