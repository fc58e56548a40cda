//! `wasm-exec serve --http`.

mod browser;
mod outside;
pub mod site;

use std::io::Write;
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use self::site::Site;
use crate::serve::scene::{Scene, assert_all, exit_of, stdout_of, until};
use crate::serve::wire::{NEW, OLD, Wire, text};
use crate::support::{Project, eventually, signal};

const WRITE: &str = "await servers.up.write({record: 1})";
const WRITE_AND_HANG: &str = "await Promise.all([servers.up.hang({}), servers.up.write({record: 1})])";

fn mcp_call(code: &str) -> Value {
    let params = json!({"name": "execute_code", "arguments": {"code": code}});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
}

/// Sends a request and leaves it unanswered. Dropping the connection hangs up.
fn leave_open(site: &Site, path: &str, body: Value) -> TcpStream {
    let (mut connection, body) = (TcpStream::connect(&site.address).unwrap(), body.to_string());
    let headers =
        "Host: localhost\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
    write!(connection, "POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    connection
}

/// Fails unless the value fits the named schema of the server's own OpenAPI document.
pub fn assert_documented(site: &Site, schema: &str, value: &Value) {
    let mut document = site.get("/openapi.json").json();
    document["$ref"] = format!("#/components/schemas/{schema}").into();
    jsonschema::validate(&document, value).unwrap();
}

#[test]
fn a_file_that_a_run_left_is_a_download() {
    let project = Project::empty();
    let site = Site::open(project.command(&["serve"]));
    let report =
        site.execute("require('fs').mkdirSync('a'); require('fs').writeFileSync('a/page.html', '<b>')");
    let files = format!("/runs/{}/files", report["id"].as_str().unwrap());
    let answer = site.get(&format!("{files}/a/page.html"));
    assert_eq!(
        (answer.body.as_str(), answer.headers["content-disposition"].to_str().unwrap()),
        ("<b>", "attachment")
    );
    assert_eq!(site.get(&format!("{files}/..%2F..%2Fengines")).status, 404);
}

#[test]
fn an_mcp_client_that_hangs_up_gives_up_its_turn() {
    let project = Project::new(json!({"limits": {"maxRuns": 1}}));
    let site = Site::open(project.command(&["serve"]));
    let accept = ("accept", "application/json, text/event-stream");
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string();
    let opened = site.send("/mcp", &[accept, ("content-type", "application/json")], Some(hello));
    let session = format!("mcp-session-id: {}\r\n", opened.headers["mcp-session-id"].to_str().unwrap());
    for (writes, session) in [(1, session.as_str()), (2, "")] {
        let code = "await servers.test.write({record: 1}); await servers.test.hang()";
        let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "execute_code", "arguments": {"code": code}}}).to_string();
        let mut connection = TcpStream::connect(&site.address).unwrap();
        let headers = format!(
            "host: {}\r\n{}: {}\r\ncontent-type: application/json\r\n{session}",
            site.address, accept.0, accept.1
        );
        let request = format!("POST /mcp HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{call}", call.len());
        connection.write_all(request.as_bytes()).unwrap();
        eventually("it has the turn", || project.writes().len() == writes);
        drop(connection);
        assert_eq!(site.post("/execute", json!({"code": "6 * 7", "timeout": 60_000})).json()["value"], 42);
    }
}

#[test]
fn the_api_runs_searches_and_counts() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.server());
    assert_eq!(site.get("/health").json()["status"], "ok");
    let code = "print('hi')\nawait servers.up.echo(n=0.5)";
    let report = site.post("/execute", json!({"code": code, "language": "python"})).json();
    assert_eq!((&report["stdout"], &report["value"]), (&json!("hi\n"), &json!({"n": 0.5})), "{report}");
    assert_documented(&site, "Report", &report);
    let failed = site.execute("\nawait servers.nowhere.echo({})");
    assert_eq!((&failed["ok"], &failed["error"]["line"]), (&json!(false), &json!(2)), "{failed}");
    assert_documented(&site, "Report", &failed);

    let found = site.get("/tools/search?query=counter&server=&detail=full&limit=1").json();
    assert_all(found["matches"][0]["signature"].as_str().unwrap(), &["servers.up.count("]);
    assert_documented(&site, "Found", &found);
    assert_eq!(site.get("/servers").json()["servers"][0]["status"]["state"], "ready");

    let metrics = site.get("/metrics").body;
    let runs = r#"wasm_exec_runs_total{language="python",outcome="ok"} 1"#;
    assert_all(&metrics, &[runs, r#"wasm_exec_tool_calls_total{server="up",outcome="ok"} 1"#]);
    assert!(!metrics.contains("nowhere"));
}

#[test]
fn bad_requests_say_what_is_wrong() {
    let scene = Scene::new(json!({"limits": {"maxScript": "1KiB"}}));
    let site = Site::open(scene.server());
    let cases = [
        ("/execute", Some("{".to_owned()), 400, "line 1"),
        ("/execute", Some(format!(r#"{{"code":{}"#, "[".repeat(10_000))), 400, "recursion"),
        ("/execute", Some(r#"{"script": "1"}"#.to_owned()), 400, "`code`"),
        ("/execute", Some(" ".repeat(70_000)), 413, "limits.maxScript"),
        ("/mcp", Some(" ".repeat(70_000)), 413, "limits.maxScript"),
        ("/tools/search?detail=all", None, 400, "`full`"),
        ("/tools/search?server=down", None, 400, "down"),
        ("/traditional-mcp", Some(r#"{"query": "hi"}"#.to_owned()), 503, "OPENAI_API_KEY"),
        ("/runs/..%2Fconfig.json/trace", None, 404, "no such run"),
        ("/nothing", None, 404, "openapi.json"),
    ];
    for (path, body, status, expected) in cases {
        let answer = site.send(path, &[], body);
        assert_eq!(answer.status, status, "{path}: {}", answer.body);
        assert_all(answer.body.parse::<Value>().unwrap()["error"]["message"].as_str().unwrap(), &[expected]);
    }
    assert_eq!(site.send("/execute", &[], Some("\u{feff}{\"code\": \"2\"}\r\n".into())).json()["value"], 2);
}

#[test]
fn without_the_token_or_from_elsewhere_nothing_runs_and_nothing_is_read() {
    let scene = Scene::new(json!({}));
    let mut serve = scene.wasm_exec(&["serve", "--allow-host", "team.example"]);
    serve.env("WASM_EXEC_TOKEN", "open sesame\n");
    let site = Site::open(serve);
    let token = ("authorization", "Bearer open sesame");
    let run = site
        .send(
            "/execute",
            &[token],
            Some(json!({"code": "require('fs').writeFileSync('f', 'private'); 'private'"}).to_string()),
        )
        .json();

    let strangers = [
        (vec![], 401),
        (vec![("authorization", "Bearer open sesam")], 401),
        (vec![("authorization", "Basic  open sesame")], 401),
        (vec![token, ("origin", "https://evil.example")], 403),
        (vec![token, ("origin", "null")], 403),
        (vec![token, ("origin", "http://127.0.0.1:1")], 403),
        (vec![token, ("origin", "https://team.example:8443")], 403),
        (vec![token, ("host", "evil.example"), ("origin", "http://evil.example")], 403),
        (vec![token, ("host", "localhost.evil.example")], 403),
    ];
    let document = site.get("/openapi.json").json();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path.replace("{id}", run["id"].as_str().unwrap()).replace("{name}", "f");
        let is_public =
            operations.as_object().unwrap().values().all(|operation| operation["x-access"] == "public");
        let body = if path == "/mcp" { mcp_call(WRITE) } else { json!({"code": WRITE}) };
        let body = operations.get("post").map(|_| body.to_string());
        for (headers, status) in strangers.iter().filter(|(_, status)| !is_public || *status == 403) {
            let answer = site.send(&path, headers, body.clone());
            assert!(answer.status == *status && !answer.body.contains("private"), "{path} {headers:?}");
        }
    }
    assert_eq!(site.send("/", &[("host", "evil.example")], None).status, 403);
    assert!(scene.writes().is_empty());

    let own = site.url("");
    let friends = [
        vec![token, ("origin", own.as_str())],
        vec![token, ("origin", "https://team.example")],
        vec![token, ("host", "team.example:8080")],
    ];
    for headers in &friends {
        site.send("/mcp", headers, Some(mcp_call(WRITE).to_string())).json();
    }
    assert_eq!(scene.writes().len(), friends.len());
}

#[test]
fn on_loopback_a_token_is_made_and_kept_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let (scene, file) = (Scene::new(json!({})), "home/data/http-token");
    let mut tokens = Vec::new();
    for _ in 0..2 {
        let (site, link) = Site::with_own_token(scene.server());
        let token = scene.read(file).trim().to_owned();
        assert_eq!(link, site.url(&format!("/#token={token}")));
        assert_eq!(site.post("/execute", json!({"code": WRITE})).status, 401);
        let bearer = format!("Bearer {token}");
        site.send("/execute", &[("authorization", &bearer)], Some(json!({"code": WRITE}).to_string())).json();
        tokens.push(token);
    }
    assert_eq!((scene.writes().len(), &tokens[0]), (2, &tokens[1]));
    assert_eq!(scene.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let refusal = |command: &mut std::process::Command| crate::support::Ran::of(command).exits(125).stderr;
    let serve = || scene.wasm_exec(&["serve", "--http", "127.0.0.1:0"]);
    assert_all(&refusal(serve().arg("--no-auth").env("WASM_EXEC_TOKEN", "given")), &["contradict"]);
    scene.write(file, "\n");
    assert_all(&refusal(&mut serve()), &["damaged"]);
    std::fs::set_permissions(scene.path(file), std::fs::Permissions::from_mode(0o644)).unwrap();
    assert_all(&refusal(&mut serve()), &["other users can read"]);
}

#[test]
fn an_address_that_others_can_reach_needs_a_token() {
    let scene = Scene::new(json!({}));
    let output =
        scene.wasm_exec(&["serve", "--http", "0.0.0.0:0"]).env("WASM_EXEC_TOKEN", " ").output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert_all(&String::from_utf8_lossy(&output.stderr), &["WASM_EXEC_TOKEN"]);
    let waived = scene.wasm_exec(&["serve", "--no-auth", "--http", "0.0.0.0:0"]).output().unwrap();
    assert_eq!(waived.status.code(), Some(125));
}

#[test]
fn a_full_queue_turns_requests_away_and_hanging_up_frees_it() {
    let scene = Scene::new(json!({"limits": {"maxRuns": 1, "maxQueued": 1}}));
    let site = Site::open(scene.server());
    let running = leave_open(&site, "/execute", json!({"code": WRITE_AND_HANG}));
    until(|| scene.writes().len() == 1);
    std::thread::scope(|scope| {
        let queued = scope.spawn(|| site.post("/mcp", mcp_call(WRITE)).json());
        until(|| site.get("/metrics").body.contains("wasm_exec_requests_in_flight 2"));
        for answer in [site.post("/execute", json!({"code": WRITE})), site.post("/mcp", mcp_call(WRITE))] {
            assert_eq!((answer.status, answer.headers["retry-after"].to_str().unwrap()), (429, "1"));
        }
        site.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).json();
        assert_eq!(scene.writes().len(), 1);
        drop(running);
        assert_eq!(queued.join().unwrap()["result"]["isError"], false);
    });
    assert_eq!(scene.writes().len(), 2);
    assert_all(&site.get("/runs").body, &[r#""outcome":"cancelled""#]);
    until(|| site.get("/metrics").body.contains("wasm_exec_requests_in_flight 0"));
}

#[test]
fn closing_the_stream_cancels_a_run_and_only_its_client_is_told() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.server());
    let connection = leave_open(&site, "/mcp", mcp_call(WRITE_AND_HANG));
    until(|| scene.writes().len() == 1);
    drop(connection);
    until(|| site.get("/runs").body.contains("cancelled"));
    let other =
        site.send("/mcp", &[("x-forwarded-for", "192.0.2.7")], Some(mcp_call("1").to_string())).json();
    assert_eq!(text(&other["result"]), "1");
    assert_all(&text(&site.post("/mcp", mcp_call("1")).json()["result"]), &["was cancelled", "up.hang"]);
}

#[test]
fn only_a_server_that_keeps_state_opens_sessions() {
    let scene = Scene::new(json!({}));
    let hello =
        json!({"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello});
    for (arguments, has_session) in [(&["serve"][..], true), (&["serve", "--stateless"], false)] {
        let answer = Site::open(scene.wasm_exec(arguments)).post("/mcp", hello.clone());
        assert_eq!((answer.status, answer.headers.contains_key("mcp-session-id")), (200, has_session));
    }
}

#[test]
fn a_signal_lets_requests_finish_and_then_cancels_the_rest() {
    let scene = Scene::new(json!({}));
    let mut site = Site::open(scene.wasm_exec(&["serve", "--drain", "6s"]));
    let slow = format!("{WRITE}; await servers.up.sleep({{ms: 1500}}); return 'finished'");
    std::thread::scope(|scope| {
        let plain = scope.spawn(|| site.execute(&slow));
        let over_mcp = scope.spawn(|| site.post("/mcp", mcp_call(&slow)).json());
        let endless = scope.spawn(|| site.execute(WRITE_AND_HANG));
        until(|| scene.writes().len() == 3);
        signal(&site.child, Signal::TERM);
        until(|| TcpStream::connect(&site.address).is_err());
        assert_eq!(plain.join().unwrap()["value"], "finished");
        assert_eq!(text(&over_mcp.join().unwrap()["result"]), "finished");
        assert_eq!(endless.join().unwrap()["error"]["kind"], "cancelled");
    });
    assert_eq!(exit_of(&mut site.child).code(), Some(143));
}

#[test]
fn a_second_signal_ends_the_drain() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.wasm_exec(&["serve", "--drain", "1h"]));
    std::thread::scope(|scope| {
        let endless = scope.spawn(|| site.execute(WRITE_AND_HANG));
        until(|| scene.writes().len() == 1);
        signal(&site.child, Signal::INT);
        until(|| TcpStream::connect(&site.address).is_err());
        signal(&site.child, Signal::INT);
        assert_eq!(endless.join().unwrap()["error"]["kind"], "cancelled");
    });
}

#[test]
fn runs_are_listed_with_those_of_a_stdio_server_and_their_traces_replay() {
    let scene = Scene::new(json!({}));
    let mut wire = Wire::open(scene.wasm_exec(&["serve", "--record", "traces"]), NEW);
    wire.run("console.log('from stdio', (await servers.up.big({bytes: 4000})).length)");
    wire.hang_up();
    let trace = std::fs::read_dir(scene.path("traces")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(trace.with_file_name("junk").with_extension(trace.extension().unwrap()), "junk").unwrap();

    // The second server has no record folder, and knows the first one's run from its history.
    for (arguments, count) in [(&["serve", "--record", "traces"][..], 2), (&["serve"], 1)] {
        let site = Site::open(scene.wasm_exec(arguments));
        if count == 2 {
            site.execute("console.log('from http', (await servers.up.big({bytes: 4000})).length)");
        }
        let runs = site.get("/runs").json()["runs"].take();
        assert_eq!(runs.as_array().unwrap().len(), count, "{runs}");
        for (run, printed) in runs.as_array().unwrap().iter().zip(["from http 4000\n", "from stdio 4000\n"]) {
            let path = format!("/runs/{}", run["id"].as_str().unwrap());
            let run = site.get(&path).json();
            assert_eq!(
                (&run["report"]["stdout"], &run["report"]["calls"][0]["tool"]),
                (&json!(printed), &json!("big"))
            );
            assert!((950..1050).contains(&run["tokens_saved"].as_u64().unwrap()), "{run}");
            std::fs::write(scene.path("downloaded"), site.get(&format!("{path}/trace")).body).unwrap();
            assert_all(&stdout_of(&mut scene.wasm_exec(&["replay", "downloaded"])), &[printed]);
        }
    }
}

#[test]
fn the_calls_of_a_run_that_is_too_large_to_keep_still_open() {
    let scene = Scene::new(json!({}));
    let site = Site::open(scene.server());
    let code = "for (let n = 0; n < 9; n++) await servers.up.count({text: 'x'.repeat(4e6)});
        await servers.up.write({record: 'last\\u200b'})";
    let id = site.execute(code)["id"].take();
    let run = site.run_when("", id.as_str().unwrap(), "done");
    assert_eq!((&run["has_trace"], run["calls"].as_array().unwrap().len()), (&json!(false), 10));
    let arguments = |number: u8| {
        site.get(&format!("/runs/{}/calls/{number}", id.as_str().unwrap())).json()["arguments_text"].take()
    };
    assert_all(arguments(9).as_str().unwrap(), &["too large to keep whole"]);
    assert_all(arguments(10).as_str().unwrap(), &["last\\u200b"]);
}
