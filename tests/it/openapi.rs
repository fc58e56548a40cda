//! OpenAPI documents as servers.

mod exactness;
mod gitea;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::support::{Api, Project, Ran, assert_has, repo, resume_id, tool};

/// The test API as the server `api`, whose entry also has these keys.
fn api_with(keys: Value) -> Api {
    let api = Api::start();
    let document = std::fs::read_to_string(repo("fixtures/upstream/api.yaml")).unwrap();
    api.project.write("home/api.yaml", &document.replace("PORT", &api.port.to_string()));
    let mut entry = json!({"openapi": "api.yaml", "headers": {"X-Key": "header-secret-1"}, "query": {"api_key": "query-secret-2"}});
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    api.configure(json!({"api": entry}), json!({"limits": {"maxMessage": "1MiB"}}));
    api
}

#[test]
fn each_sound_operation_is_a_tool() {
    let api = api_with(json!({}));
    let names = "items/get put_items_by_id_by_undeclared post_form upload read write readJson flakyRead flakyWrite me";
    assert_eq!(api.value("(await mcp.listTools('api')).join(' ')"), names);
    let doctor = api.project.cli(&["doctor"]).stdout;
    assert_has(&doctor, "`needsElsewhere`: it refers to `other.yaml#/p`, outside the document");
    assert_has(&doctor, "`patch_form`: it is not an object");

    let found = api.value("(await mcp.search('warehouse', {detail: 'full'}))[0].signature");
    for part in [
        "id: string",
        "id_query?: string",
        "GET /items/{id}/{undeclared}",
        "returns: {target: string, headers?: any}",
    ] {
        assert_has(found.as_str().unwrap(), part);
    }
    assert!(!found.to_string().contains("X-Key") && !found.to_string().contains("api_key"), "{found}");

    let put = |arguments| {
        format!("await servers.api.put_items_by_id_by_undeclared({{id: 'a', undeclared: 1, {arguments}}})")
    };
    assert_has(&api.error(&put("body: {name: 'x', children: [{name: 1}]}")), "children[0].name");
    assert_has(&api.error(&put("body: {name: 'x'}, colour: 'red'")), "colour");
    assert_eq!(api.requests(), [] as [Value; 0]);
    assert_has(
        api.value(&put("body: {name: 'x'}, body_query: 2"))["target"].as_str().unwrap(),
        "/items/a/1?body=2&",
    );

    if let Some(tsc) = tool("node_modules/.bin/tsc") {
        api.project.cli(&["generate", "--out", "typed"]).exits(0);
        let check = "\"$0\" --strict --noEmit --target esnext --module preserve typed/servers/*.ts typed/servers/*/*.ts";
        Ran::of(api.project.program("sh").args(["-c", check]).arg(tsc)).exits(0);
    }
}

#[test]
fn random_values_arrive_exactly_and_at_the_operations_path() {
    let pieces: Vec<&str> =
        "a|/|\\|.|..|%|%2F|%2e|?|#|&|=|+| |,|;|:|@|[|]|{id}|{undeclared}|\"|'|é|😀|\r\n|\t|\0"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(20);
    let mut text =
        || (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let calls: Vec<Value> = (0..400)
        .map(|_| json!({"id": text(), "undeclared": text(), "id_query": text(), "tags": [text(), text()], "pair": [text(), text()], "filter": {"k": text()}, "X-Note": text()}))
        .collect();
    let api = api_with(json!({}));
    let code = "const out = []; for (const call of mcp.input) out.push(await servers.api['items/get'](call).then(() => 'sent', error => error.kind)); out";
    let outcomes = api.project.run("js", code, &["--input", &json!(calls).to_string()])["value"].take();
    let sent: Vec<&Value> = calls
        .iter()
        .zip(outcomes.as_array().unwrap())
        .filter(|(_, outcome)| *outcome != "invalid_arguments")
        .map(|(call, _)| call)
        .collect();
    let requests = api.requests();
    assert!(sent.len() > 150 && sent.len() == requests.len(), "{} {}", sent.len(), requests.len());

    let decode = |text: &str| percent_decode_str(text).decode_utf8().unwrap().into_owned();
    for (call, request) in sent.into_iter().zip(requests) {
        let (path, query) = request["target"].as_str().unwrap().split_once('?').unwrap();
        assert_eq!(
            json!(path.split('/').map(decode).collect::<Vec<_>>()),
            json!(["", "items", call["id"], call["undeclared"]])
        );
        let pair = format!("{},{}", call["pair"][0].as_str().unwrap(), call["pair"][1].as_str().unwrap());
        assert_eq!(pair.matches(',').count(), 1);
        let expected = json!([
            ["id", call["id_query"]],
            ["tags", call["tags"][0]],
            ["tags", call["tags"][1]],
            ["pair", pair],
            ["filter[k]", call["filter"]["k"]],
            ["api_key", "query-secret-2"]
        ]);
        assert_eq!(json!(url::form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()), expected);
        let mut names: Vec<&String> = request["headers"].as_object().unwrap().keys().collect();
        names.sort();
        assert_eq!(
            json!(names),
            json!(["accept", "accept-encoding", "host", "user-agent", "via", "x-key", "x-note"])
        );
        assert_eq!(request["headers"]["x-note"], call["X-Note"]);
    }
    for (extra, refusal) in [("api_key: 'x'", "set by the config"), ("tags: 'x'", "an argument of its own")] {
        assert_has(
            &api.error(&format!(
                "await servers.api['items/get']({{id: 'a', undeclared: 1, extra: {{{extra}}}}})"
            )),
            refusal,
        );
    }
}

#[test]
fn bodies_are_sent_as_forms_files_and_bytes() {
    let api = api_with(json!({}));
    let form = api.value(
        "await servers.api.post_form({body: {a: 'x&y', list: [1, 2], meta: {k: ['v']}, other: {n: 1}}})",
    );
    assert_eq!(form["body"], "a=x%26y&list=1&list=2&meta%5Bk%5D%5B0%5D=v&other=%7B%22n%22%3A1%7D");
    let multipart = "await servers.api.post_form({contentType: 'multipart/form-data', body: {n: 1, file: {base64: '/wA=', filename: 'a\"\\r\\nb'}}})";
    let part = "name=\"file\"; filename=\"a%22%0D%0Ab\"\r\nContent-Type: application/octet-stream\r\n\r\n\\xff\0\r\n";
    assert_has(api.value(multipart)["body"].as_str().unwrap(), part);
    let upload = api.value("await servers.api.upload({body: {base64: '/wA=', mimeType: 'image/png'}})");
    assert_eq!(
        (&upload["body"], &upload["headers"]["content-type"]),
        (&json!("\\xff\0"), &json!("image/png"))
    );
    assert_has(&api.error("await servers.api.upload({body: '/wA='})"), "base64");
}

#[test]
fn a_reply_is_its_value_or_an_error_with_its_status() {
    let api = api_with(json!({}));
    let code = r#"
        const read = (type, query) => servers.api.read({query: {"Content-Type": type, ...query}});
        const failure = call => call.catch(error => [error.kind, error.status, error.message]);
        const raw = await mcp.callRaw("api", "read", {query: {status: 201, "X-Total": "7", "Set-Cookie": "a=b"}});
        return [
            await read("application/json", {body: '{"result": 1}', "Content-Encoding": "gzip"}),
            await read("text/plain; charset=latin1", {base64: "6Q=="}),
            await read("image/png", {base64: "/wA="}),
            await read("application/json", {status: 204}),
            await read("text/plain", {body: "header-secret-1 query-secret-2"}),
            [raw.status, raw.headers["x-total"], "set-cookie" in raw.headers],
            await failure(read("text/plain", {status: 404, body: "no such pet"})),
            (await failure(read("text/plain", {body: "x", repeat: 2e6, "Content-Encoding": "gzip"})))[0],
        ]"#;
    let expected = json!([
        {"result": 1}, "é", {"mimeType": "image/png", "base64": "/wA="}, null, "[redacted:credential] [redacted:credential]",
        [201, "7", false], ["failed", 404, "HTTP 404 Not Found: no such pet"], "too_large",
    ]);
    assert_eq!(api.value(code), expected);
    assert_has(
        &api.error("await servers.api.readJson({query: {body: '<html>Sign in'}})"),
        "not the JSON that was expected",
    );
    let python = "try:\n    await servers.api.read(query={'status': 418})\nexcept ToolError as error:\n    print(error.kind, error.status)";
    assert_eq!(api.project.run("python", python, &[])["stdout"], "failed 418\n");
}

#[test]
fn reads_are_retried_and_writes_never() {
    let api = api_with(json!({}));
    for query in ["status: 429, times: 2", "status: 503, times: 2, after: 'date'"] {
        assert_eq!(
            api.value(&format!("await servers.api.flakyRead({{query: {{{query}}}}})")),
            json!({"tries": 3})
        );
    }
    assert_has(
        &api.error("await servers.api.flakyRead({query: {status: 429, times: 1, after: 3600}})"),
        "Retry-After: 3600",
    );
    assert_has(&api.error("await servers.api.flakyWrite({query: {status: 503, times: 1}})"), "HTTP 503");
    assert_eq!(api.requests().len(), 8);

    let mut server = api.project.serve(&[]);
    for (status, is_in_doubt) in [(0, true), (302, true), (500, true), (403, false), (422, false)] {
        let code = format!(
            "await servers.api.write({{query: {{n: 1}}}}); await servers.api.write({{query: {{status: {status}}}}})"
        );
        let failed = server.execute("javascript", &code).error();
        let before = api.requests().len();
        server.call("execute_code", json!({"code": code, "resume": resume_id(&failed)})).error();
        assert_eq!(api.requests().len() - before, usize::from(!is_in_doubt), "{status}: {failed}");
    }
}

#[test]
fn credentials_stay_with_their_origin() {
    let (api, other) = (api_with(json!({})), Api::start());
    let redirect =
        |to: &str| format!("await servers.api.read({{query: {{status: 307, Location: '{to}/landed'}}}})");
    assert_has(api.value(&redirect(""))["target"].as_str().unwrap(), "/landed?api_key=");
    assert_has(&api.error(&redirect(&other.origin)), "was not followed");

    let document = api.project.read("home/api.yaml");
    api.project.write("moved.yaml", &document.replace(&api.port.to_string(), &other.port.to_string()));
    let at = format!("{}/files/moved.yaml", api.origin);
    api.configure(json!({"api": {"openapi": at, "headers": {"X-Key": "header-secret-1"}}}), json!({}));
    assert_has(&api.error("await servers.api.read()"), "put its address in the entry's `url`");
    api.configure(json!({"api": {"openapi": at}}), json!({}));
    assert_has(&api.error("await servers.api.read()"), "private or loopback");
    assert_eq!(other.requests(), [] as [Value; 0]);

    api.configure(
        json!({"api": {"openapi": at, "url": other.origin, "headers": {"X-Key": "header-secret-1"}}}),
        json!({}),
    );
    api.value("await servers.api.read()");
    assert_eq!(api.requests().last().unwrap()["headers"].get("x-key"), None);
    assert_eq!(other.requests()[0]["headers"]["x-key"], "header-secret-1");
}

#[test]
fn oauth_works_with_client_credentials_and_with_a_login() {
    let api = api_with(json!({}));
    let with = |oauth| {
        api.configure(json!({"api": {"openapi": "api.yaml", "url": api.origin, "oauth": oauth}}), json!({}))
    };
    let you = json!({"you": "Bearer [redacted:credential]"});
    with(json!({"clientId": "app", "clientSecret": "client-secret-value"}));
    assert_eq!(api.value("await servers.api.me({query: {revoke: 1}}); await servers.api.me()"), you);
    assert_eq!(
        api.requests().last().unwrap()["headers"]["authorization"],
        "Bearer issued-for-client_credentials-2"
    );

    with(json!({"clientId": "app"}));
    assert_has(&api.error("await servers.api.me()"), "wasm-exec login api");
    let browser = repo("fixtures/upstream/browser.py");
    Ran::of(api.project.command(&["login", "api"]).env("BROWSER", browser)).exits(0);
    assert_eq!(api.value("await servers.api.me()"), you);
    api.project.cli(&["logout", "api"]).exits(0);
    assert_has(&api.error("await servers.api.me()"), "needs a login");
}

#[test]
fn a_document_is_added_read_again_when_it_changes_and_explained_when_it_is_wrong() {
    let project = Project::empty();
    let document =
        |id: &str| json!({"swagger": "2.0", "paths": {"/a": {"get": {"operationId": id}}}}).to_string();
    project.write("api.json", &format!("\u{feff}{}", document("first")));
    project.cli(&["add", "api", "--openapi", "api.json"]).exits(0);
    let mut server = project.serve(&[]);
    assert_has(&server.execute("javascript", "await servers.api.first()").error(), "add `url`");
    for (text, said) in [
        (&*document("second"), "second"),
        ("<!doctype html>", "is a web page"),
        ("{\"openapi\": ", "not valid JSON"),
        ("a: [", "not valid YAML"),
        ("info: {}", "neither `openapi"),
    ] {
        project.write("api.json", text);
        assert_has(
            &project.cli(&["run", "-e", "return await mcp.listTools('api').catch(String)"]).stdout,
            said,
        );
    }
    project.write("api.json", &document("the_third"));
    assert_has(&server.execute("javascript", "await mcp.listTools('api')").ok(), "the_third");
}
