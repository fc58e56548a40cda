//! What a call returns to a script, given the whole MCP result. Both languages share these rules.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::returns::{Kind, Returns, Wrapper};
use super::{Failure, FailureKind};
use crate::util::text::clip;
use crate::util::{json, lenient_json};

/// An error's text goes to the model, and into every log on the way.
const MAX_ERROR_BYTES: usize = 8 * 1024;
/// Of an object in a text block that is read to see whether it is a wrapper.
const MAX_WRAPPER_WEIGHT: usize = 256 << 20;

/// In the `_meta` of a failed result, from a source that knows whether the call may have taken effect.
pub(crate) const MAY_HAVE_EFFECT: &str = "wasm-exec/mayHaveEffect";

#[derive(Debug, PartialEq)]
pub(crate) enum Payload {
    /// May hold `NaN` and `Infinity`, as Python writes them.
    Json(String),
    Text(String),
}

impl From<&Value> for Payload {
    fn from(value: &Value) -> Self {
        value.as_str().map_or_else(|| Self::Json(value.to_string()), |text| Self::Text(text.to_owned()))
    }
}

impl Payload {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Json(text) => Kind::of_json(text),
            Self::Text(_) => Kind::String,
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Json(text) | Self::Text(text)) = self;
        text
    }
}

pub(crate) fn value(result: &Value, returns: &Returns) -> Result<Payload, Failure> {
    refuse_error(result)?;
    let Returns::Declared { wrapper, kinds } = returns else {
        return Ok(undeclared(result, lenient_json::is_valid));
    };
    let structured = &result["structuredContent"];
    match wrapper {
        _ if structured.is_null() => declared_from_blocks(result, *wrapper, kinds),
        Some(wrapper) if let Some(inner) = structured.get(wrapper.key()) => Ok(inner.into()),
        Some(_) if structured.as_object().is_some_and(serde_json::Map::is_empty) => Ok((&Value::Null).into()),
        _ => Ok(structured.into()),
    }
}

/// By the rules under which a trace with no [`Returns`] was recorded. `wrapped` is all that it knows
/// of the output schema.
pub(crate) fn value_in_early_trace(result: &Value, wrapped: bool) -> Result<Payload, Failure> {
    refuse_error(result)?;
    Ok(match result["structuredContent"].get("result") {
        Some(inner) if wrapped => inner.into(),
        _ => undeclared(result, |text| serde_json::from_str::<IgnoredAny>(text).is_ok()),
    })
}

pub(crate) fn first_text(result: &Value) -> Result<Payload, Failure> {
    refuse_error(result)?;
    Ok(Payload::Text(blocks(result).iter().find_map(text_of).unwrap_or_default().to_owned()))
}

fn undeclared(result: &Value, is_json: fn(&str) -> bool) -> Payload {
    let (structured, texts) = (&result["structuredContent"], texts(result));
    if structured.as_object().is_some_and(|fields| fields.len() == 1)
        && let Some(inner) = structured.get("content")
        && (*inner == result["content"] || texts.as_ref().is_some_and(|texts| *inner == texts.join("\n")))
    {
        return inner.into();
    }
    let is_object_or_array = |text: &str| text.trim_start().starts_with(['{', '[']) && is_json(text);
    match texts.as_deref() {
        _ if !structured.is_null() => structured.into(),
        None => (&result["content"]).into(),
        Some([]) => (&Value::Null).into(),
        // Passing the server's own text keeps its key order and numbers, and saves a second parse.
        Some([text]) if is_object_or_array(text) => Payload::Json((*text).to_owned()),
        Some(texts @ [_, _, ..]) if texts.iter().all(|text| is_object_or_array(text)) => {
            Payload::Json(format!("[{}]", texts.join(",")))
        }
        Some(texts) => Payload::Text(texts.join("\n")),
    }
}

/// For a server that declares a type and then sends no structured content: its text, read as that type.
fn declared_from_blocks(
    result: &Value,
    wrapper: Option<Wrapper>,
    kinds: &[Kind],
) -> Result<Payload, Failure> {
    let fits = |kind: Kind| kinds.is_empty() || kinds.contains(&kind);
    let texts = texts(result);
    let inner = match (wrapper, texts.as_deref()) {
        (Some(wrapper), Some([text])) => inside(text, wrapper),
        _ => None,
    };
    let payload = match (inner, texts.as_deref()) {
        (Some(inner), _) => inner,
        (_, Some([text]))
            if !kinds.contains(&Kind::String) && !kinds.is_empty() && lenient_json::is_valid(text) =>
        {
            Payload::Json((*text).to_owned())
        }
        _ => undeclared(result, lenient_json::is_valid),
    };
    match texts {
        _ if fits(payload.kind()) => Ok(payload),
        // An empty result is also what a resumed run gets for a write that was said to be done.
        Some(texts) if texts.is_empty() => Ok(payload),
        Some(texts) if fits(Kind::String) => Ok(Payload::Text(texts.join("\n"))),
        _ => {
            let message = format!(
                "the tool ran, but {}. Do not repeat a write; to take its answer as it is, call it with \
                 `mcp.callRaw` (`call_raw`). It said: {}",
                mismatch(payload.kind(), kinds),
                clip(payload.text(), 1000)
            );
            Err(Failure::new(FailureKind::Failed, message))
        }
    }
}

pub(super) fn mismatch(actual: Kind, declared: &[Kind]) -> String {
    let declared: Vec<_> = declared.iter().map(|kind| kind.type_name()).collect();
    format!("gave the type {} where its signature says {}", actual.type_name(), declared.join(" or "))
}

/// The value in JSON text that is the wrapper and nothing else.
fn inside(text: &str, wrapper: Wrapper) -> Option<Payload> {
    if json::weight(text) > MAX_WRAPPER_WEIGHT {
        return None;
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let inner = fields.get(wrapper.key())?;
    if fields.len() == 1 { Some(Payload::Json(inner.get().to_owned())) } else { None }
}

pub(crate) fn refuse_error(result: &Value) -> Result<(), Failure> {
    if result["isError"] != true {
        return Ok(());
    }
    let mut message = blocks(result).iter().filter_map(text_of).collect::<Vec<_>>().join("\n");
    if let Some(status) = result["status"].as_u64().and_then(|status| u16::try_from(status).ok()) {
        let text = |key: &str| clip(result[key].as_str().unwrap_or_default(), 1000);
        let heading = format!("HTTP {status} {}", text("statusText"));
        let parts =
            [heading.trim_end(), &text("hint"), &clip(message.trim(), MAX_ERROR_BYTES)].map(str::to_owned);
        let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        return Err(Failure { status: Some(status), ..Failure::new(FailureKind::Failed, parts.join(": ")) });
    }
    if message.is_empty() {
        message = match &result["structuredContent"] {
            Value::Null => "the tool failed and gave no reason".to_owned(),
            structured => structured.to_string(),
        };
    }
    Err(Failure::new(FailureKind::Failed, clip(&message, MAX_ERROR_BYTES)))
}

/// `None` if any block is not text.
fn texts(result: &Value) -> Option<Vec<&str>> {
    blocks(result).iter().map(text_of).collect()
}

pub(super) fn blocks(result: &Value) -> &[Value] {
    result["content"].as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text_of(block: &Value) -> Option<&str> {
    if block["type"] == "text" { block["text"].as_str() } else { None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::discovery::signature;
    use crate::script::Language;
    use crate::tool::Tool;

    /// The type in the signature, and the value as JSON or else the error.
    fn promised_and_given(properties: Value, text: &str, structured: Value) -> (String, String) {
        let schema = json!({"type": "object", "properties": properties});
        let tool: Tool =
            serde_json::from_value(json!({"name": "t", "inputSchema": {}, "outputSchema": schema})).unwrap();
        let signature = signature("s", &tool, None, Language::TypeScript);
        let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": structured});
        let given = match value(&result, &Returns::of(&tool)) {
            Ok(Payload::Json(json)) => json,
            Ok(Payload::Text(text)) => json!(text).to_string(),
            Err(failure) => failure.message,
        };
        (signature.split_once("returns: ").unwrap().1.to_owned(), given)
    }

    #[test]
    fn the_value_has_the_type_that_the_signature_gives() {
        let [string, number] = ["string", "integer"].map(|name| json!({"type": name}));
        let maybe_list = json!({"anyOf": [{"type": "array", "items": number}, {"type": "null"}]});
        for (properties, text, structured, promised, given) in [
            (json!({"content": string}), r#"{"content": "a"}"#, json!({"content": "a"}), "string", r#""a""#),
            (
                json!({"content": string, "n": number}),
                "a",
                json!({"content": "a"}),
                "{content?: string, n?: number}",
                r#"{"content":"a"}"#,
            ),
            (json!({"content": {}}), "a", json!({"content": "a"}), "{content?: any}", r#"{"content":"a"}"#),
            (json!({"result": maybe_list}), "", json!({}), "number[]|null", "null"),
            // With no structured content.
            (json!({"result": string}), "[1]", Value::Null, "string", r#""[1]""#),
            (json!({"result": string}), "42", Value::Null, "string", r#""42""#),
            (json!({"result": number}), "42", Value::Null, "number", "42"),
            (json!({"result": maybe_list}), r#"{"result": [1]}"#, Value::Null, "number[]|null", "[1]"),
            (json!({"n": number}), r#"{"n": 1}"#, Value::Null, "{n?: number}", r#"{"n": 1}"#),
        ] {
            assert_eq!(promised_and_given(properties, text, structured), (promised.into(), given.into()));
        }
        let (_, error) = promised_and_given(json!({"n": number}), "No such row", Value::Null);
        assert!(
            error.starts_with("the tool ran, but gave the type string where its signature says object"),
            "{error}"
        );
        assert!(error.ends_with("It said: No such row"), "{error}");
    }
}
