//! From a call's arguments to its request.

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value};
use url::Url;

use super::plan::{ACCEPT, BODY, CONTENT_TYPE, Operation, Parameter, Place, Plan};
use super::{encode, style};
use crate::config::may_climb;
use crate::source::http::body::Body;
use crate::source::http::endpoint::Request;
use crate::source::http::{headers, invalid};
use crate::tool::Failure;
use crate::util::text::clip;

pub(super) fn build(
    Operation { tool, plan }: &Operation,
    base: &Url,
    mut arguments: Map<String, Value>,
    entry_sets_accept: bool,
) -> Result<Request, Failure> {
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
    let usual_accept = plan.accepts.first().filter(|_| !entry_sets_accept);
    if let Some(accept) = chosen(&mut arguments, ACCEPT, &plan.accepts)?.or(usual_accept) {
        headers::add(&mut headers, "accept", accept)?;
    }
    let content_type = chosen(&mut arguments, CONTENT_TYPE, &plan.content_types)?;
    let body = match (!plan.content_types.is_empty()).then(|| arguments.remove(BODY)).flatten() {
        Some(value) => encode::body(plan, content_type, &value, &mut headers)?,
        None => Body::Empty,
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
    Ok(Request { method, url, headers, body, follows_redirects: true, only_reads: tool.is_read_only() })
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

fn chosen<'a>(
    arguments: &mut Map<String, Value>,
    name: &str,
    choices: &'a [String],
) -> Result<Option<&'a String>, Failure> {
    match if choices.len() > 1 { arguments.remove(name) } else { None } {
        None | Some(Value::Null) => Ok(None),
        Some(given) if let Some(choice) = choices.iter().find(|choice| given == **choice) => Ok(Some(choice)),
        Some(_) => Err(invalid(format!("`{name}` must be one of {}", choices.join(", ")))),
    }
}
