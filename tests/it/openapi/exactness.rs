//! What a script asks for is what is sent, and what it gets is what was answered.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, resume_id};

const DOCUMENT: &str = "
openapi: 3.0.0
servers: [{url: 'ORIGIN'}]
paths:
  /spaces/{space}:
    delete:
      operationId: purge
      parameters:
        - {name: space, in: path, schema: {type: string, default: live}}
        - {name: ids, in: query, schema: {type: array}}
        - {name: tags, in: query, explode: no, schema: {type: array}}
  /echo:
    patch:
      operationId: form
      requestBody: {content: {application/x-www-form-urlencoded: {encoding: {ids: {contentType: application/json}}}}}
    post:
      operationId: either
      requestBody:
        content:
          application/json: {schema: {type: object}}
          text/plain: {}
          multipart/form-data:
            schema: {allOf: [{properties: {file: {format: binary}, message: {type: object}}}]}
            encoding: {tags: {explode: false}}
      responses: {200: {content: {application/json: {}}}}
    put:
      operationId: anything
      requestBody: {content: {'*/*': {schema: {type: string, format: binary}}}}
  /echo#loose:
    post:
      operationId: attach
      requestBody: {content: {multipart/form-data: {schema: {type: string, format: binary}}}}
    put:
      operationId: avatar
      requestBody: {content: {'*/*': {}}}
    delete:
      operationId: evidence
      requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string}}}}}}
    patch:
      operationId: patch
      requestBody:
        content:
          application/json-patch+json: {schema: {type: object}}
          application/merge-patch+json: {schema: {type: object}}
  /flaky:
    get: {operationId: GET_Terminate, parameters: [{name: query, in: query, schema: {type: object}}]}
  /versioned:
    servers: [{url: 'ORIGIN/{version}', variables: {version: {default: 1.10}}}]
    get: {operationId: versioned}
  /reply:
    parameters: [{name: query, in: query, schema: {type: object}}]
    get: {operationId: read}
    post: {operationId: write}
    put:
      operationId: composed
      responses: {200: {content: {application/json: {schema: {allOf: [{type: object}]}}}}}
";

/// The test API as `api` by that document, and as `web` for `fetch`. Both entries have these keys.
fn api_with(keys: Value) -> Api {
    let api = Api::start();
    api.project.write("home/api.yaml", &DOCUMENT.replace("ORIGIN", &api.origin));
    let mut servers =
        json!({"api": {"openapi": "api.yaml"}, "web": {"fetch": api.origin, "methods": ["GET", "POST"]}});
    for entry in servers.as_object_mut().unwrap().values_mut() {
        entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    }
    api.configure(servers, json!({}));
    api
}

#[test]
fn what_a_request_cannot_say_is_refused() {
    let api = api_with(json!({}));
    for (call, refusal) in [
        ("purge({space: 'a', ids: []})", "`ids` is an empty list"),
        ("purge({space: undefined})", "space"),
        ("form({body: {note: null}})", "`note` is null"),
        ("form({body: {tags: []}})", "`tags` is an empty list"),
        ("either({body: {file: {text: 'a'}, more: []}})", "`more` is an empty list"),
        ("versioned()", "add `url`"),
    ] {
        assert_has(&api.error(&format!("await servers.api.{call}")), refusal);
    }
    assert_eq!(api.requests(), [] as [Value; 0]);
    assert_eq!(
        api.value("await servers.api.purge({space: 'a', tags: [1, 2]})")["target"],
        "/spaces/a?tags=1,2"
    );
}

#[test]
fn a_body_goes_as_what_it_is_whatever_the_entrys_default() {
    let api = api_with(json!({"headers": {"Content-Type": "application/json", "Accept": "a/b"}}));
    let upload = "servers.api.either({body: {file: {text: 'a'}, message: {text: 'hi'}, tags: [1, 2]}})";
    let posted_form =
        format!("fetch('{}', {{method: 'POST', body: new URLSearchParams({{a: 1}})}})", api.origin);
    for (call, media_type, part) in [
        (
            "servers.api.either({body: {message: {text: 'hi'}}})",
            "application/json",
            r#"{"message":{"text":"hi"}}"#,
        ),
        ("servers.api.either({body: 'a\\nb'})", "text/plain", "a\nb"),
        (upload, "multipart/form-data", "filename=\"file\""),
        (upload, "multipart/form-data", "application/json\r\n\r\n{\"text\":\"hi\"}\r\n"),
        (upload, "multipart/form-data", "name=\"tags\"\r\n\r\n1,2\r\n"),
        ("servers.api.anything({body: {base64: '/wA='}})", "application/octet-stream", "\\xff\0"),
        ("servers.api.form({body: {ids: [1]}})", "application/x-www-form-urlencoded", "ids=%5B1%5D"),
        ("servers.api.attach({body: {file: {text: 'a'}}})", "multipart/form-data", "filename=\"file\""),
        ("servers.api.evidence({body: {file: {base64: '/wA='}}})", "multipart/form-data", "\\xff\0"),
        ("servers.api.avatar({body: {base64: '/wA=', mimeType: 'image/png'}})", "image/png", "\\xff\0"),
        ("servers.api.patch({body: {a: 1}})", "merge-patch", r#"{"a":1}"#),
        ("servers.api.patch({body: [{op: 'test'}]})", "json-patch", r#"[{"op":"test"}]"#),
        (&posted_form, "application/x-www-form-urlencoded", "a=1"),
    ] {
        api.value(&format!("await {call}; 1"));
        let request = api.requests().pop().unwrap();
        assert_has(request["headers"]["content-type"].as_str().unwrap(), media_type);
        assert_has(request["body"].as_str().unwrap(), part);
        assert_eq!(request["headers"]["accept"], "a/b");
    }
}

#[test]
fn a_script_keeps_its_json_type_its_range_and_its_paging() {
    let form = "application/x-www-form-urlencoded";
    let api = api_with(json!({"headers": {"Content-Type": form}, "query": {"api_key": "k3y9"}}));
    let options =
        "{method: 'POST', body: '{}', headers: {'Content-Type': 'application/json', Range: 'bytes=0-9'}}";
    api.value(&format!("await fetch('{}', {options}); 1", api.origin));
    let sent = api.requests().pop().unwrap()["headers"].take();
    assert_eq!([&sent["content-type"], &sent["accept-encoding"]], ["application/json", "identity"]);
    let next = format!("{}/next?page=2", api.origin);
    assert_eq!(
        api.value(&format!("await servers.api.read({{query: {{body: '{next}&api_key=k3y9'}}}})")),
        next
    );
}

#[test]
fn masking_leaves_an_archive_whole() {
    let api = api_with(json!({}));
    let servers = json!({"api": {"openapi": "api.yaml"}, "web": {"fetch": api.origin}});
    api.configure(servers, json!({"policy": {"mask": ["email"]}}));
    let archive = BASE64_STANDARD.encode("\0\0 ada@example.com");
    let query = json!({"base64": archive, "Content-Type": "application/x-tar"});
    assert_eq!(api.value(&format!("await servers.api.read({{query: {query}}})"))["base64"], archive);
    let fetched = format!("await fetch('{}/reply?' + new URLSearchParams({query}))", api.origin);
    assert_eq!(api.value(&format!("btoa(await ({fetched}).text())")), archive);
}

#[test]
fn a_get_that_changes_things_is_a_write() {
    let api = api_with(json!({}));
    let code = "await servers.api.GET_Terminate({query: {times: 1, status: 503}})";
    assert_has(&api.project.run("js", code, &["--read-only"])["error"].to_string(), "read-only");
    assert_has(&api.error(code), "503");
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn a_reply_arrives_as_it_was_meant() {
    let api = api_with(json!({"query": {"format": "json", "key": "query-secret-2"}}));
    let read = |query: Value| format!("await servers.api.read({{query: {query}}})");
    for compression in ["gzip", "deflate"] {
        assert_eq!(api.value(&read(json!({"body": "one two", "Content-Encoding": compression}))), "one two");
    }
    assert_has(&api.error(&read(json!({"body": "one", "Content-Encoding": "br"}))), "only gzip");
    assert_eq!(api.value(&read(json!({"body": "one", "Content-Encoding": "aws-chunked"}))), "one");
    let sheet =
        api.value(&read(json!({"body": "a,query-secret-2", "Content-Type": "application/vnd.ms-excel"})));
    assert_eq!(sheet["base64"], BASE64_STANDARD.encode("a,[redacted:credential]"));
    let document =
        api.value(&read(json!({"body": "%PDF", "Content-Type": "application/pdf;charset=latin1"})));
    assert_eq!(document["base64"], "JVBERg==");
    assert_has(&api.error("await servers.api.composed({query: {body: '<html>'}})"), "not the JSON");

    let links = format!("https://other.example/?format=json {}/next?format=json", api.origin);
    let next = api.value(&read(json!({"body": format!("{links}&key=query-secret-2")})));
    assert_eq!(next, links);
    let followed = api.value(&format!("await (await fetch({next}.split(' ')[1])).json()"));
    assert_eq!(followed["target"], "/next?format=json&key=[redacted:credential]");
}

#[test]
fn a_resumed_write_gets_the_response_that_it_got_before() {
    let api = api_with(json!({}));
    let (mut server, url) = (api.project.serve(&[]), format!("{}/reply?status=500", api.origin));
    let python = format!(
        "import urllib.request as r\ntry: print(r.urlopen('{url}', b'x').status)\nexcept r.HTTPError as e: print(e.code)"
    );
    for (language, code, when_done) in [
        ("javascript", format!("console.log((await fetch('{url}', {{method: 'POST'}})).status)"), "204"),
        (
            "javascript",
            "console.log(await servers.api.write({query: {status: 500}}).catch(e => e.status))".into(),
            "null",
        ),
        ("python", python, "204"),
    ] {
        let failing = format!("{code}\nmissing_name");
        let id = resume_id(&server.execute(language, &failing).error());
        let again =
            server.call("execute_code", json!({"language": language, "code": failing, "resume": id})).error();
        assert!(again.starts_with("500\n"), "{again}");
        let done = server
            .call("execute_code", json!({"language": language, "code": code, "resume": id, "done": [1]}))
            .ok();
        assert!(done.starts_with(when_done), "{done}");
    }
    assert_eq!(api.requests().len(), 3);
}
