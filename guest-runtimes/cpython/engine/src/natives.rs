//! `_engine`: the host's imports as Python functions, and what needs Rust's reach.
//!
//! `python/prelude/_engine.pyi` describes it from the Python side.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

type Text<'a, 'py> = &'a Bound<'py, PyString>;

/// The host takes UTF-8, which has no room for Python's lone surrogates: each becomes U+FFFD.
fn lossy<'a>(text: Text<'a, '_>) -> PyResult<Cow<'a, str>> {
    if let Ok(whole) = text.to_str() {
        return Ok(whole.into());
    }
    let encoded =
        text.py().get_type::<PyString>().call_method1("encode", (text, "utf-32-le", "surrogatepass"))?;
    let (points, _) = encoded.cast::<PyBytes>()?.as_bytes().as_chunks();
    let character = |point: &[u8; 4]| char::from_u32(u32::from_le_bytes(*point));
    Ok(points.iter().map(|point| character(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

pub fn printed(value: &Bound<PyAny>) -> PyResult<String> {
    Ok(lossy(&value.str()?)?.into_owned())
}

#[pymodule]
pub mod _engine {
    use pyo3::exceptions::{PyTypeError, PyValueError};
    use pyo3::prelude::*;
    use pyo3::types::{PyBytes, PyString, PyTuple, PyType};
    use pyo3::{IntoPyObjectExt, ffi, intern};

    use super::{Text, lossy, printed};
    use crate::bindings::wasm_exec::sandbox::mcp::{self, Failure, Payload, Request};
    use crate::bindings::wasm_exec::sandbox::output::{self, Channel};
    use crate::bindings::wasm_exec::sandbox::{packages, system};
    use crate::common::{names, outline, zones};
    use crate::{interpreter, json, libc, planned, types};

    #[pyfunction]
    fn write_stdout(text: &Bound<PyAny>) -> PyResult<usize> {
        write(Channel::Stdout, text)
    }

    #[pyfunction]
    fn write_stderr(text: &Bound<PyAny>) -> PyResult<usize> {
        write(Channel::Stderr, text)
    }

    fn write(channel: Channel, text: &Bound<PyAny>) -> PyResult<usize> {
        let Ok(string) = text.cast::<PyString>() else {
            let kind = text.get_type().name()?;
            return Err(PyTypeError::new_err(format!("write() argument must be str, not {kind}")));
        };
        output::write(channel, &lossy(string)?);
        text.len()
    }

    #[pyfunction]
    fn emit(blocks: Text) -> PyResult<()> {
        output::emit(&lossy(blocks)?).map_err(PyValueError::new_err)
    }

    #[pyfunction]
    fn survey(source: Text) -> PyResult<(Vec<Py<PyAny>>, Vec<String>)> {
        planned::findings(&lossy(source)?, source.py())
    }

    /// Each call has the fields of a `planned-call`, in order. Returns those of a `refusal`.
    #[pyfunction]
    fn check(calls: Vec<Vec<Bound<PyAny>>>) -> PyResult<Option<(u32, String)>> {
        let mut planned = Vec::new();
        for call in calls {
            let [line, server, tool, literals, computed, has_more] = call.as_slice() else {
                return Err(PyTypeError::new_err("a planned call has six fields"));
            };
            planned.push(mcp::PlannedCall {
                line: line.extract()?,
                server: printed(server)?,
                tool: printed(tool)?,
                literals: printed(literals)?,
                computed: computed.try_iter()?.map(|name| printed(&name?)).collect::<PyResult<_>>()?,
                has_more: has_more.is_truthy()?,
            });
        }
        Ok(mcp::check(&planned).err().map(|refusal| (refusal.line, refusal.message)))
    }

    #[pyfunction]
    fn top_level_imports(source: Text) -> PyResult<Vec<(String, Py<PyTuple>)>> {
        let imports = outline::top_level_imports(&lossy(source)?).into_iter();
        imports.map(|(module, names)| Ok((module, PyTuple::new(source.py(), names)?.unbind()))).collect()
    }

    #[pyfunction]
    fn compiled(path: Text) -> PyResult<Option<Py<PyBytes>>> {
        Ok(packages::compiled(&lossy(path)?).map(|code| PyBytes::new(path.py(), &code).unbind()))
    }

    #[pyfunction]
    fn package_advice(name: Text) -> PyResult<String> {
        Ok(packages::advice(&lossy(name)?))
    }

    #[pyfunction]
    fn time_zone() -> String {
        system::time_zone()
    }

    /// The bits, or else the name of an `errno`.
    #[pyfunction]
    fn file_mode(path: Text) -> PyResult<Py<PyAny>> {
        match system::file_mode(&lossy(path)?) {
            Ok(mode) => mode.into_py_any(path.py()),
            Err(error) => names::errno(error).into_py_any(path.py()),
        }
    }

    /// The name of an `errno`, if it fails.
    #[pyfunction]
    fn set_file_mode(path: Text, mode: u32) -> PyResult<Option<&'static str>> {
        Ok(system::set_file_mode(&lossy(path)?, mode).err().map(names::errno))
    }

    #[pyfunction]
    fn set_creation_mode(mode: Option<u32>) {
        system::set_creation_mode(mode);
    }

    #[pyfunction]
    fn call_tool(server: Text, tool: Text, arguments: Text, form: &str) -> PyResult<u32> {
        Ok(mcp::start(&Request::CallTool(mcp::ToolCall {
            server: lossy(server)?.into_owned(),
            tool: lossy(tool)?.into_owned(),
            arguments: lossy(arguments)?.into_owned(),
            form: names::form(form).map_err(PyValueError::new_err)?,
        })))
    }

    #[pyfunction]
    fn list_resources(server: Text) -> PyResult<u32> {
        Ok(mcp::start(&Request::ListResources(lossy(server)?.into_owned())))
    }

    #[pyfunction]
    fn read_resource(server: Text, uri: Text) -> PyResult<u32> {
        Ok(mcp::start(&Request::ReadResource(mcp::ResourceRead {
            server: lossy(server)?.into_owned(),
            uri: lossy(uri)?.into_owned(),
        })))
    }

    #[pyfunction]
    fn wait(deadline: Option<u64>, py: Python) -> PyResult<Option<(u32, Py<PyAny>)>> {
        mcp::wait(deadline).map(|done| Ok((done.id, reply(done.outcome, py)?))).transpose()
    }

    #[pyfunction]
    fn sleep(deadline: u64) {
        mcp::sleep(deadline);
    }

    #[pyfunction]
    fn cancel(id: u32) {
        mcp::cancel(id);
    }

    #[pyfunction]
    fn now() -> u64 {
        mcp::now()
    }

    #[pyfunction]
    fn ask(question: &str, arguments: Text) -> PyResult<Py<PyAny>> {
        let question = names::question(question).map_err(PyValueError::new_err)?;
        reply(mcp::ask(question, &lossy(arguments)?), arguments.py())
    }

    fn reply(outcome: Result<Payload, Failure>, py: Python) -> PyResult<Py<PyAny>> {
        match outcome {
            Ok(Payload::Json(json)) => ("json", json).into_py_any(py),
            Ok(Payload::Text(text)) => ("text", text).into_py_any(py),
            Err(Failure { kind, server, tool, message }) => {
                ("failure", message, kind, server, tool).into_py_any(py)
            }
        }
    }

    #[pyfunction]
    fn final_value_offset(source: Text) -> PyResult<Option<(usize, bool)>> {
        Ok(outline::final_value_offset(&lossy(source)?))
    }

    /// The innermost line being executed in a file.
    #[pyfunction]
    fn line_reached_in(filename: Text) -> PyResult<Option<u32>> {
        let py = filename.py();
        // SAFETY: pyo3 does not wrap this. It gives a borrowed reference, or null outside any frame.
        let innermost = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
        let Some(mut frame) = innermost else { return Ok(None) };
        while !frame.is_none() {
            if frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_filename"))?.eq(filename)? {
                return frame.getattr(intern!(py, "f_lineno"))?.extract();
            }
            frame = frame.getattr(intern!(py, "f_back"))?;
        }
        Ok(None)
    }

    /// Compact JSON, or `None` if there is any doubt that it says the same as the value.
    #[pyfunction]
    fn encode_exactly(value: &Bound<PyAny>) -> Option<String> {
        json::encode_exactly(value)
    }

    #[pyfunction]
    fn set_type_attribute(class: &Bound<PyType>, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
        types::set_attribute(class, name, value)
    }

    #[pyfunction]
    fn intercept_calls(class: Bound<PyType>, function: Py<PyAny>) {
        types::intercept_calls(class, function);
    }

    #[pyfunction]
    fn make_immortal(object: &Bound<PyAny>) -> bool {
        interpreter::make_immortal(object)
    }

    #[pyfunction]
    fn set_local_zone(offset_at: Py<PyAny>) {
        libc::OFFSET_AT.get_or_init(|| offset_at);
    }

    #[pyfunction]
    fn set_digit_grouping(is_on: bool) {
        libc::set_digit_grouping(is_on);
    }

    #[pyfunction]
    fn zone_data(key: Text) -> PyResult<Option<&'static [u8]>> {
        Ok(zones::data(&lossy(key)?))
    }

    #[pyfunction]
    fn zone_names() -> Vec<&'static str> {
        zones::names().collect()
    }
}
