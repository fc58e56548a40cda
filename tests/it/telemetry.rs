//! Spans, and the trace context that is passed upstream.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::http::site::Site;
use crate::serve::scene::{Scene, stdout_of};
use crate::support::{Background, assert_has, repo, tool};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENT_SPAN: &str = "00f067aa0ba902b7";
const SHOW_PARENT: &str = "(await servers.up.echo({show: '_meta'})).traceparent";

fn parent() -> String {
    format!("00-{TRACE}-{CLIENT_SPAN}-01")
}

fn collector(scene: &Scene) -> Option<(Background, String)> {
    let mut command = scene.program(tool("venv/bin/python")?);
    command.arg(repo("tests/clients/collector.py")).arg("spans").stdout(Stdio::piped());
    let mut child = Background(command.spawn().unwrap());
    let address = BufReader::new(child.0.stdout.take()?).lines().next()?.unwrap();
    Some((child, address))
}

#[test]
fn a_run_is_one_trace_from_the_client_to_the_upstream() {
    let scene = Scene::new(json!({}));
    let Some((_collector, address)) = collector(&scene) else { return };
    let mut serve = scene.server();
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", address);
    let site = Site::open(serve);
    let code = format!("await servers.up.fail({{message: 'marzipan'}}).catch(String); {SHOW_PARENT}");
    let body = json!({"code": code}).to_string();
    let seen_upstream =
        site.send("/execute", &[("traceparent", &parent())], Some(body)).json()["value"].take();
    drop(site);

    let spans = scene.json_lines("spans");
    let [failed, call, run] = &spans[..] else { panic!("{spans:?}") };
    let outline =
        |span: &Value| json!([span["name"], span["trace"], span["parent"], span["kind"], span["failed"]]);
    assert_eq!(outline(run), json!(["tools/call execute_code", TRACE, CLIENT_SPAN, 2, false]));
    assert_eq!(outline(call), json!(["tools/call echo", TRACE, run["id"], 3, false]));
    assert_eq!(outline(failed), json!(["tools/call fail", TRACE, run["id"], 3, true]));
    assert_eq!(seen_upstream, format!("00-{TRACE}-{}-01", call["id"].as_str().unwrap()));
    assert_eq!((&call["service.name"], &call["gen_ai.tool.name"]), (&json!("wasm-exec"), &json!("echo")));
    assert!(!scene.read("spans").contains("marzipan"));
}

#[test]
fn a_run_that_waits_for_a_person_is_one_trace_and_logs_no_cancelled_call() {
    let scene = Scene::new(json!({"policy": {"approve": ["up.echo"], "audit": "../audit.jsonl"}}));
    let Some((_collector, address)) = collector(&scene) else { return };
    let mut serve = scene.server();
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", address);
    let site = Site::open(serve);
    let id = site.submit("", "await servers.up.echo({})");
    let call = site.run_when("", &id, "waiting")["approval"]["call"].take();
    site.ask("", &format!("POST /runs/{id}/approval"), json!({"call": call, "approve": true}));
    site.run_when("", &id, "done");
    drop(site);

    let spans = scene.json_lines("spans");
    assert!(
        spans.iter().all(|span| span["trace"] == spans[0]["trace"] && span["failed"] == false),
        "{spans:?}"
    );
    assert!(spans.iter().any(|span| !span["wasm_exec.paused"].is_null()), "{spans:?}");
    let calls = scene.json_lines("audit.jsonl").into_iter().filter(|line| line["event"] == "call");
    assert_eq!(calls.map(|line| line["outcome"].clone()).collect::<Vec<_>>(), ["ok"]);
}

#[test]
fn content_is_in_spans_on_request() {
    let scene = Scene::new(json!({}));
    let Some((_collector, address)) = collector(&scene) else { return };
    let mut run = scene.wasm_exec(&["run", "-e", "await servers.up.echo({cake: 'marzi' + 'pan'})"]);
    run.env("OTEL_EXPORTER_OTLP_ENDPOINT", address).env("TRACEPARENT", parent());
    stdout_of(run.env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"));
    let call = &scene.json_lines("spans")[0];
    assert_eq!(call["trace"], TRACE);
    assert_has(call["gen_ai.tool.call.arguments"].as_str().unwrap(), "marzipan");
}

#[test]
fn the_context_is_passed_on_when_nothing_is_exported() {
    let scene = Scene::new(json!({}));
    let params = json!({"name": "execute_code", "arguments": {"code": SHOW_PARENT}, "_meta": {"traceparent": parent()}});
    assert_has(&scene.serve(&[]).request("tools/call", params).to_string(), &parent());
}
