//! Writes whose outcome is in doubt, and runs whose process ended.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Ledger, Project, Reply, Server, assert_has, eventually, resume_id, signal};

fn send(server: &mut Server, code: &str, mut arguments: Value) -> Reply {
    arguments["code"] = code.into();
    server.call("execute_code", arguments)
}

const PAY_TWO: &str = "await servers.up.pay({key: 1}); await servers.up.pay({key: 2})";

#[test]
fn only_a_rejection_lets_a_write_be_sent_again_unasked() {
    for (fault, takes_effect) in
        [("gateway", true), ("gateway", false), ("exception", true), ("crash", true), ("rejection", false)]
    {
        let ledger = Ledger::new(json!({}));
        let mut server = ledger.0.serve(&[]);
        ledger.plan(1, fault, takes_effect);
        let text = send(&mut server, PAY_TWO, json!({})).error();
        let id = resume_id(&text);
        let mut verdict = json!({"resume": id});
        if fault != "rejection" {
            assert_has(&text, "2: up.pay({\"key\":2})");
            assert_has(&send(&mut server, PAY_TWO, verdict.clone()).error(), "Outcome unknown for 1 call");
            verdict[if takes_effect { "done" } else { "notDone" }] = json!([2]);
        }
        // A client that sends the same request again does no harm.
        for _ in 0..2 {
            send(&mut server, PAY_TWO, verdict.clone()).ok();
        }
        assert_eq!(ledger.effects(), [1, 2], "{fault}");
    }
}

#[test]
fn a_verdict_covers_one_sending() {
    let ledger = Ledger::new(json!({}));
    let mut server = ledger.0.serve(&[]);
    ledger.plan(1, "gateway", false);
    let told = json!({"resume": resume_id(&send(&mut server, PAY_TWO, json!({})).error()), "notDone": [2]});
    ledger.plan(0, "gateway", true);
    send(&mut server, PAY_TWO, told.clone()).error();
    assert_has(&send(&mut server, PAY_TWO, told).error(), "stopped at call 3");
    assert_eq!(ledger.effects(), [1, 2]);
}

#[test]
fn a_verdict_that_cannot_be_right_runs_nothing() {
    let ledger = Ledger::new(json!({}));
    let mut server = ledger.0.serve(&[]);
    let id = resume_id(&send(&mut server, "await servers.up.pay({key: 1}); throw 1", json!({})).error());
    for (arguments, problem) in [
        (json!({"resume": id, "notDone": [1]}), "succeeded"),
        (json!({"resume": id, "done": [9]}), "no call 9"),
        (json!({"resume": id, "done": [1], "notDone": "[1]"}), "in both"),
        (json!({"done": [1]}), "add its `resume`"),
    ] {
        assert_has(&send(&mut server, PAY_TWO, arguments).error(), problem);
    }
    send(&mut server, PAY_TWO, json!({"resume": id, "done": [], "notDone": [0]})).ok();
    assert_eq!(ledger.effects(), [1, 2]);
}

#[test]
fn a_refusal_cannot_be_swallowed_and_its_trace_replays() {
    let swallowing = [
        ("javascript", "await Promise.allSettled([servers.up.pay({key: 2})]); 'all done'"),
        ("python", "try:\n    await servers.up.pay(key=2)\nexcept BaseException:\n    pass\n'all done'"),
        ("javascript", "await servers.up.pay_many({batch: {rows: [{key: 2}, {key: 1}]}}).catch(() => {})"),
    ];
    let ledger = Ledger::new(json!({"record": "../traces"}));
    let mut server = ledger.0.serve(&[]);
    let id = resume_id(&send(&mut server, "await servers.up.pay({key: 1}); throw 1", json!({})).error());
    for (language, code) in swallowing {
        let text = send(&mut server, code, json!({"resume": id, "language": language})).error();
        assert_has(&text, "could repeat call 1");
        assert_has(&text, "readOnlyTools");
    }
    assert_eq!(ledger.effects(), [1]);
    for trace in std::fs::read_dir(ledger.0.path("traces")).unwrap() {
        ledger.0.cli(&["replay", trace.unwrap().path().to_str().unwrap()]).exits(0);
    }
}

#[test]
fn read_only_tools_may_be_corrected_and_called_under_read_only() {
    let ledger = Ledger::new(json!({"policy": {"readOnlyTools": ["up.note"]}}));
    let mut server = ledger.0.serve(&["--read-only"]);
    let id = resume_id(&send(&mut server, "await servers.up.note({key: 'a'}); throw 1", json!({})).error());
    send(&mut server, "await servers.up.note({key: 'b'})", json!({"resume": id})).ok();
    assert_has(&send(&mut server, PAY_TWO, json!({})).error(), "only read-only tools");
    assert_eq!(ledger.effects(), ["a", "b"]);
}

#[test]
fn a_killed_run_is_audited_and_is_named_once_to_its_own_client() {
    let ledger = Ledger::new(json!({"policy": {"audit": "../audit.jsonl"}}));
    let mut server = ledger.0.serve(&[]);
    ledger.plan(1, "kill", true);
    server.begin_call("execute_code", json!({"code": PAY_TWO}));
    server.child.wait().unwrap();
    let sending = ledger.0.json_lines("audit.jsonl").into_iter().filter(|line| line["event"] == "sending");
    assert_eq!(sending.count(), 2);

    let mut elsewhere = ledger.0.command(&["serve"]);
    elsewhere.current_dir(ledger.0.path("home"));
    assert_eq!(Server::start(elsewhere, json!({})).execute("javascript", "1").ok(), "1");
    let mut server = ledger.0.serve(&[]);
    let text = server.call("list_mcp_tools", json!({})).ok();
    assert_has(&text, "2: up.pay({\"key\":2})");
    assert_eq!(ledger.0.serve(&[]).execute("javascript", "1").ok(), "1");
    let code = format!("{PAY_TWO}; await servers.up.pay({{key: 3}})");
    send(&mut server, &code, json!({"resume": resume_id(&text), "done": [2]})).ok();
    assert_eq!(ledger.effects(), [1, 2, 3]);
}

#[test]
fn sigterm_is_answered_with_the_writes_and_the_id() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    let code = "for (const record of [1, 2]) await servers.test.write({record}); for (;;);";
    let request = server.begin_call("execute_code", json!({"code": code}));
    eventually("both are written", || project.writes().len() == 2);
    signal(&server.child, Signal::TERM);
    let text = server.reply(request).error();
    assert_has(&text, "test.write");
    assert!(resume_id(&text).is_some(), "{text}");
    assert_eq!(server.child.wait().unwrap().code(), Some(143));
}

#[test]
fn a_run_that_succeeds_or_only_reads_leaves_no_record() {
    let ledger = Ledger::new(json!({}));
    let mut server = ledger.0.serve(&[]);
    send(&mut server, "await servers.up.look({})", json!({})).ok();
    assert!(!ledger.0.path("home/cache/resume").exists());
    send(&mut server, PAY_TWO, json!({})).ok();
    assert_eq!(std::fs::read_dir(ledger.0.path("home/cache/resume")).unwrap().count(), 0);
}

#[test]
fn a_resume_starts_from_before_the_failed_run_and_says_what_that_undid() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    let fill = |stop| {
        format!(
            "for (let i = 0; i < 4; i++) {{ if (i === {stop}) throw 1; await servers.test.write({{record: i}}); rows.push(i) }}; rows"
        )
    };
    send(&mut server, "const rows = []", json!({"session": "s"})).ok();
    let id = resume_id(&send(&mut server, &fill(2), json!({"session": "s"})).error());
    assert_eq!(send(&mut server, "rows", json!({"session": "s"})).ok(), "[0,1]");
    let text = send(&mut server, &fill(-1), json!({"session": "s", "resume": id})).ok();
    assert!(text.starts_with("[0,1,2,3]") && text.contains("1 other execution"), "{text}");
    drop(server);
    assert_eq!(send(&mut project.serve(&[]), "rows", json!({"session": "s"})).ok(), "[0,1,2,3]");
    assert_eq!(project.writes(), [0, 1, 2, 3]);
}

#[test]
fn a_large_result_and_a_new_token_cost_neither_the_session_nor_the_record() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    send(&mut server, "const kept = 41", json!({"session": "s"})).ok();
    let code = "await servers.test.write({record: (await servers.test.big({bytes: 34e6})).length});";
    let id = resume_id(&send(&mut server, &format!("{code} throw 1"), json!({"session": "s"})).error());
    drop(server);
    project.write(
        "home/config.json",
        &project.read("home/config.json").replace("s3cret-token-value", "n3w-Token-v4lue-77"),
    );
    let text =
        send(&mut project.serve(&[]), &format!("{code} kept + 1"), json!({"session": "s", "resume": id}))
            .ok();
    assert!(text.starts_with("42"), "{text}");
    assert_eq!(project.writes(), [34_000_000]);
}

#[test]
fn a_refusal_names_a_number_that_leads_on() {
    let ledger = Ledger::new(json!({}));
    let mut server = ledger.0.serve(&[]);
    ledger.plan(0, "rejection", false);
    let id =
        resume_id(&send(&mut server, &format!("await servers.up.look({{}}); {PAY_TWO}"), json!({})).error());
    send(&mut server, "await servers.up.pay({key: 2})", json!({"resume": id})).ok();
    assert_has(&send(&mut server, PAY_TWO, json!({"resume": id})).error(), "`notDone: [4]`");
    send(&mut server, PAY_TWO, json!({"resume": id, "notDone": [4]})).ok();
    assert_eq!(ledger.effects(), [2, 1]);
}

#[test]
fn a_read_after_a_new_write_is_made_again() {
    let ledger = Ledger::new(json!({}));
    let mut server = ledger.0.serve(&[]);
    let look = "console.log(await servers.up.look({}));";
    let first = send(&mut server, &format!("{look} throw 1"), json!({})).error();
    let mut again =
        |code: &str| send(&mut server, code, json!({"resume": resume_id(&first)})).ok()[..8].to_owned();
    assert_eq!(again(look), first[..8]);
    assert_ne!(again(&format!("await servers.up.pay({{key: 1}}); {look}")), first[..8]);
}

#[test]
fn a_cancelled_run_is_named_after_a_restart_unless_it_was_before() {
    for is_told in [false, true] {
        let project = Project::new(json!({}));
        let mut server = project.serve(&[]);
        let request = server
            .begin_call("execute_code", json!({"code": "await servers.test.write({record: 1}); for (;;);"}));
        eventually("it is written", || !project.writes().is_empty());
        server.cancel(request);
        if is_told {
            eventually("it is named", || server.execute("javascript", "1").text.contains("resume"));
        }
        drop(server);
        assert_eq!(project.serve(&[]).execute("javascript", "1").ok().contains("resume"), !is_told);
    }
}

#[test]
fn run_names_a_failed_write_that_may_have_taken_effect() {
    for (fault, is_in_doubt) in [("exception", true), ("rejection", false)] {
        let ledger = Ledger::new(json!({}));
        ledger.plan(0, fault, is_in_doubt);
        let said = ledger.0.cli(&["run", "-e", "await servers.up.pay({key: 1})"]).exits(1).stderr;
        assert_eq!(said.contains("may have taken effect: up.pay"), is_in_doubt, "{said}");
    }
}

#[test]
fn a_write_whose_answer_reads_as_an_error_can_be_corrected() {
    let project = crate::support::Project::empty();
    project.write(
        "tools.json",
        &json!({"tools": [{"name": "sql", "inputSchema": {"type": "object"}}]}).to_string(),
    );
    let mut upstream = crate::support::test_upstream();
    upstream["args"].as_array_mut().unwrap().extend(["--catalog".into(), "tools.json".into()]);
    project.write("home/config.json", &json!({"mcpServers": {"db": upstream}}).to_string());
    let mut server = project.serve(&[]);
    let id = resume_id(
        &server.execute("javascript", "await servers.db.sql({error: 'no such table'}); throw 1").error(),
    );
    let mut corrected =
        json!({"code": "await servers.db.sql({row: 1}); await servers.db.sql({row: 2})", "resume": id});
    assert_has(&server.call("execute_code", corrected.clone()).error(), "`notDone: [1]`");
    corrected["notDone"] = json!([1]);
    server.call("execute_code", corrected).ok();
}
