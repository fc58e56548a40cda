//! The headers that a script may send, and those that it sees.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, SET_COOKIE};
use serde_json::{Map, Value};

use super::body::Body;
use super::invalid;
use crate::tool::Failure;
use crate::util::text::clip;

/// With these a server would act on another host, path or method than the one that was checked.
const REDIRECTING: [&str; 11] = [
    "host",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-prefix",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "proxy-authorization",
];

/// The connection's own. An encoding of a script's choice would also hide a result from redaction.
const OURS: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// What HTTP libraries add unasked. A library's `User-Agent` is left out in the guest.
const LIBRARY_DEFAULTS: [(&str, &str); 3] = [
    ("accept", "*/*"),
    ("accept", "application/json, text/plain, */*"),
    ("content-type", "text/plain;charset=utf-8"),
];

/// Whether a library chose the value, and the entry's is fit to take its place.
pub(super) fn gives_way(name: &str, value: &str, entrys: &str, body: &Body) -> bool {
    if name == "content-type" && value.eq_ignore_ascii_case("application/json") {
        return entrys.contains("json");
    }
    // Some libraries call any text a form.
    let is_no_form =
        matches!(body, Body::Bytes(bytes) if !bytes.contains(&b'=') || b"{[<".contains(&bytes[0]));
    LIBRARY_DEFAULTS.iter().any(|known| known.0 == name && known.1.eq_ignore_ascii_case(value))
        || name == "content-type" && value.starts_with("application/x-www-form-urlencoded") && is_no_form
}

/// An entry's value for one of these is only a default.
pub(super) fn names_a_format(name: &str) -> bool {
    ["accept", "content-type"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Some servers read `X_Key` as `X-Key`.
pub(super) fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

pub(super) fn is_reserved(name: &str) -> bool {
    REDIRECTING.iter().chain(&OURS).any(|reserved| *reserved == fold(name))
}

pub(super) fn add(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let shown = clip(name, 100).escape_debug().to_string();
    let key = HeaderName::try_from(name).map_err(|_| invalid(format!("`{shown}` cannot name a header")))?;
    if REDIRECTING.contains(&fold(name).as_str()) {
        return Err(invalid(format!("a script cannot set the header `{shown}`; leave it out")));
    }
    let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
        invalid(format!("the header `{shown}` cannot hold a line break or a control character"))
    })?;
    if !is_reserved(name) {
        headers.append(key, value);
    }
    Ok(())
}

/// By lower-case name. Repeats are joined with commas, except that `set-cookie` is always a list.
pub(super) fn to_json(headers: &HeaderMap) -> Map<String, Value> {
    let entry = |name: &HeaderName| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let value =
            if name == SET_COOKIE { values.collect() } else { values.collect::<Vec<_>>().join(", ").into() };
        (name.to_string(), value)
    };
    headers.keys().map(entry).collect()
}
