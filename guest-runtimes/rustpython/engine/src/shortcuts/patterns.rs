//! The functions of `re`, for a pattern that it has compiled before.

use rustpython_vm::builtins::{PyDictRef, PyInt, PyStr};
use rustpython_vm::shortcut::Keywords;
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

use super::Library;

#[derive(Clone)]
struct Cache {
    patterns: PyDictRef,
    flag_class: PyObjectRef,
}

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    let Library(vm) = library;
    let patterns = library.get("re._cache2")?.try_into_value(vm)?;
    let cache = Cache { patterns, flag_class: library.get("re.RegexFlag")? };
    for name in ["findall", "finditer", "fullmatch", "match", "search"] {
        let (cache, method) = (cache.clone(), library.get(&format!("re.Pattern.{name}"))?);
        let keywords = Keywords { parameters: &["pattern", "string", "flags"], default: vm.new_pyobj(0) };
        library.add_in_full(&format!("re.{name}"), Some(keywords), move |arguments, vm| {
            let ([pattern, text] | [pattern, text, _]) = *arguments else { return None };
            let text = as_text(text, vm)?;
            Some(method.call((cache.get(pattern, arguments.get(2).copied(), vm)?, text), vm))
        })?;
    }

    let (cache_of_split, split) = (cache.clone(), library.get("re.Pattern.split")?);
    library.add_in_full("re.split", None, move |arguments, vm| {
        let [pattern, text] = *arguments else { return None };
        Some(split.call((cache_of_split.get(pattern, None, vm)?, as_text(text, vm)?), vm))
    })?;

    let substitute = library.get("re.Pattern.sub")?;
    library.add_in_full("re.sub", None, move |arguments, vm| {
        let [pattern, new, text] = *arguments else { return None };
        Some(substitute.call((cache.get(pattern, None, vm)?, as_text(new, vm)?, as_text(text, vm)?), vm))
    })
}

impl Cache {
    fn get(&self, pattern: &PyObject, flags: Option<&PyObject>, vm: &VirtualMachine) -> Option<PyObjectRef> {
        let flags = match flags {
            Some(flags) if flags.class().is(&self.flag_class) => {
                flags.downcast_ref::<PyInt>()?.as_bigint().try_into().ok()?
            }
            Some(flags) => plain::int(flags, &vm.ctx)?,
            None => 0,
        };
        let key = vm.new_tuple((vm.ctx.types.str_type.to_owned(), as_text(pattern, vm)?, flags));
        self.patterns.inner_getitem_opt(key.as_object(), vm).ok()?
    }
}

fn as_text(value: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
    plain::exactly::<PyStr>(value, &vm.ctx).map(|_| value.to_owned())
}
