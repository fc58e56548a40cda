//! Limits on one long-lived server: each from both sides, and each followed by a healthy run.

use serde_json::json;

use crate::support::{Project, assert_has, eventually};

#[test]
fn each_limit_holds_from_both_sides_and_the_server_carries_on() {
    let limits = json!({
        "fuel": 400_000_000, "memory": "100MiB", "maxCalls": 3, "maxOutput": "1KiB", "maxScript": "1KiB",
        "maxMessage": "64KiB", "maxTmp": "1MiB", "callTimeout": "3s",
    });
    let project = Project::new(json!({"limits": limits}));
    let mut server = project.serve(&[]);
    // A script with `N` in it, in each language; an N that fits; one that does not; what the reply then says.
    let cases = [
        ("for (let i = 0; i < N; i++);", "for i in range(N): pass", 10_000, 1_000_000_000, "error (fuel)"),
        ("void new Uint8Array(N)", "x = bytes(N)", 10 << 20, 101 << 20, "error (memory)"),
        (
            "const f = n => n && 1 + f(n - 1); f(N)",
            "f = lambda n: n and 1 + f(n - 1)\nf(N)",
            500,
            1_000_000,
            "error (stack)",
        ),
        (
            "for (let i = 0; i < N; i++) await servers.test.echo()",
            "for i in range(N): await servers.test.echo()",
            3,
            4,
            "error (calls)",
        ),
        ("console.log('x'.repeat(N))", "print('x' * N)", 1023, 1024, "bytes cut"),
        (
            "void await servers.test.sleep({ms: 0, a: 'x'.repeat(N)})",
            "x = await servers.test.sleep(ms=0, a='x' * N)",
            65_000,
            65_536,
            "maxMessage",
        ),
        (
            "void await servers.test.big({bytes: N})",
            "x = await servers.test.big(bytes=N)",
            65_000,
            65_536,
            "error (tool)",
        ),
        (
            "require('fs').writeFileSync('f', Buffer.alloc(N))",
            "with open('f', 'wb') as f: f.write(bytes(N))",
            1_000_000,
            1 << 20,
            "o space left",
        ),
        ("await servers.test.sleep({ms: N})", "await servers.test.sleep(ms=N)", 1, 600_000, "callTimeout"),
    ];
    for (js, python, fits, too_much, message) in cases {
        for (language, code) in [("javascript", js), ("python", python)] {
            let within = server.execute(language, &code.replace('N', &fits.to_string())).ok();
            assert!(!within.contains(message), "{within}");
            assert_has(&server.execute(language, &code.replace('N', &too_much.to_string())).text, message);
            assert_eq!(server.execute(language, "6 * 7").ok(), "42");
        }
    }
    for language in ["javascript", "python"] {
        assert_eq!(server.execute(language, &format!("{:1024}", 1)).ok(), "1");
        assert_has(&server.execute(language, &format!("{:1025}", 1)).error(), "maxScript");
        let mut timed = |ms: u32, timeout: u32| {
            let code = if language == "python" {
                format!("import time; time.sleep({ms} / 1000)")
            } else {
                format!("setTimeout(() => {{}}, {ms})")
            };
            server.call("execute_code", json!({"language": language, "code": code, "timeout": timeout}))
        };
        assert_has(&timed(600_000, 100).error(), "error (timeout)");
        timed(1, 60_000).ok();
    }
}

#[test]
fn a_request_cannot_raise_a_limit() {
    let project = Project::new(json!({"limits": {"timeout": "200ms"}}));
    let reply = project.serve(&[]).call("execute_code", json!({"code": "for (;;);", "timeout": 600_000}));
    assert_has(&reply.error(), "time limit of 200ms");
}

#[test]
fn source_nested_a_hundred_thousand_deep_is_an_error() {
    let project = Project::empty();
    let mut server = project.serve(&[]);
    for language in ["typescript", "python"] {
        for (open, close) in [("(", ")"), ("[", "]"), ("-", ""), ("f(", ")")] {
            let text = server
                .execute(language, &format!("{}x{}", open.repeat(100_000), close.repeat(100_000)))
                .error();
            assert!(text.len() < 20_000 && !text.contains("error (host)"), "{text:.500}");
            assert_eq!(server.execute(language, "6 * 7").ok(), "42");
        }
    }
}

#[test]
fn busy_scripts_do_not_hold_up_a_short_one() {
    let project = Project::new(json!({"limits": {"fuel": u64::MAX / 2}}));
    let mut server = project.serve(&[]);
    let busy = std::thread::available_parallelism().unwrap().get().min(16) + 1;
    for _ in 0..busy {
        server
            .begin_call("execute_code", json!({"code": "await servers.test.write({record: 1}); for (;;);"}));
    }
    eventually("all are spinning", || project.writes().len() == busy);
    assert_eq!(server.execute("python", "(await servers.test.count())['count']").ok(), "1");
    assert!(server.unread.iter().all(|message| message.get("id").is_none()));
}

#[test]
fn an_upstream_keeps_its_state_between_runs_and_a_script_does_not() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    server.execute("javascript", "globalThis.left = Array.prototype.left = 1; require('fs').writeFileSync('f', ''); await servers.test.count()").ok();
    server.execute("python", "import json; left = json.left = 1; open('f', 'w').close()").ok();
    let js = "[typeof left, [].left, require('fs').readdirSync('/tmp'), await servers.test.count()]";
    assert_eq!(server.execute("javascript", js).ok(), r#"["undefined",null,[],{"count":2}]"#);
    assert_eq!(
        server
            .execute("python", "import json, os; ['left' in globals(), hasattr(json, 'left'), os.listdir()]")
            .ok(),
        "[false,false,[]]"
    );
}

#[test]
fn a_reply_holds_no_terminal_escape() {
    let project = Project::new(json!({}));
    let text = project
        .serve(&[])
        .execute("javascript", "console.log('\\x1b]0;x\\x07'); mcp.emit({type: 'text', text: '\\x1b[2J'}); await servers.test.fail({message: '\\x9b2J'})")
        .error();
    assert!(!text.contains(['\x1b', '\x07', '\u{9b}']), "{text}");
}

#[test]
fn output_that_was_cut_can_be_filtered_by_the_next_script() {
    let project = Project::empty();
    let mut server = project.serve(&[]);
    let text = server
        .execute("javascript", "return Array.from({length: 9000}, (_, id) => ({id, name: `n${id}`}))")
        .ok();
    assert!(text.len() < 34_000);
    assert_has(&text, "9000 items as {");
    let handle = text.split("mcp.output(").nth(1).unwrap().split(')').next().unwrap();
    assert_eq!(
        server.execute("python", &format!("(await mcp.output({handle}))[4500]['name']")).ok(),
        "n4500"
    );
    assert_has(&server.execute("python", "await mcp.output('../x')").error(), "there is no output");
}
