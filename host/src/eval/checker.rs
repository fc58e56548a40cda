//! A case's own script that judges a run.

use std::path::Path;

use anyhow::bail;
use serde_json::{Value, json};
use wasm_exec::{ErrorKind, Executor, Report};

use super::case::read_script;
use super::expect::MAX_SHOWN_BYTES;
use super::recording::Exchange;
use crate::util::text::clip;

/// What it holds against the run. An error is the checker's own fault.
pub(super) async fn objection(
    executor: &Executor,
    checker: &Path,
    input: Option<&Value>,
    report: &Report,
    calls: &[Exchange],
) -> anyhow::Result<Option<String>> {
    let describe = |call: &Exchange| {
        let result = call.outcome.as_ref().ok();
        json!({"tool": call.name(), "arguments": call.arguments, "write": call.is_write, "ok": call.has_succeeded(), "result": result})
    };
    let input =
        json!({"input": input, "report": report, "calls": calls.iter().map(describe).collect::<Value>()});
    let checked = executor.run(read_script(checker)?.input(input).deterministic()).await;
    let reason = match (&checked.error, &checked.value) {
        (Some(error), _) if matches!(error.kind, ErrorKind::Exception | ErrorKind::Exit) => {
            format!("{}\n{}{}", error.message, error.excerpt, checked.stdout)
        }
        (Some(error), _) => {
            bail!("the checker `{}` failed with `{}`: {error}", checker.display(), error.kind)
        }
        (None, Value::Bool(true)) => return Ok(None),
        (None, Value::Bool(false)) => format!("it returned false\n{}", checked.stdout),
        (None, Value::String(reason)) if !reason.is_empty() => reason.clone(),
        (None, other) => bail!(
            "the checker `{}` returned {}; to pass a run return `true`, and to fail it throw, or return `false` or the reason",
            checker.display(),
            crate::util::json::abridge(other, 200)
        ),
    };
    Ok(Some(format!("the checker objects: {}", clip(reason.trim_end(), MAX_SHOWN_BYTES))))
}
