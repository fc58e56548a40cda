//! A survey's findings as Python values.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::common::planned::{self, Call, Findings, Literal};

/// The sites, and the strings that the script compares; see `survey` in `_engine.pyi`.
pub fn findings(source: &str, py: Python) -> PyResult<(Vec<Py<PyAny>>, Vec<String>)> {
    let Findings { calls, compared } = planned::findings(source);
    let mut sites = Vec::new();
    for Call { line, callee, positional, keywords } in calls {
        let positional = PyTuple::new(py, values(positional, py)?)?;
        sites.push((line, PyTuple::new(py, callee)?, positional, value(keywords, py)?).into_py_any(py)?);
    }
    Ok((sites, compared))
}

fn values(literals: Vec<Literal>, py: Python) -> PyResult<Vec<Py<PyAny>>> {
    literals.into_iter().map(|literal| value(literal, py)).collect()
}

fn value(literal: Literal, py: Python) -> PyResult<Py<PyAny>> {
    match literal {
        Literal::Computed => Ok(py.Ellipsis()),
        Literal::None => Ok(py.None()),
        Literal::Bool(truth) => truth.into_py_any(py),
        Literal::Int(integer) => integer.into_py_any(py),
        Literal::Float(float) => float.into_py_any(py),
        Literal::Str(text) => text.into_py_any(py),
        Literal::List(items) => values(items, py)?.into_py_any(py),
        Literal::Dict(members) => {
            let dict = PyDict::new(py);
            for (key, member) in members {
                dict.set_item(value(key, py)?, value(member, py)?)?;
            }
            dict.into_py_any(py)
        }
    }
}
