//! `_engine`: the host's imports as Python functions, and what needs Rust's reach or speed.
//!
//! `python/prelude/_engine.pyi` describes it from the Python side.

use std::borrow::Cow;

use rustpython_vm::builtins::PyStr;
use rustpython_vm::{Py, pymodule};

pub(crate) use _engine::module_def;

/// The host takes UTF-8, which has no room for Python's lone surrogates.
pub fn lossy(text: &Py<PyStr>) -> Cow<'_, str> {
    text.to_string_lossy()
}

#[pymodule]
mod _engine {
    use rustpython_vm::builtins::{PyBytesRef, PyStr, PyStrRef, PyTupleRef, PyTypeRef};
    use rustpython_vm::function::{ArgIterable, FuncArgs, OptionalArg};
    use rustpython_vm::types::PyTypeFlags;
    use rustpython_vm::{AsObject, FromArgs, PyObjectRef, PyResult, VirtualMachine, frame};

    use super::lossy;
    use crate::bindings::wasm_exec::sandbox::mcp::{self, Failure, Payload, Request};
    use crate::bindings::wasm_exec::sandbox::output::{self, Channel};
    use crate::bindings::wasm_exec::sandbox::packages;
    use crate::bindings::wasm_exec::sandbox::system;
    use crate::common::{names, outline, zones};
    use crate::{json, planned, shortcuts};

    #[pyfunction]
    fn write_stdout(text: PyStrRef) -> usize {
        output::write(Channel::Stdout, &lossy(&text));
        text.char_len()
    }

    #[pyfunction]
    fn write_stderr(text: PyStrRef) -> usize {
        output::write(Channel::Stderr, &lossy(&text));
        text.char_len()
    }

    #[pyfunction]
    fn emit(blocks: PyStrRef, vm: &VirtualMachine) -> PyResult<()> {
        output::emit(&lossy(&blocks)).map_err(|message| vm.new_value_error(message))
    }

    #[pyfunction]
    fn survey(source: PyStrRef, vm: &VirtualMachine) -> PyResult<(Vec<PyObjectRef>, Vec<PyObjectRef>)> {
        planned::findings(&lossy(&source), vm)
    }

    /// Each call has the fields of a `planned-call`, in order. Returns those of a `refusal`.
    #[pyfunction]
    fn check(calls: Vec<PyTupleRef>, vm: &VirtualMachine) -> PyResult<Option<(u32, String)>> {
        let text = |field: &PyObjectRef| PyResult::Ok(lossy(field.str(vm)?.as_ref()).into_owned());
        let mut planned = Vec::new();
        for call in calls {
            let [line, server, tool, literals, computed, has_more] = call.as_slice() else {
                return Err(vm.new_type_error("a planned call has six fields"));
            };
            planned.push(mcp::PlannedCall {
                line: line.clone().try_into_value(vm)?,
                server: text(server)?,
                tool: text(tool)?,
                literals: text(literals)?,
                computed: vm.extract_elements_with(computed.as_object(), |name| text(&name))?,
                has_more: has_more.clone().try_into_value(vm)?,
            });
        }
        Ok(mcp::check(&planned).err().map(|refusal| (refusal.line, refusal.message)))
    }

    #[pyfunction]
    fn top_level_imports(source: PyStrRef, vm: &VirtualMachine) -> Vec<PyObjectRef> {
        let imports = outline::top_level_imports(&lossy(&source)).into_iter();
        let tuple =
            |names: Vec<String>| vm.ctx.new_tuple(names.into_iter().map(|n| vm.new_pyobj(n)).collect());
        imports.map(|(module, names)| vm.new_pyobj((module, tuple(names)))).collect()
    }

    #[pyfunction]
    fn compiled(path: PyStrRef, vm: &VirtualMachine) -> Option<PyBytesRef> {
        packages::compiled(&lossy(&path)).map(|code| vm.ctx.new_bytes(code))
    }

    #[pyfunction]
    fn package_advice(name: PyStrRef) -> String {
        packages::advice(&lossy(&name))
    }

    #[pyfunction]
    fn time_zone() -> String {
        system::time_zone()
    }

    /// The bits, or else the name of an `errno`.
    #[pyfunction]
    fn file_mode(path: PyStrRef, vm: &VirtualMachine) -> PyObjectRef {
        match system::file_mode(&lossy(&path)) {
            Ok(mode) => vm.new_pyobj(mode),
            Err(error) => vm.new_pyobj(names::errno(error)),
        }
    }

    /// The name of an `errno`, if it fails.
    #[pyfunction]
    fn set_file_mode(path: PyStrRef, mode: u32) -> Option<&'static str> {
        system::set_file_mode(&lossy(&path), mode).err().map(names::errno)
    }

    #[pyfunction]
    fn set_creation_mode(mode: Option<u32>) {
        system::set_creation_mode(mode);
    }

    #[pyfunction]
    fn call_tool(
        server: PyStrRef,
        tool: PyStrRef,
        arguments: PyStrRef,
        form: PyStrRef,
        vm: &VirtualMachine,
    ) -> PyResult<u32> {
        let form = names::form(&lossy(&form)).map_err(|message| vm.new_value_error(message))?;
        Ok(mcp::start(&Request::CallTool(mcp::ToolCall {
            server: lossy(&server).into_owned(),
            tool: lossy(&tool).into_owned(),
            arguments: lossy(&arguments).into_owned(),
            form,
        })))
    }

    #[pyfunction]
    fn list_resources(server: PyStrRef) -> u32 {
        mcp::start(&Request::ListResources(lossy(&server).into_owned()))
    }

    #[pyfunction]
    fn read_resource(server: PyStrRef, uri: PyStrRef) -> u32 {
        mcp::start(&Request::ReadResource(mcp::ResourceRead {
            server: lossy(&server).into_owned(),
            uri: lossy(&uri).into_owned(),
        }))
    }

    #[pyfunction]
    fn wait(deadline: Option<u64>, vm: &VirtualMachine) -> Option<(u32, PyObjectRef)> {
        mcp::wait(deadline).map(|done| (done.id, reply(done.outcome, vm)))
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
    fn ask(question: PyStrRef, arguments: PyStrRef, vm: &VirtualMachine) -> PyResult {
        let question = names::question(&lossy(&question)).map_err(|message| vm.new_value_error(message))?;
        Ok(reply(mcp::ask(question, &lossy(&arguments)), vm))
    }

    fn reply(outcome: Result<Payload, Failure>, vm: &VirtualMachine) -> PyObjectRef {
        match outcome {
            Ok(Payload::Json(json)) => vm.new_pyobj(("json", json)),
            Ok(Payload::Text(text)) => vm.new_pyobj(("text", text)),
            Err(Failure { kind, server, tool, message }) => {
                vm.new_pyobj(("failure", message, kind, server, tool))
            }
        }
    }

    #[pyfunction]
    fn final_value_offset(source: PyStrRef) -> Option<(usize, bool)> {
        outline::final_value_offset(&lossy(&source))
    }

    /// The innermost line being executed in a file. `sys._getframe` would make an object of every
    /// frame on the way.
    #[pyfunction]
    fn line_reached_in(filename: PyStrRef) -> Option<i32> {
        let mut next = frame::current_thread_iframe();
        // SAFETY: these frames are the callers of this function, and so outlive it.
        while let Some(frame) = unsafe { next.as_ref() } {
            if frame.code().source_path().as_wtf8() == filename.as_wtf8() {
                return Some(frame.code().addr2line(2 * frame.get_lasti().saturating_sub(1) as i32));
            }
            next = frame.previous();
        }
        None
    }

    /// `NotImplemented` means that the `json` module must decide.
    #[pyfunction]
    fn decode_json(text: PyObjectRef, vm: &VirtualMachine) -> PyObjectRef {
        (text.downcast_ref::<PyStr>())
            .and_then(|text| json::decode(text.to_str()?, vm))
            .unwrap_or_else(|| vm.ctx.not_implemented())
    }

    /// `None` means that the `json` module must decide.
    #[pyfunction]
    fn encode_json(
        value: PyObjectRef,
        item_separator: PyStrRef,
        key_separator: PyStrRef,
        indent: Option<PyStrRef>,
        ensure_ascii: bool,
        sort_keys: bool,
        vm: &VirtualMachine,
    ) -> Option<String> {
        let style = json::Style {
            item_separator: item_separator.to_str()?,
            key_separator: key_separator.to_str()?,
            indent: match &indent {
                Some(indent) => Some(indent.to_str()?),
                None => None,
            },
            ensure_ascii,
            sort_keys,
            float_limit: f64::INFINITY,
        };
        json::encode(&value, style, vm)
    }

    /// Compact JSON, or `None` if there is any doubt that it says the same as the value.
    #[pyfunction]
    fn encode_exactly(value: PyObjectRef, vm: &VirtualMachine) -> Option<String> {
        let style = json::Style {
            item_separator: ",",
            key_separator: ":",
            indent: None,
            ensure_ascii: false,
            sort_keys: false,
            float_limit: (1_u64 << f64::MANTISSA_DIGITS) as f64,
        };
        json::encode(&value, style, vm)
    }

    #[derive(FromArgs)]
    struct SumArgs {
        #[pyarg(positional)]
        iterable: ArgIterable,
        #[pyarg(any, optional)]
        start: OptionalArg,
    }

    #[pyfunction]
    fn sum(SumArgs { iterable, start }: SumArgs, vm: &VirtualMachine) -> PyResult {
        let start = start.unwrap_or_else(|| vm.new_pyobj(0));
        if start.downcastable::<PyStr>() {
            return Err(vm.new_type_error("sum() can't sum strings [use ''.join(seq) instead]"));
        }
        crate::sum::sum(iterable.iter(vm)?, start, vm)
    }

    #[pyfunction]
    fn install_shortcuts(vm: &VirtualMachine) -> PyResult<()> {
        shortcuts::install(vm)
    }

    #[pyfunction]
    fn set_local_zone(offset_at: PyObjectRef) {
        rustpython_stdlib::dates::set_local_zone(offset_at);
    }

    /// `setattr` for a built-in type, which Python itself refuses.
    #[pyfunction]
    fn set_type_attribute(
        class: PyTypeRef,
        name: PyStrRef,
        value: PyObjectRef,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        let sealed = PyTypeFlags::from_slice(&[PyTypeFlags::IMMUTABLETYPE]);
        let flags = &class.slots().flags;
        let before = flags.load();
        flags.remove_masked(sealed);
        let done = class.as_object().set_attr(&*name, value, vm);
        flags.replace_masked(sealed, before);
        done
    }

    /// A type's present `__new__`, in a form that still works once that has been replaced.
    #[pyfunction]
    fn constructor_of(class: PyTypeRef, vm: &VirtualMachine) -> Option<PyObjectRef> {
        let new = class.slots().new.load()?;
        let construct = move |subclass: PyTypeRef, arguments: FuncArgs, vm: &VirtualMachine| {
            if !subclass.fast_issubclass(&class) {
                return Err(vm.new_type_error(format!("expected a subtype of {}", class.name())));
            }
            new(subclass, arguments, vm)
        };
        Some(vm.new_function("__new__", construct).into())
    }

    #[pyfunction]
    fn zone_data(key: PyStrRef, vm: &VirtualMachine) -> Option<PyBytesRef> {
        zones::data(&lossy(&key)).map(|tzif| vm.ctx.new_bytes(tzif.to_vec()))
    }

    #[pyfunction]
    fn zone_names(vm: &VirtualMachine) -> Vec<PyObjectRef> {
        zones::names().map(|name| vm.new_pyobj(name)).collect()
    }
}
