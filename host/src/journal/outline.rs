//! What is still kept of a run's calls, for people to read, once its trace is too large to hold.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::store::trace::{Event, Outcome};
use crate::util::json;

const MAX_WHOLE_BYTES: usize = 1000;

/// `None` for an event that is not about a call.
pub(super) fn abridge(mut event: Event) -> Option<Event> {
    let is_large = |value: &Value| json::size(value) > MAX_WHOLE_BYTES;
    let start = |value: &Value| {
        format!("(the run is too large to keep whole) {}", json::abridge(value, MAX_WHOLE_BYTES))
    };
    match &mut event {
        Event::Call { call, .. } if is_large(&call.arguments) => {
            call.arguments = Arc::new(json!({"start": start(&call.arguments)}));
        }
        Event::Answer { answer, .. } | Event::Abandon { answer, .. } => {
            if let Outcome::Result(result) = &mut answer.outcome
                && is_large(result)
            {
                let content = json!([{"type": "text", "text": start(result)}]);
                *result = Arc::new(json!({"content": content, "isError": result["isError"] == true}));
            }
        }
        Event::Call { .. } => {}
        _ => return None,
    }
    Some(event)
}
