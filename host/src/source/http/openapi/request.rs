//! From a call's arguments to its request.

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value};
use url::Url;

use super::plan::{ACCEPT, BODY, CONTENT_TYPE, Format, Medium, Parameter, Place, Plan, Style};
use super::style::{self, text_of};
use crate::config::may_climb;
use crate::source::http::body::{Body, FormPart, file_bytes, is_file};
use crate::source::http::endpoint::Request;
use crate::source::http::{headers, invalid};
use crate::tool::Failure;
use crate::util::text::clip;

pub(super) fn build(plan: &Plan, base: &Url, mut arguments: Map<String, Value>) -> Result<Request, Failure> {
    let (path, fixed_query) = plan.path.split_once('?').unwrap_or((&plan.path, ""));
    let mut path = format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/'));
    let mut query: Vec<String> = base.query().into_iter().chain([fixed_query]).map(Into::into).collect();
    let (mut headers, mut cookies) = (HeaderMap::new(), Vec::new());
    for parameter @ Parameter { argument, name, place, format, .. } in &plan.parameters {
        let given = arguments.remove(argument).filter(|value| !value.is_null());
        let Some(value) = given.or_else(|| parameter.default.clone()) else {
            if parameter.is_required {
                return Err(invalid(format!("`{argument}` is required")));
            }
            continue;
        };
        match place {
            Place::Path => {
                let (slot, text) = (format!("{{{name}}}"), style::in_path(name, &value, *format)?);
                if matches!(text.as_str(), "" | ".") || may_climb(&text) {
                    return Err(invalid(format!(
                        "`{argument}` is part of the path, so it cannot be empty or `.`, or hold `..` as a step"
                    )));
                }
                path = path.replace(&slot, &text);
                query.iter_mut().take(2).for_each(|part| *part = part.replace(&slot, &text));
            }
            Place::Query => query.extend(own_pairs(plan, parameter, &value)?),
            Place::Header => headers::add(&mut headers, name, &style::in_header(name, &value, *format)?)?,
            Place::Cookie => cookies.extend(own_pairs(plan, parameter, &value)?),
        }
    }
    if !cookies.is_empty() {
        headers::add(&mut headers, "cookie", &cookies.join("; "))?;
    }
    if let Some(accept) = choose(&mut arguments, ACCEPT, &plan.accepts)? {
        headers::add(&mut headers, "accept", &accept)?;
    }
    let body = match choose(&mut arguments, CONTENT_TYPE, &plan.content_types)? {
        Some(media_type) if let Some(value) = arguments.remove(BODY) => {
            body(plan, &media_type, value, &mut headers)?
        }
        _ => Body::Empty,
    };
    if let Some(unknown) = arguments.keys().next() {
        let known = plan.parameters.iter().map(|parameter| parameter.argument.as_str());
        let known: Vec<&str> = known.chain((!plan.content_types.is_empty()).then_some(BODY)).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        return Err(invalid(format!(
            "there is no argument `{}`; the operation takes: {}",
            clip(unknown, 100),
            clip(&known, 1000)
        )));
    }
    // Two values that meet in one segment can make a `..` that neither holds.
    if path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(invalid("the path would hold a `.` or a `..`"));
    }
    query.retain(|pair| !pair.is_empty());
    let mut url = base.clone();
    url.set_path(&path);
    url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
    let method = Method::from_bytes(plan.method.as_bytes()).map_err(|_| invalid("no such method"))?;
    Ok(Request { method, url, headers, body, follows_redirects: true })
}

/// The keys of an exploded object are a script's own, and must not pass for another parameter.
fn own_pairs(plan: &Plan, parameter: &Parameter, value: &Value) -> Result<Vec<String>, Failure> {
    let pairs = style::pairs(&parameter.name, value, parameter.format)?;
    let others =
        plan.parameters.iter().filter(|other| other.place == parameter.place && other.name != parameter.name);
    for other in others.filter(|_| value.is_object()) {
        let start = format!("{}=", style::escape(&other.name));
        if pairs.iter().any(|pair| pair.starts_with(&start)) {
            return Err(invalid(format!(
                "`{}` is an argument of its own, not a key of `{}`",
                other.argument, parameter.argument
            )));
        }
    }
    Ok(pairs)
}

fn choose(
    arguments: &mut Map<String, Value>,
    name: &str,
    choices: &[String],
) -> Result<Option<String>, Failure> {
    match if choices.len() > 1 { arguments.remove(name) } else { None } {
        None | Some(Value::Null) => Ok(choices.first().cloned()),
        Some(Value::String(chosen)) if choices.contains(&chosen) => Ok(Some(chosen)),
        Some(_) => Err(invalid(format!("`{name}` must be one of {}", choices.join(", ")))),
    }
}

fn body(plan: &Plan, media_type: &str, value: Value, headers: &mut HeaderMap) -> Result<Body, Failure> {
    let fields = || {
        let fields = value
            .as_object()
            .ok_or_else(|| invalid(format!("`body` must be an object, to be sent as {media_type}")))?;
        Ok(fields.iter().filter(|(_, field)| !field.is_null()))
    };
    let (bytes, usual_type) = match Medium::of(media_type) {
        Medium::Multipart => {
            let parts: Result<Vec<_>, _> = fields()?.map(|(name, field)| parts(plan, name, field)).collect();
            return Ok(Body::Multipart(parts?.into_iter().flatten().collect()));
        }
        Medium::Form => {
            let pairs: Result<Vec<_>, _> = fields()?
                .map(|(name, field)| style::pairs(name, field, form_format(plan, name, field)))
                .collect();
            (pairs?.concat().join("&").into(), media_type)
        }
        Medium::Json => (value.to_string().into(), "application/json"),
        Medium::Text => {
            let text = value
                .as_str()
                .ok_or_else(|| invalid(format!("`body` must be a string, to be sent as {media_type}")))?;
            (text.to_owned().into(), "text/plain")
        }
        Medium::Binary => (file_bytes(&value)?, "application/octet-stream"),
    };
    let of_file = value["mimeType"].as_str().filter(|_| Medium::of(media_type) == Medium::Binary);
    headers::add(
        headers,
        "content-type",
        of_file.unwrap_or(if media_type.contains('*') { usual_type } else { media_type }),
    )?;
    Ok(Body::Bytes(bytes))
}

/// With no encoding, an object in a form is JSON.
fn form_format(plan: &Plan, name: &str, field: &Value) -> Format {
    let is_nested =
        field.is_object() || field.as_array().is_some_and(|items| items.iter().any(Value::is_object));
    let usual = Format { style: if is_nested { Style::Json } else { Style::Form }, explode: true };
    plan.encodings.get(name).and_then(|encoding| encoding.format).unwrap_or(usual)
}

fn parts(plan: &Plan, name: &str, field: &Value) -> Result<Vec<FormPart>, Failure> {
    let declared = plan.encodings.get(name).and_then(|encoding| encoding.content_type.as_deref());
    let is_json = declared.is_some_and(|media_type| Medium::of(media_type) == Medium::Json);
    let part = |value: &Value| {
        let (bytes, filename, media_type) = match value {
            file if is_file(file) && !is_json => (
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
    match field {
        Value::Array(items) if !is_json => items.iter().map(part).collect(),
        _ => Ok(vec![part(field)?]),
    }
}
