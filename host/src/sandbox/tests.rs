//! What holds even when the engine itself is hostile, and what the real engines can reach at all.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::config::Config;
use crate::executor::{Executor, Request};
use crate::report::{ErrorKind, Report};
use crate::script::Language;

/// An executor whose JavaScript engine is `guest-runtimes/rogue`, and the folder of its files.
fn rogue() -> (Executor, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/upstream/server.py");
    let config = json!({
        "mcpServers": {"test": {"command": "python3", "args": [server], "env": {"WRITE_LOG": folder.path().join("writes")}}},
        "wasmExec": {"policy": {"allow": ["test.echo", "test.hang", "test.sleep"]}, "limits": {"maxInFlight": 1, "maxCalls": 1000}},
    });
    let mut sandbox = Sandbox::new(2, Budget::new(None, 0), None, None);
    Arc::get_mut(&mut sandbox).unwrap().engines.quickjs = Some(&artifacts::ROGUE);
    let config = Config::from_json(&config.to_string()).unwrap();
    (Executor::builder().config(config).home(Home::under(folder.path())).build_with(sandbox).unwrap(), folder)
}

async fn run(executor: &Executor, misbehaviour: &str) -> Report {
    executor.run(Request::new(Language::JavaScript, misbehaviour)).await
}

#[tokio::test]
async fn a_rogue_engine_gets_past_no_policy() {
    let (executor, folder) = rogue();
    assert_eq!(run(&executor, "call what is denied").await.stdout, "denied ".repeat(15));
    assert!(!folder.path().join("writes").exists() && !folder.path().join("skills").exists());

    let report = run(&executor, "send garbage").await;
    assert_eq!(report.stdout, format!("{}unknown_tool ", "invalid_arguments ".repeat(4)));
    assert!(report.calls.iter().all(|call| call.server.len() + call.tool.len() < 1000));

    assert!(run(&executor, "leave calls behind").await.ok);
    let report = run(&executor, "collect another run's calls").await;
    assert!(report.ok && report.stdout.is_empty());
}

#[tokio::test]
async fn a_rogue_engine_gets_past_no_budget() {
    let (executor, _folder) = rogue();
    let kind = |report: Report| report.error.map(|error| error.kind);
    assert_eq!(kind(run(&executor, "start and cancel calls").await), Some(ErrorKind::Calls));
    assert_eq!(kind(run(&executor, "grow").await), Some(ErrorKind::Memory));
    for endless in ["ask for ever", "write nothing for ever", "sleep for ever"] {
        let request = Request::new(Language::JavaScript, endless).timeout(Duration::from_millis(200));
        assert_eq!(kind(executor.run(request).await), Some(ErrorKind::Timeout), "{endless}");
    }
    assert_eq!(run(&executor, "queue large calls").await.stdout, "too_large ");
    assert_eq!(run(&executor, "open every file").await.stdout, "bounded ");
    assert_eq!(run(&executor, "emit for ever").await.content.len(), 64);
    for lie in ["lie about the outcome", "return what is not JSON"] {
        assert!(run(&executor, lie).await.reply_text().len() < 40_000, "{lie}");
    }
}

#[tokio::test]
async fn a_run_waits_for_a_slot_that_is_still_being_wiped() {
    let (executor, _folder) = rogue();
    for _ in 0..20 {
        let runs = (0..4).map(|_| run(&executor, "collect another run's calls"));
        assert!(futures::future::join_all(runs).await.iter().all(|report| report.ok));
    }
}

#[test]
fn the_engines_import_exactly_these_interfaces() {
    let engine = engines::pooled_engine(tuning::config(), engines::pool_of(1)).unwrap();
    for artifact in [&artifacts::QUICKJS, &artifacts::RUSTPYTHON] {
        let component = artifact.load(&engine, None).unwrap().component_type();
        let mut imports: Vec<_> =
            component.imports(&engine).filter_map(|(name, _)| name.split('@').next()).collect();
        imports.retain(|name| name.contains(':'));
        imports.sort_unstable();
        let expected = "wasi:cli/environment wasi:cli/exit wasi:cli/stderr wasi:cli/stdin wasi:cli/stdout \
            wasi:cli/terminal-input wasi:cli/terminal-output wasi:cli/terminal-stderr wasi:cli/terminal-stdin \
            wasi:cli/terminal-stdout wasi:clocks/monotonic-clock wasi:clocks/wall-clock wasi:filesystem/preopens \
            wasi:filesystem/types wasi:io/error wasi:io/poll wasi:io/streams wasi:random/insecure-seed \
            wasi:random/random wasm-exec:sandbox/mcp wasm-exec:sandbox/output wasm-exec:sandbox/packages \
            wasm-exec:sandbox/system";
        assert_eq!(imports.join(" "), expected);
    }
}
