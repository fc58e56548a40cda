//! From what a script did to its report, within the output limit.

use std::borrow::Cow;
use std::time::Instant;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Capture, Execution, ScriptValue};
use crate::discovery::Shape;
use crate::report::{Report, RunError, Usage};
use crate::script::{Language, Limits};
use crate::store::outputs::Outputs;
use crate::tool::content;
use crate::tool::remarks::Remarks;
use crate::util::text::clip;
use crate::util::units::{self, MIB};
use crate::util::{disk, json};
use crate::world::Origin;

/// The most output that is kept for `mcp.output`.
pub(crate) const MAX_KEPT_BYTES: usize = 16 * MIB;

/// A parsed value may take this much, or a few times its text. A larger one stays text.
const MAX_VALUE_WEIGHT: usize = 32 * MIB;
const MAX_LIFTED_BLOCKS: usize = 64;

/// The report of a run that never started.
pub(crate) fn refusal(error: RunError, origin: &Origin) -> Report {
    Report { error: Some(error), seed: origin.seed, now: origin.now.to_string(), ..Report::default() }
}

/// Output that has to be cut is put in `cache`, and a note names its handle.
pub(crate) fn report(
    execution: Execution,
    origin: &Origin,
    limits: &Limits,
    language: Language,
    cache: Option<&Outputs>,
) -> Report {
    let Execution { value, error, output, calls, .. } = execution;
    let mut report = Report {
        ok: error.is_none(),
        error,
        calls,
        content: output.blocks,
        usage: Usage {
            fuel: execution.fuel,
            peak_memory_bytes: execution.peak_memory_bytes,
            sandbox_bytes: execution.moved_bytes,
            ..Usage::default()
        },
        seed: origin.seed,
        now: origin.now.to_string(),
        returned: value.as_ref().is_some_and(|value| value.returned),
        ..Report::default()
    };
    let is_shown =
        value.is_some() && (report.returned || output.stdout.total_bytes() == 0 && report.content.is_empty());
    let json = value.map(|ScriptValue { json, .. }| json);
    let json_bytes = json.as_ref().map_or(0, String::len);
    let (mut value, is_unparsed) = json.map_or((Value::Null, false), parse);
    let mut lifted = Vec::new();
    let mut shown = Cow::Borrowed(&value);
    if is_shown && json_bytes <= MAX_KEPT_BYTES && content::has_media(&value) {
        content::lift_media(shown.to_mut(), &mut lifted);
    }
    if lifted.len() > MAX_LIFTED_BLOCKS {
        report.notes.push(format!(
            "Only the first {MAX_LIFTED_BLOCKS} of {} returned blocks are attached.",
            lifted.len()
        ));
    }
    report.content.extend(lifted.into_iter().take(MAX_LIFTED_BLOCKS));
    let text = Capture::whole(shown.as_str().map_or_else(|| shown.to_string(), str::to_owned));
    if let Cow::Owned(without_media) = shown
        && json_bytes > limits.max_output_bytes
    {
        value = without_media;
    }
    add_remarks(&mut report, execution.remarks);

    let wanted = [
        output.stdout.total_bytes(),
        output.stderr.total_bytes(),
        if is_shown { text.total_bytes() } else { 0 },
    ];
    let [stdout_room, stderr_room, value_room] = share(limits.max_output_bytes, wanted);
    let value_room = if is_shown { value_room } else { limits.max_output_bytes };
    report.stdout = output.stdout.cut(stdout_room);
    report.stderr = output.stderr.cut(stderr_room);
    report.shown_value = is_shown.then(|| text.cut(value_room));
    (report.value, report.value_is_unparsed) = if json_bytes > 0 && text.total_bytes() > value_room {
        (text.cut(value_room).into(), false)
    } else {
        (value, is_unparsed)
    };

    let parts = [
        ("stdout", output.stdout, stdout_room),
        ("stderr", output.stderr, stderr_room),
        ("The value", text, value_room),
    ];
    for (position, (name, capture, room)) in parts.into_iter().enumerate() {
        if capture.total_bytes() > room && (position < 2 || json_bytes > 0) {
            report.truncated = true;
            if let Some(cache) = cache
                && wanted[position] > 0
            {
                report.notes.push(keep_whole(name, capture, language, cache));
            }
        }
    }
    report
}

fn add_remarks(report: &mut Report, remarks: Remarks) {
    let (notes, mut blocks) = remarks.finish();
    blocks.retain(|block| {
        report.content.iter().all(|shown| content::encoded(shown) != content::encoded(block))
    });
    report.notes.extend(notes);
    report.content.extend(blocks);
}

/// Fills in what is known only once the report is otherwise complete.
pub(crate) fn close(report: &mut Report, started: Instant) {
    report.usage.model_bytes =
        report.reply_text().len() + report.content.iter().map(json::size).sum::<usize>();
    report.usage.duration_ms = started.elapsed().as_micros() as f64 / 1000.0;
}

/// An engine's word that the text is JSON is not taken. With `true`, it is JSON and was left as text.
fn parse(text: String) -> (Value, bool) {
    if is_too_heavy(&text) {
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        return (Value::String(text), is_json);
    }
    let parsed = json::parse(text.as_bytes()).ok().filter(|value| json::depth(value) <= json::MAX_DEPTH);
    (parsed.unwrap_or(Value::String(text)), false)
}

pub(crate) fn is_too_heavy(json: &str) -> bool {
    json::weight(json) > MAX_VALUE_WEIGHT.max(json.len().saturating_mul(4))
}

/// Gives each part what it wants, or an even share of what the smaller parts leave.
fn share(mut room: usize, wanted: [usize; 3]) -> [usize; 3] {
    let mut order = [0, 1, 2];
    order.sort_by_key(|&part| wanted[part]);
    let mut shares = [0; 3];
    for (served, part) in order.into_iter().enumerate() {
        shares[part] = wanted[part].min(room / (3 - served));
        room -= shares[part];
    }
    shares
}

#[expect(clippy::disallowed_methods, reason = "a script learns a handle only from its own source")]
fn keep_whole(name: &str, capture: Capture, language: Language, cache: &Outputs) -> String {
    let size = units::show_size(capture.total_bytes());
    let Some(text) = capture.into_whole().filter(|text| text.len() <= MAX_KEPT_BYTES) else {
        return format!(
            "{name} was cut, and at {size} is too large to keep. Filter it in the script and print less."
        );
    };
    let lines = text.lines().count();
    let (value, is_unparsed) =
        if text.trim_start().starts_with(['{', '[']) { parse(text) } else { (Value::String(text), false) };
    let mut shape = Shape::default();
    shape.observe(&value);
    let shape = match &value {
        Value::String(json) if is_unparsed && json.trim_start().starts_with('[') => "an array".to_owned(),
        Value::String(_) if is_unparsed => "an object".to_owned(),
        Value::String(_) => format!("a string of {}", units::count(lines, "line")),
        Value::Array(items) => {
            format!("{} as {}", units::count(items.len(), "item"), clip(&shape.render(language), 600))
        }
        _ => clip(&shape.render(language), 600).into_owned(),
    };
    let handle = format!("out{}", hex::encode(disk::random_bytes::<6>()));
    let json = match value {
        Value::String(json) if is_unparsed => json,
        value => value.to_string(),
    };
    let span = cache.put(&handle, json.into_bytes());
    format!(
        "{name} was cut. For the next {span}, `await mcp.output(\"{handle}\")` gives all {size} of it: {shape}"
    )
}
