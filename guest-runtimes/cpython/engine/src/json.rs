//! Compact JSON for the values about which there is no doubt. The prelude decides the rest.

use std::fmt::Write;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// Also what ends the walk around a cycle.
const MAX_DEPTH: usize = 200;
/// From here on a float cannot hold every integer.
const FLOAT_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub fn encode_exactly(value: &Bound<PyAny>) -> Option<String> {
    let mut out = String::new();
    encode(value, 0, &mut out)?;
    Some(out)
}

fn encode(value: &Bound<PyAny>, depth: usize, out: &mut String) -> Option<()> {
    if value.is_exact_instance_of::<PyString>() {
        string(value, out)
    } else if value.is_exact_instance_of::<PyInt>() {
        write!(out, "{}", value.extract::<i64>().ok()?).ok()
    } else if let Ok(float) = value.cast_exact::<PyFloat>() {
        self::float(float, out)
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        write!(out, "{}", truth.is_true()).ok()
    } else if value.is_none() {
        out.write_str("null").ok()
    } else if depth == MAX_DEPTH {
        None
    } else if let Ok(dict) = value.cast_exact::<PyDict>() {
        members(['{', '}'], dict.iter(), out, |(key, item), out| {
            string(&key, out)?;
            out.push(':');
            encode(&item, depth + 1, out)
        })
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        members(['[', ']'], list.iter(), out, |item, out| encode(&item, depth + 1, out))
    } else {
        let tuple = value.cast_exact::<PyTuple>().ok()?;
        members(['[', ']'], tuple.iter(), out, |item, out| encode(&item, depth + 1, out))
    }
}

fn members<T>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    out: &mut String,
    member: impl Fn(T, &mut String) -> Option<()>,
) -> Option<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(',');
        }
        member(item, out)?;
    }
    out.push(close);
    Some(())
}

fn float(float: &Bound<PyFloat>, out: &mut String) -> Option<()> {
    let number = float.value();
    if (1e-4..FLOAT_LIMIT).contains(&number.abs()) {
        // In this range Rust spells a float as Python does, and faster.
        write!(out, "{number:?}").ok()
    } else if number.abs() < FLOAT_LIMIT {
        out.write_str(float.repr().ok()?.to_str().ok()?).ok()
    } else {
        None
    }
}

fn string(value: &Bound<PyAny>, out: &mut String) -> Option<()> {
    let mut rest = value.cast_exact::<PyString>().ok()?.to_str().ok()?;
    out.push('"');
    while let Some(at) = rest.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            other => write!(out, "\\u{other:04x}").ok()?,
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
    out.push('"');
    Some(())
}
