//! Upstream servers as the binary's user meets them: deaths, exits, TLS and logins.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Background, Project, Ran, assert_has, eventually, is_alive, repo, signal, test_upstream,
};

/// The test upstream over HTTP as the server `test`.
pub fn remote(project: &Project, flags: &[&str]) -> Background {
    let mut command = project.program("python3");
    command.arg(repo("fixtures/upstream/remote.py")).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut remote = Background(command.spawn().unwrap());
    let url = BufReader::new(remote.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.write("home/config.json", &json!({"mcpServers": {"test": {"url": url}}}).to_string());
    remote
}

#[test]
fn a_server_that_is_slow_to_wake_is_not_taken_for_an_older_one() {
    let project = Project::empty();
    // rmcp by itself waits ten seconds.
    let _remote = remote(&project, &["--era", "modern", "--wake-delay", "11"]);
    let ran = project.cli(&["run", "-e", "return (await servers.test.echo({n: 2})).n"]).exits(0);
    assert_eq!(ran.stdout, "2\n");
}

#[test]
fn a_hundred_deaths_fail_a_hundred_calls_and_repeat_none() {
    let project = Project::new(json!({}));
    let code = "
        const outcomes = new Set();
        for (let n = 0; n < 100; n++) {
            const death = await servers.test.die({record: `fatal ${n}`}).catch(error => error.kind);
            const {written} = await servers.test.write({record: `next ${n}`});
            outcomes.add(`${death} ${written}`);
        }
        return [...outcomes]";
    assert_eq!(project.run("js", code, &[])["value"], json!(["unavailable 1"]));
    let expected: Vec<_> = (0..100).flat_map(|n| [format!("fatal {n}"), format!("next {n}")]).collect();
    assert_eq!(project.writes(), expected);
}

#[test]
fn a_server_that_cannot_start_costs_only_itself() {
    let mut broken = test_upstream();
    broken["args"]
        .as_array_mut()
        .unwrap()
        .extend(["--exit-at-start", "--stderr", "bad key s3cret-token-value"].map(Value::from));
    broken["env"] = json!({"API_TOKEN": "s3cret-token-value"});
    let project = Project::with_config(&json!({"mcpServers": {"broken": broken, "test": test_upstream()}}));
    let code =
        "return [await servers.broken.count({}).catch(error => error.message), await servers.test.count({})]";
    let value = &project.run("js", code, &[])["value"];
    assert_has(value[0].as_str().unwrap(), "The end of its stderr:\nbad key [redacted:credential]");
    assert_eq!(value[1]["count"], 1);
}

/// Its server has a child, and ignores both SIGTERM and the end of its input.
fn stubborn_project() -> Project {
    let mut entry = test_upstream();
    entry["args"].as_array_mut().unwrap().extend(["--stubborn", "--child"].map(Value::from));
    Project::with_config(&json!({"mcpServers": {"test": entry}}))
}

const PIDS: &str = "console.log(JSON.stringify(await servers.test.pid({})))";

fn assert_ends(process: &mut Child, pids: &Value) {
    eventually("wasm-exec has ended", || process.try_wait().unwrap().is_some());
    eventually("its descendants have ended", || !is_alive(&pids["pid"]) && !is_alive(&pids["child"]));
}

#[test]
fn serve_leaves_no_process_behind() {
    for ending in [None, Some(Signal::INT), Some(Signal::TERM)] {
        let project = stubborn_project();
        let mut server = project.serve(&[]);
        let pids: Value = serde_json::from_str(&server.execute("javascript", PIDS).ok()).unwrap();
        assert!(is_alive(&pids["pid"]) && is_alive(&pids["child"]));
        server.begin_call("execute_code", json!({"code": "await servers.test.hang({})"}));
        match ending {
            Some(name) => signal(&server.child, name),
            None => drop(server.child.stdin.take()),
        }
        assert_ends(&mut server.child, &pids);
    }
}

fn start_hanging_run(project: &Project) -> (Background, Value) {
    let mut command = project.command(&["run", "-e", &format!("{PIDS}; await servers.test.hang({{}})")]);
    let mut run = Background(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let line = BufReader::new(run.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let pids: Value = serde_json::from_str(&line).unwrap();
    assert!(is_alive(&pids["pid"]));
    (run, pids)
}

#[test]
fn run_leaves_no_process_behind() {
    let project = stubborn_project();
    let pids = project.cli(&["run", "-e", PIDS]).exits(0).json();
    assert!(!is_alive(&pids["pid"]));
    for name in [Signal::INT, Signal::TERM] {
        let (mut run, pids) = start_hanging_run(&project);
        signal(&run.0, name);
        assert_ends(&mut run.0, &pids);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_does_not_outlive_sigkill() {
    let mut entry = test_upstream();
    entry["args"].as_array_mut().unwrap().push("--stubborn".into());
    let project = Project::with_config(&json!({"mcpServers": {"test": entry}}));
    let (run, pids) = start_hanging_run(&project);
    drop(run);
    eventually("the server has ended", || !is_alive(&pids["pid"]));
}

#[cfg(target_os = "linux")]
#[test]
fn tls_needs_a_trusted_certificate() {
    let project = Project::empty();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem \
        -out certificate.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Ran::of(project.program("openssl").args(request.split_whitespace())).exits(0);
    let _remote = remote(&project, &["--tls", "certificate.pem", "key.pem"]);
    let mut run = project.command(&["run", "-e", "return (await servers.test.count({})).count"]);
    assert_has(&Ran::of(&mut run).exits(1).stderr, "certificate");
    assert_eq!(Ran::of(run.env("SSL_CERT_FILE", "certificate.pem")).exits(0).stdout, "1\n");
}

#[test]
fn a_login_lets_scripts_in_and_keeps_its_token_from_them() {
    let project = Project::empty();
    let _remote = remote(&project, &["--oauth", "3600"]);
    let run = ["run", "-e", "console.log(await servers.test.echo({http: 'authorization'}))"];
    assert_has(&project.cli(&run).exits(1).stderr, "run `wasm-exec login test`");
    assert_has(&project.cli(&["login", "tset"]).exits(125).stderr, "no server `tset`");

    let login =
        Ran::of(project.command(&["login", "test"]).env("BROWSER", repo("fixtures/upstream/browser.py")))
            .exits(0);
    assert_has(&login.stderr, "/authorize?");
    assert_has(&login.stdout, "Logged in to `test`");
    assert_eq!(project.cli(&run).exits(0).stdout, "Bearer [redacted:credential]\n");
}

#[test]
fn a_server_on_this_machine_is_reached_without_the_proxy() {
    let project = Project::empty();
    let _remote = remote(&project, &["--oauth", "0"]);
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let behind_proxy = |args: &[&str]| {
        let mut command = project.command(args);
        command.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
        command.env_remove("NO_PROXY").env_remove("no_proxy").env_remove("http_proxy");
        // The test's browser is no part of the product, and would use the proxy.
        let browser = format!(
            "#!/bin/sh\nHTTP_PROXY= exec '{}' \"$@\"",
            repo("fixtures/upstream/browser.py").display()
        );
        let browser = project.write("browser", &browser);
        std::fs::set_permissions(&browser, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        Ran::of(command.env("BROWSER", browser)).exits(0)
    };
    behind_proxy(&["login", "test"]);
    assert_eq!(behind_proxy(&["run", "-e", "return (await servers.test.count({})).count"]).stdout, "1\n");
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn a_url_that_leads_back_to_the_server_itself_is_refused() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let project =
        Project::with_config(&json!({"mcpServers": {"me": {"url": format!("http://{address}/mcp")}}}));
    let mut server = project
        .command(&["serve", "--no-auth", "--http", &address])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    crate::support::eventually("it listens", || std::net::TcpStream::connect(&address).is_ok());
    // Another process may call it. Its own call to itself is what fails.
    let ran = project.cli(&[
        "run",
        "-e",
        "await servers.me.execute_code({code: 'await servers.me.list_mcp_tools()'})",
    ]);
    server.kill().unwrap();
    server.wait().unwrap();
    crate::support::assert_has(&ran.stderr, "points back at wasm-exec itself");
}
