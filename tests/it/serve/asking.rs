//! Approvals and upstreams' questions, which reach the person by elicitation.

use serde_json::{Value, json};

use super::scene::{Scene, assert_all, until};
use super::wire::{ERAS, NEW, OLD, Wire, text};

const GUARDED_WRITE: &str =
    "await servers.up.count({}); await servers.up.write({record: 0.5}); return 'written'";

pub fn guarded() -> Scene {
    Scene::new(json!({"policy": {"approve": ["up.write"]}}))
}

pub fn approval() -> Value {
    json!({"action": "accept", "content": {}})
}

fn execution(code: &str) -> Value {
    json!({"name": "execute_code", "arguments": {"code": code}})
}

fn retry(code: &str, asked: &Value, answer: Value) -> Value {
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let mut params = execution(code);
    params["requestState"] = asked["requestState"].clone();
    params["inputResponses"] = json!({key: answer});
    params
}

/// Runs a script that asks one question. Returns the question's text and the result.
fn answer(wire: &mut Wire, code: &str, answer: Value) -> (String, Value) {
    wire.start(code);
    let first = wire.receive();
    let (question, mut last) = if first["method"] == "elicitation/create" {
        wire.write(json!({"jsonrpc": "2.0", "id": first["id"], "result": answer}));
        (&first, wire.receive())
    } else {
        let asked = &first["result"];
        assert_eq!(asked["resultType"], "input_required", "{first}");
        let question = asked["inputRequests"].as_object().unwrap().values().next().unwrap();
        (question, wire.request("tools/call", retry(code, asked, answer)))
    };
    (question["params"]["message"].as_str().unwrap().to_owned(), last["result"].take())
}

#[test]
fn a_guarded_call_waits_for_approval_and_the_script_runs_once() {
    for era in ERAS {
        let scene = guarded();
        let mut wire = Wire::open(scene.server(), era);
        let (_, declined) = answer(&mut wire, GUARDED_WRITE, json!({"action": "decline"}));
        assert!(declined["isError"] == true && scene.writes().is_empty(), "{declined}");

        let (question, approved) = answer(&mut wire, GUARDED_WRITE, approval());
        assert_all(&question, &["up.write", "0.5"]);
        assert_eq!((text(&approved), scene.writes()), ("written".into(), vec![json!(0.5)]));
        assert_eq!(wire.run("(await servers.up.count({})).count"), "3");
    }
}

#[test]
fn a_client_that_cannot_be_asked_is_denied_by_name_of_the_setting() {
    for era in ERAS {
        let scene = guarded();
        let result = Wire::with_capabilities(scene.server(), era, json!({}))
            .call("execute_code", json!({"code": GUARDED_WRITE}));
        assert_all(&text(&result), &["approve"]);
        assert!(result["isError"] == true && scene.writes().is_empty());
    }
}

#[test]
fn an_upstreams_question_reaches_the_client_with_numbers_intact() {
    for era in ERAS {
        let scene = Scene::new(json!({}));
        let code = "(await servers.up.ask({message: 'How tall?'})).content.height";
        let reply = json!({"action": "accept", "content": {"name": "Ada", "height": 1.65}});
        let (question, result) = answer(&mut Wire::open(scene.server(), era), code, reply);
        assert_all(&question, &["How tall?"]);
        assert_eq!(text(&result), "1.65");
    }
}

#[test]
fn a_handle_cannot_be_forged_moved_left_out_or_used_twice() {
    let scene = guarded();
    let mut wire = Wire::open(scene.server(), NEW);
    let asked = wire.request("tools/call", execution(GUARDED_WRITE))["result"].take();
    let genuine = retry(GUARDED_WRITE, &asked, approval());
    for (key, value) in [
        ("requestState", json!("0".repeat(32))),
        ("requestState", Value::Null),
        ("name", json!("search_tools")),
    ] {
        let mut forged = genuine.clone();
        forged[key] = value;
        assert_eq!(wire.request("tools/call", forged)["error"]["code"], -32602);
    }
    let mut unanswered = genuine;
    unanswered["inputResponses"] = json!({});
    let asked_again = wire.request("tools/call", unanswered)["result"].take();
    assert!(scene.writes().is_empty());

    let genuine = retry(GUARDED_WRITE, &asked_again, approval());
    assert_eq!(text(&wire.request("tools/call", genuine.clone())["result"]), "written");
    assert_eq!(wire.request("tools/call", genuine)["error"]["code"], -32602);
    assert_eq!(wire.run("(await servers.up.count({})).count"), "2");
}

#[test]
fn a_question_is_withdrawn_when_its_run_is_cancelled() {
    let scene = guarded();
    let mut wire = Wire::open(scene.server(), OLD);
    let id = wire.start(GUARDED_WRITE);
    let question = wire.receive();
    wire.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    let withdrawn = wire.receive();
    assert_eq!(withdrawn["method"], "notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], question["id"]);
    wire.write(json!({"jsonrpc": "2.0", "id": question["id"], "result": approval()}));
    until(|| wire.run("1").contains("was cancelled"));
    assert!(scene.writes().is_empty());
}
