//! From a call's `body` to the bytes of its request.

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::media::JSON_PATCH;
use super::plan::{Format, Medium, Plan, Style};
use super::style::{self, text_of};
use crate::source::http::body::{Body, FormPart, file_bytes, is_file};
use crate::source::http::{headers, invalid};
use crate::tool::Failure;
use crate::util::text::clip;

/// The plan must have a content type.
pub(super) fn body(
    plan: &Plan,
    chosen_type: Option<&String>,
    value: &Value,
    headers: &mut HeaderMap,
) -> Result<Body, Failure> {
    let media_type: &str = chosen_type.map_or_else(|| fitting_type(plan, value), Ok)?;
    let (bytes, usual_type) = match Medium::of(media_type) {
        Medium::Multipart => {
            let parts: Result<Vec<_>, _> =
                fields(value, media_type)?.map(|(name, field)| parts(plan, name, field)).collect();
            return Ok(Body::Multipart(parts?.concat()));
        }
        Medium::Form => {
            let pairs: Result<Vec<_>, _> = fields(value, media_type)?
                .map(|(name, field)| style::pairs(name, field, form_format(plan, name, field)))
                .collect();
            (pairs?.concat().join("&").into(), media_type)
        }
        Medium::Json if media_type == JSON_PATCH && value.is_string() => {
            return Err(invalid(format!("`body` must be a list of steps, to be sent as {media_type}")));
        }
        Medium::Json => (value.to_string().into(), "application/json"),
        Medium::Text => {
            let text = value
                .as_str()
                .ok_or_else(|| invalid(format!("`body` must be a string, to be sent as {media_type}")))?;
            (text.to_owned().into(), "text/plain")
        }
        Medium::Binary => (file_bytes(value)?, "application/octet-stream"),
    };
    let of_file = value["mimeType"].as_str().filter(|_| Medium::of(media_type) == Medium::Binary);
    headers::add(
        headers,
        "content-type",
        of_file.unwrap_or(if media_type.contains('*') { usual_type } else { media_type }),
    )?;
    Ok(Body::Bytes(bytes))
}

fn fitting_type<'a>(plan: &'a Plan, value: &Value) -> Result<&'a String, Failure> {
    let offered = |medium| plan.content_types.iter().find(|media_type| Medium::of(media_type) == medium);
    let has_file = value.as_object().into_iter().flatten().any(|(name, field)| {
        plan.encodings.get(name).is_some_and(|encoding| encoding.is_file == Some(true))
            && items(field).iter().any(is_file)
    });
    let fitting = match offered(Medium::Binary).filter(|_| is_file(value)) {
        Some(_) if value["text"].is_string() && Medium::of(&plan.content_types[0]) < Medium::Text => {
            return Err(invalid(format!(
                "`body` could be a file or an object; set `contentType` to one of {}",
                plan.content_types.join(", ")
            )));
        }
        Some(binary) => Some(binary),
        None if value.is_array() && plan.content_types[0] != "application/json" => {
            plan.content_types.iter().find(|media_type| *media_type == JSON_PATCH)
        }
        None if has_file => offered(Medium::Multipart),
        None => offered(Medium::Text).filter(|_| value.is_string()),
    };
    Ok(fitting.unwrap_or(&plan.content_types[0]))
}

fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}

fn fields<'a>(value: &'a Value, media_type: &str) -> Result<serde_json::map::Iter<'a>, Failure> {
    let fields = value
        .as_object()
        .ok_or_else(|| invalid(format!("`body` must be an object, to be sent as {media_type}")))?;
    match fields.iter().find(|(_, field)| field.is_null()) {
        Some((name, _)) => Err(invalid(format!(
            "`{}` is null, which a form cannot say; leave it out, or give \"\" to empty it",
            clip(name, 100)
        ))),
        None => Ok(fields.iter()),
    }
}

/// With no encoding, an object in a form is JSON.
fn form_format(plan: &Plan, name: &str, field: &Value) -> Format {
    let is_json = items(field).iter().any(Value::is_object) || is_declared_json(plan, name);
    let usual = Format { style: if is_json { Style::Json } else { Style::Form }, explode: true };
    plan.encodings.get(name).and_then(|encoding| encoding.format).unwrap_or(usual)
}

fn is_declared_json(plan: &Plan, name: &str) -> bool {
    let declared = plan.encodings.get(name).and_then(|encoding| encoding.content_type.as_deref());
    declared.is_some_and(|media_type| Medium::of(media_type) == Medium::Json)
}

fn parts(plan: &Plan, name: &str, field: &Value) -> Result<Vec<FormPart>, Failure> {
    let (encoding, is_json) = (plan.encodings.get(name), is_declared_json(plan, name));
    let declared = encoding.and_then(|encoding| encoding.content_type.as_deref());
    let takes_files = encoding.and_then(|encoding| encoding.is_file).unwrap_or(!is_json);
    let part = |value: &Value| {
        let (bytes, filename, media_type) = match value {
            file if takes_files && is_file(file) => (
                file_bytes(file)?,
                Some(file["filename"].as_str().unwrap_or(name)),
                file["mimeType"].as_str().or(declared).or(Some("application/octet-stream")),
            ),
            Value::Object(_) | Value::Array(_) => {
                (value.to_string().into(), None, declared.or(Some("application/json")))
            }
            _ => (text_of(value).into(), None, declared),
        };
        Ok(FormPart {
            name: name.to_owned(),
            bytes,
            filename: filename.map(Into::into),
            media_type: media_type.map(Into::into),
        })
    };
    let unexploded = encoding.and_then(|encoding| encoding.format).filter(|format| !format.explode);
    match (field, unexploded) {
        (Value::Array(_), _) if is_json && !takes_files => Ok(vec![part(field)?]),
        (Value::Array(items), Some(format)) if !items.iter().any(Value::is_object) => {
            Ok(vec![part(&style::unescaped(name, field, format)?.into())?])
        }
        (Value::Array(items), _) if items.is_empty() => Err(style::nothing_to_send(name)),
        _ => items(field).iter().map(part).collect(),
    }
}
