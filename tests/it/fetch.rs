//! `fetch()` and Python's HTTP libraries, on granted URLs.

use serde_json::{Value, json};

use crate::packages::published::add;
use crate::support::{Api, Project, Ran, assert_has, repo, resume_id, test_upstream, tool};

const PYTHON_ENGINES: [&str; 2] = ["rustpython", "cpython"];

const JS_ATTEMPTS: &str = "
const outcomes = [];
for (const [method, url, headers] of mcp.input)
  outcomes.push(await fetch(url, {method, headers}).then(response => response.text(), error => `${error}`));
outcomes";
const PYTHON_ATTEMPTS: &str = "
from urllib.request import Request, URLError, urlopen
def attempt(method, url, headers):
    try:
        return urlopen(Request(url, None, headers, method=method)).read().decode()
    except URLError as error:
        return str(error)
[attempt(*each) for each in mcp.input]";

/// A method, a URL, headers, and part of the body or the error that must come of them.
type Attempt<'a> = (&'a str, String, Value, &'a str);

#[track_caller]
fn assert_outcomes(api: &Api, flags: &[&str], attempts: &[Attempt]) {
    let input = json!(attempts.iter().map(|each| json!([each.0, each.1, each.2])).collect::<Vec<_>>());
    for (language, code) in [("js", JS_ATTEMPTS), ("python", PYTHON_ATTEMPTS)] {
        let report = api.project.run(language, code, &[&["--input", &input.to_string()], flags].concat());
        assert_eq!(report["ok"], true, "{report}");
        for (index, (.., expected)) in attempts.iter().enumerate() {
            assert_has(report["value"][index].as_str().unwrap(), expected);
        }
    }
}

fn targets(api: &Api) -> Vec<String> {
    api.requests().iter().map(|request| request["target"].as_str().unwrap().to_owned()).collect()
}

/// Two origins with everything granted, for the programs in `fixtures/fetch`.
struct Programs {
    api: Api,
    other: Api,
}

impl Programs {
    fn start() -> Self {
        Self { api: Api::start(), other: Api::start() }
    }

    fn configure(&self, settings: Value) {
        let entry = json!({"fetch": [self.api.origin, self.other.origin], "methods": ["GET", "POST", "PUT", "PATCH"]});
        self.api.configure(json!({"api": entry}), settings);
    }

    /// Puts the program in the project, and gives what Node or CPython prints for it.
    fn prepare(&self, name: &str) -> String {
        let read = |name: &str| std::fs::read_to_string(repo("fixtures/fetch").join(name)).unwrap();
        let code = read(name).replace("ORIGIN", &self.api.origin).replace("OTHER", &self.other.origin);
        self.api.project.write(name, &code);
        read(&format!("{name}.out"))
    }

    #[track_caller]
    fn assert_runs_and_replays(&self, name: &str) {
        let (expected, project) = (self.prepare(name), &self.api.project);
        let report = project.cli(&["run", "--json", "--record", "trace.jsonl", name]).json();
        assert_eq!((&report["error"], &report["notes"]), (&Value::Null, &Value::Null), "{report}");
        assert_eq!((report["stdout"].as_str().unwrap(), &report["stderr"]), (&*expected, &json!("")));
        let sent = self.api.requests().len();
        assert_eq!(project.cli(&["replay", "trace.jsonl"]).exits(0).stdout, expected);
        assert_eq!(self.api.requests().len(), sent);
    }

    #[track_caller]
    fn assert_runs_natively(&self, interpreter: impl AsRef<std::ffi::OsStr>, name: &str) {
        let expected = self.prepare(name);
        let mut command = self.api.project.program(interpreter);
        assert_eq!(Ran::of(command.arg(name).env("no_proxy", "*")).exits(0).stdout, expected);
    }
}

#[test]
fn fetch_gives_what_it_gives_on_node() {
    let programs = Programs::start();
    programs.configure(json!({}));
    programs.assert_runs_and_replays("fetch.mjs");
    if let Some(node) = tool("node/bin/node") {
        programs.assert_runs_natively(node, "fetch.mjs");
    }
}

#[test]
fn urllib_gives_what_it_gives_on_cpython() {
    let programs = Programs::start();
    for engine in PYTHON_ENGINES {
        programs.configure(json!({"python": engine}));
        programs.assert_runs_and_replays("with_urllib.py");
    }
    programs.assert_runs_natively(test_upstream()["command"].as_str().unwrap(), "with_urllib.py");
}

#[test]
fn axios_gives_what_it_gives_on_node() {
    let programs = Programs::start();
    programs.configure(json!({}));
    let Some(added) = add(&programs.api.project, "--npm", &["axios@1.23.0"]) else { return };
    added.exits(0);
    programs.assert_runs_and_replays("axios.mjs");
    let refused = format!("await require('axios').delete('{}')", programs.api.origin);
    assert_has(&programs.api.error(&refused), "add \"DELETE\" to the `methods`");
}

#[test]
fn requests_and_httpx_give_what_they_give_on_cpython() {
    let (programs, packages) = (Programs::start(), ["requests==2.34.2", "httpx==0.29.0"]);
    let Some(added) = add(&programs.api.project, "--python", &packages) else { return };
    added.exits(0);
    let secure = format!("https://127.0.0.1:{}/", programs.api.port);
    let refused = "
import httpx, requests, urllib.request
def attempt(get, **options):
    try:
        get(mcp.input, **options)
    except Exception as error:
        return f'{type(error).__name__} {f'GET {mcp.input} is not granted' in str(error)}'
[*map(attempt, (urllib.request.urlopen, requests.get, httpx.get)), attempt(httpx.get, verify='own.pem')]";
    for engine in PYTHON_ENGINES {
        programs.configure(json!({"python": engine, "packages": {"python": packages}}));
        programs.assert_runs_and_replays("with_requests.py");
        programs.assert_runs_and_replays("with_httpx.py");
        assert_eq!(
            programs.api.project.run("python", refused, &["--input", &json!(secure).to_string()])["value"],
            json!([
                "URLError True",
                "ConnectionError True",
                "ConnectError True",
                "NotImplementedError False"
            ])
        );
    }
}

#[test]
fn only_what_is_granted_is_sent() {
    let api = Api::start();
    let at = |path: &str| format!("{}{path}", api.origin);
    let servers = json!({
        "wiki": {"fetch": at("/api/"), "headers": {"X-Key": "wiki-secret-value"}},
        "open": {"fetch": at("/open/")},
    });
    api.configure(servers, json!({}));
    let get = |path: &str, expected| ("GET", at(path), json!({}), expected);
    let mut refused = vec![
        ("POST", at("/api/a"), json!({}), "add \"POST\" to the `methods` of the server `wiki`"),
        ("GET", at("/api/a"), json!({"Host": "other.example"}), "cannot set the header `host`"),
        ("GET", at("/api/a"), json!({"X-Key": "mine"}), "`x-key` is set by the config"),
    ];
    let outside = ["/x", "/apiary", "/api/../x", "/api/%2e%2e/x", "/api/..%2fx", "/api/..;/x", "/api/..\\x"];
    refused.extend(outside.map(|path| get(path, "is not granted")));
    assert_outcomes(&api, &[], &refused);
    assert_eq!(targets(&api), [] as [&str; 0]);

    let redirects = [
        get("/api/reply?status=302&Location=/x", "/x is not granted"),
        get("/api/reply?status=302&Location=/open/a", "\"target\": \"/open/a\""),
        get("/open/reply?status=302&Location=/api/a", "\"target\": \"/api/a\""),
    ];
    assert_outcomes(&api, &[], &redirects);
    for (request, target) in api.requests().iter().zip(targets(&api)) {
        assert_ne!(target, "/x");
        assert_eq!(
            request["headers"]["x-key"] == "wiki-secret-value",
            target.starts_with("/api/"),
            "{request}"
        );
    }
}

#[test]
fn a_scripts_own_credentials_stay_with_their_origin() {
    let programs = Programs::start();
    programs.configure(json!({}));
    let url = format!("{}/reply?status=302&Location={}/there", programs.api.origin, programs.other.origin);
    let headers = json!({"Authorization": "mine", "Cookie": "a=1", "X-A": "1"});
    assert_outcomes(&programs.api, &[], &[("GET", url, headers, "\"x-a\": \"1\"")]);
    for request in programs.other.requests() {
        assert!(
            ["authorization", "cookie"].iter().all(|name| request["headers"][name].is_null()),
            "{request}"
        );
    }
}

#[test]
fn an_entrys_headers_replace_a_librarys_and_its_credential_is_never_seen() {
    let api = Api::start();
    let headers = json!({"Authorization": "Bearer wiki-secret-value", "User-Agent": "ours", "Accept": "a/b", "Content-Type": "c/d"});
    api.configure(json!({"api": {"fetch": api.origin, "methods": ["POST"], "headers": headers}}), json!({}));
    let js = "await (await fetch(mcp.input, {method: 'POST', body: 'last'})).json()";
    let python = "import json, urllib.request\njson.load(urllib.request.urlopen(mcp.input, b'last'))";
    for (language, code) in [("js", js), ("python", python)] {
        let flags = ["--input", &json!(api.origin).to_string(), "--record", "trace.jsonl"];
        let report = api.project.run(language, code, &flags);
        // Redaction has changed the body's length, and it is still whole.
        assert_eq!(report["value"]["body"], "last", "{report}");
        assert!(!format!("{report}{}", api.project.read("trace.jsonl")).contains("wiki-secret-value"));
        let seen = api.requests().pop().unwrap();
        for (name, value) in headers.as_object().unwrap() {
            assert_eq!(&seen["headers"][name.to_lowercase()], value);
        }
    }
}

#[test]
fn a_wildcard_never_reaches_this_machine() {
    let api = Api::start();
    let at = |host: &str| format!("http://{host}:{}/", api.port);
    let private =
        ["127.0.0.1", "localhost", "2130706433", "0x7f.1"].map(|host| (host, "private or loopback"));
    // Whether this name is found depends on the machine.
    for (pattern, hosts) in [("*", &private[..]), ("*.localhost", &[("app.localhost", "server `web`")])] {
        api.configure(json!({"web": {"fetch": at(pattern)}}), json!({}));
        let attempts: Vec<_> =
            hosts.iter().map(|&(host, error)| ("GET", at(host), json!({}), error)).collect();
        assert_outcomes(&api, &[], &attempts);
    }
    assert_eq!(targets(&api), [] as [&str; 0]);
}

#[test]
fn the_policy_and_the_limits_apply() {
    let api = Api::start();
    let servers = json!({"api": {"fetch": api.origin, "methods": ["GET", "POST", "PUT"]}});
    let policy = json!({"deny": ["api.put"], "approve": ["api.post"]});
    api.configure(servers.clone(), json!({"policy": policy, "limits": {"maxMessage": "1MiB"}}));
    let attempt =
        |method, path: &str, expected| (method, format!("{}{path}", api.origin), json!({}), expected);
    let attempts = [
        attempt("PUT", "/write", "policy"),
        attempt("POST", "/write", "approv"),
        attempt("GET", "/reply?body=a&repeat=1100000", "maxMessage"),
        attempt("GET", "/reply?body=a&repeat=5000", "aaaa"),
    ];
    assert_outcomes(&api, &[], &attempts);
    api.configure(servers, json!({}));
    assert_outcomes(
        &api,
        &["--read-only"],
        &[attempt("POST", "/write", "read-only"), attempt("GET", "/a", "/a")],
    );
    assert!(!targets(&api).contains(&"/write".to_owned()));
}

#[test]
fn the_model_is_told_what_is_granted() {
    let description = |project: &Project| project.serve(&[]).request("tools/list", json!({})).to_string();
    assert_has(&description(&Project::new(json!({}))), "No network.");
    let entry = json!({"fetch": "https://wiki.example/api/", "methods": ["GET", "POST", "PUT"]});
    let config = json!({"mcpServers": {"wiki": entry}, "wasmExec": {"policy": {"deny": ["wiki.put"]}}});
    assert_has(
        &description(&Project::with_config(&config)),
        "only https://wiki.example/api/ (GET,HEAD,POST)",
    );
}

#[test]
fn a_resumed_run_does_not_upload_again() {
    let programs = Programs::start();
    programs.configure(json!({}));
    let upload = format!(
        "const body = new FormData(); body.append('a', new Blob(['b']));
         await fetch('{}/upload', {{method: 'POST', body}});",
        programs.api.origin
    );
    let mut server = programs.api.project.serve(&[]);
    let failed = server.execute("javascript", &format!("{upload} throw new Error()")).error();
    server.call("execute_code", json!({"code": upload, "resume": resume_id(&failed).unwrap()})).ok();
    assert_eq!(targets(&programs.api), ["/upload"]);
}

#[test]
fn a_forgotten_await_is_noticed() {
    let programs = Programs::start();
    programs.configure(json!({}));
    let error = programs.api.error(&format!("fetch('{}').json()", programs.api.origin));
    assert_has(&error, "The promise from `fetch` was asked for `json`: put `await` before the call");
}

#[test]
fn a_timeout_does_not_fire_at_once_in_a_deterministic_run() {
    let programs = Programs::start();
    programs.configure(json!({}));
    let js = "(await fetch(mcp.input, {signal: AbortSignal.timeout(30000)})).status";
    let python = "import urllib.request\nurllib.request.urlopen(mcp.input, timeout=30).status";
    for (language, code) in [("js", js), ("python", python)] {
        let flags = ["--deterministic", "--input", &json!(programs.api.origin).to_string()];
        let report = programs.api.project.run(language, code, &flags);
        assert_eq!(report["value"], 200, "{report}");
    }
}

#[test]
fn private_values_are_found_in_any_charset_and_go_back_encoded() {
    let api = Api::start();
    let web =
        json!({"fetch": api.origin, "methods": ["GET", "POST"], "headers": {"X-Key": "s3cret-key-value-91"}});
    api.configure(json!({"web": web}), json!({"policy": {"mask": ["email"]}}));
    let value = api.value(&format!(
        "const texts = [], secret = 'Ren\\xe9 a+b@example.com s3cret-key' + '-value-91';
        for (const [charset, encoding] of [['iso-8859-1', 'latin1'], ['utf-16le', 'utf16le']]) {{
            const query = new URLSearchParams({{base64: Buffer.from(secret, encoding).toString('base64'), 'Content-Type': `text/csv; charset=${{charset}}`}});
            texts.push(Buffer.from(await (await fetch(`{0}/reply?${{query}}`)).arrayBuffer()).toString(encoding));
        }}
        const email = texts[0].split(' ')[1];
        await fetch(`{0}/echo?raw=${{email}}&${{new URLSearchParams({{email}})}}`, {{method: 'POST', body: new URLSearchParams({{email}})}});
        texts",
        api.origin
    ));
    for text in value.as_array().unwrap().iter().map(|text| text.as_str().unwrap()) {
        assert!(
            text.starts_with("René [masked:EMAIL:") && text.ends_with("] [redacted:credential]"),
            "{text}"
        );
    }
    let (sent, email) = (api.requests().pop().unwrap(), "a%2Bb%40example%2Ecom");
    assert_eq!(sent["target"], format!("/echo?raw={email}&email={email}"));
    assert_eq!(sent["body"], format!("email={email}"));
}
