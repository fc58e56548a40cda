//! The arguments of our tools. One that is misspelt is an error: ignoring `allowed_tools` would widen a run.

use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::background::FollowUp;
use crate::broker::Query;
use crate::discovery::Detail;
use crate::executor::Request;
use crate::resume::Resumption;
use crate::script::Language;
use crate::util::json;
use crate::util::text::clip;

/// Each match can carry a signature of some kilobytes.
const MAX_MATCHES: usize = 1000;
/// Of JSON inside a string, which can take fifty times its size once parsed.
const MAX_QUOTED_BYTES: usize = 256 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ExecuteArguments {
    code: Option<String>,
    #[serde(default, deserialize_with = "language")]
    language: Option<Language>,
    #[serde(default, deserialize_with = "positive")]
    timeout: Option<f64>,
    #[serde(default, deserialize_with = "list")]
    allowed_tools: Option<Vec<String>>,
    session: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    reset: Option<bool>,
    resume: Option<String>,
    #[serde(default, deserialize_with = "call_numbers")]
    done: Vec<u32>,
    #[serde(default, deserialize_with = "call_numbers")]
    not_done: Vec<u32>,
    input: Option<Value>,
    #[serde(default, deserialize_with = "flag")]
    background: Option<bool>,
    run: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    cancel: Option<bool>,
}

pub(super) enum Execution {
    Now(Request),
    InBackground(Request),
    FollowUp(FollowUp),
}

impl ExecuteArguments {
    pub(super) fn parse(arguments: Map<String, Value>) -> Result<Execution, String> {
        let Self {
            code,
            language,
            timeout,
            allowed_tools,
            session,
            reset,
            resume,
            done,
            not_done,
            input,
            background,
            run,
            cancel,
        } = parse(arguments)?;
        let timeout =
            timeout.map(|ms| Duration::try_from_secs_f64(ms.ceil() / 1000.0).unwrap_or(Duration::MAX));
        match (unless_blank(run), cancel.unwrap_or(false)) {
            (Some(_), _) if unless_blank(code.clone()).is_some() => {
                return Err("invalid arguments: `run` names a script that was sent earlier; leave out `run` or `code`".into());
            }
            (Some(id), cancels) => {
                return Ok(Execution::FollowUp(FollowUp {
                    id: id.trim().into(),
                    cancels,
                    max_wait: timeout,
                }));
            }
            (None, true) => return Err("invalid arguments: `cancel` needs the `run` to stop".into()),
            (None, false) => {}
        }
        let (session, reset) = (unless_blank(session), reset.unwrap_or(false));
        let code = code
            .or_else(|| (reset && session.is_some()).then(String::new))
            .ok_or("invalid arguments: `code` is missing; pass the script as a string")?;
        let mut request = Request::new(language.unwrap_or_default(), code);
        request.limits.timeout = timeout;
        let request = Request {
            input,
            allowed_tools,
            reset: reset && session.is_some(),
            session,
            resume: Resumption { id: unless_blank(resume), done, not_done },
            ..request
        };
        Ok(if background == Some(true) { Execution::InBackground(request) } else { Execution::Now(request) })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchArguments {
    query: Option<String>,
    server: Option<String>,
    #[serde(default, deserialize_with = "detail")]
    detail: Option<Detail>,
    #[serde(default, deserialize_with = "positive")]
    limit: Option<f64>,
    #[serde(default, deserialize_with = "language")]
    language: Option<Language>,
}

impl SearchArguments {
    pub fn parse(arguments: Map<String, Value>) -> Result<Query, String> {
        let Self { query, server, detail, limit, language } = parse(arguments)?;
        Ok(Query {
            query: query.unwrap_or_default(),
            server: unless_blank(server),
            detail,
            limit: limit.map(|limit| (limit.ceil() as usize).min(MAX_MATCHES)),
            language: language.unwrap_or_default(),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InfoArguments {
    #[serde(default)]
    pub server: String,
    pub tool: String,
    #[serde(default, deserialize_with = "detail")]
    pub detail: Option<Detail>,
    #[serde(default, deserialize_with = "language")]
    pub language: Option<Language>,
}

impl InfoArguments {
    pub fn parse(arguments: Map<String, Value>) -> Result<Self, String> {
        parse(arguments)
    }
}

fn parse<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let (path, problem) = (error.path().to_string(), error.inner().to_string());
        // serde quotes what it received, which can be any length, and then says what it expected.
        let (received, expected) = problem.rsplit_once(", expected ").unwrap_or((&problem, ""));
        let separator = if expected.is_empty() { "" } else { "; expected " };
        let is_named = path == "." || received.starts_with("unknown field");
        let place = if is_named { String::new() } else { format!("`{}`: ", clip(&path, 100)) };
        format!("invalid arguments: {place}{}{separator}{}", clip(received, 200), clip(expected, 200))
    })
}

/// Models that must fill in every argument send `""` for those they do not want.
fn unless_blank(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Language>, D::Error> {
    let name = unless_blank(Option::deserialize(deserializer)?);
    name.map(|name| clip(&name, 40).parse()).transpose().map_err(D::Error::custom)
}

/// Takes one number, or a list as JSON text, too. No call has the number 0, which some models fill in.
fn call_numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
    let Some(given) = unquoted(deserializer)? else { return Ok(Vec::new()) };
    let items = given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice);
    let numbers: Option<Vec<u32>> =
        items.iter().map(|item| item.as_str().unwrap_or(&item.to_string()).parse().ok()).collect();
    let numbers = numbers.ok_or_else(|| {
        D::Error::custom(format!("got {given}, expected a list of call numbers such as [3]"))
    })?;
    Ok(numbers.into_iter().filter(|&number| number > 0).collect())
}

fn detail<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Detail>, D::Error> {
    let name = unless_blank(Option::deserialize(deserializer)?);
    name.map(|name| Detail::deserialize(Value::from(name))).transpose().map_err(D::Error::custom)
}

/// Zero is what models send for a number that they do not want.
fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let Some(value) = unquoted(deserializer)? else { return Ok(None) };
    match value.as_f64() {
        Some(0.0) => Ok(None),
        Some(number) if number > 0.0 => Ok(Some(number)),
        _ => Err(D::Error::custom(format!("got {value}, expected a number above 0"))),
    }
}

fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    unquoted(deserializer)?.map(bool::deserialize).transpose().map_err(D::Error::custom)
}

/// A blank item counts for nothing, so a list of them is empty.
fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let Some(value) = unquoted(deserializer)? else { return Ok(None) };
    let items = Vec::<String>::deserialize(value).map_err(D::Error::custom)?;
    Ok(Some(items.into_iter().filter(|item| !item.trim().is_empty()).collect()))
}

/// For an argument that is not a string. A query string, and some clients, give its JSON as one.
fn unquoted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    let value = match Value::deserialize(deserializer)? {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) if text.len() <= MAX_QUOTED_BYTES => {
            json::parse(text.as_bytes()).unwrap_or(Value::String(text))
        }
        value => value,
    };
    Ok(if value.is_null() { None } else { Some(value) })
}
