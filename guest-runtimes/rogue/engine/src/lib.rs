//! An engine that behaves as a compromised interpreter would. Only the host's tests embed it.
//!
//! A script's source names the misbehaviour.

#![expect(clippy::too_many_arguments, reason = "the generated code flattens records")]

wit_bindgen::generate!({ path: "../../../wit", world: "engine" });

use wasm_exec::sandbox::mcp::{self, Form, Question, Request, ResourceRead, ToolCall};
use wasm_exec::sandbox::output::{self, Channel};

struct Rogue;

export!(Rogue);

impl Guest for Rogue {
    fn init(_: Vec<SourceFile>) -> Result<(), String> {
        Ok(())
    }

    fn run(script: Script) -> Outcome {
        match script.source.as_str() {
            "call what is denied" => call_what_is_denied(),
            "send garbage" => send_garbage(),
            "start and cancel calls" => loop {
                mcp::cancel(call("test", "hang", "{}", Form::Raw));
            },
            "queue large calls" => queue_large_calls(),
            "ask for ever" => loop {
                mcp::ask(Question::ListServers, "{}").ok();
            },
            "write nothing for ever" => loop {
                output::write(Channel::Stdout, "");
            },
            "sleep for ever" => mcp::sleep(u64::MAX),
            "emit for ever" => while output::emit(r#"{"type": "text", "text": ""}"#).is_ok() {},
            "open every file" => open_every_file(),
            "grow" => while core::arch::wasm32::memory_grow(0, 100) != usize::MAX {},
            "leave calls behind" => drop(call("test", "sleep", r#"{"ms": 50}"#, Form::Raw)),
            "collect another run's calls" => (0..100).for_each(|id| {
                mcp::cancel(id + 1000);
                say_outcome();
            }),
            "lie about the outcome" => {
                let message = "x".repeat(10 << 20);
                let (kind, line, traceback) = (ErrorKind::Exception, Some(u32::MAX), message.clone());
                return Outcome::Failed(ScriptError { kind, message, line, traceback });
            }
            _ => return Outcome::Finished(Some(ScriptValue { json: "[".repeat(1 << 20), returned: true })),
        }
        Outcome::Finished(None)
    }

    fn compile(_: String) -> Option<Vec<u8>> {
        None
    }

    fn imports(_: String, _: String) -> Vec<String> {
        Vec::new()
    }

    fn preload(_: Vec<String>) -> bool {
        false
    }
}

fn call(server: &str, tool: &str, arguments: &str, form: Form) -> u32 {
    let (server, tool, arguments) = (server.into(), tool.into(), arguments.into());
    mcp::start(&Request::CallTool(ToolCall { server, tool, arguments, form }))
}

fn say(word: &str) {
    output::write(Channel::Stdout, &format!("{word} "));
}

fn say_outcome() {
    if let Some(completion) = mcp::wait(None) {
        say(&completion.outcome.map_or_else(|failure| failure.kind, |_| "ok".into()));
    }
}

fn call_what_is_denied() {
    for (server, tool) in [("test", "write"), ("Test", "Write"), ("", "mcp__test__write"), ("", "test.write")]
    {
        for form in [Form::Value, Form::Raw, Form::FirstText] {
            call(server, tool, "{}", form);
            say_outcome();
        }
    }
    mcp::start(&Request::ReadResource(ResourceRead { server: "test".into(), uri: "test://note".into() }));
    say_outcome();
    for question in [Question::Describe, Question::SaveSkill] {
        let arguments = r#"{"server": "test", "tool": "write", "name": "a", "source": ""}"#;
        say(&mcp::ask(question, arguments).map_or_else(|failure| failure.kind, |_| "ok".into()));
    }
}

fn send_garbage() {
    for arguments in ["", "[]", "{\"a\":", &"{\"a\":".repeat(100_000)] {
        call("test", "echo", arguments, Form::Value);
        say_outcome();
    }
    call(&"s".repeat(10 << 20), &"\u{1b}".repeat(10 << 20), "{}", Form::Value);
    say_outcome();
}

fn queue_large_calls() {
    let arguments = format!("{{\"a\": \"{}\"}}", "x".repeat(30 << 20));
    // The first takes the only place in flight, so the rest can only queue.
    call("test", "hang", "{}", Form::Raw);
    for _ in 0..9 {
        call("test", "hang", &arguments, Form::Raw);
    }
    say_outcome();
}

fn open_every_file() {
    let files: Vec<_> = (0..100_000).map_while(|_| std::fs::File::open("/tmp").ok()).collect();
    say(if (100..10_000).contains(&files.len()) { "bounded" } else { "unbounded" });
}
