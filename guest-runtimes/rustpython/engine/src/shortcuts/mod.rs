//! The commonest uses of the built-ins and the standard library, done natively.
//!
//! Invariant: a shortcut takes only values of exactly the types that it knows. Whatever is unusual
//! or wrong it declines with `None`, having changed nothing, and the callable itself then runs.

mod builtins;
mod csv;
mod dates;
mod decimal;
mod format;
mod patterns;
mod text;

use rustpython_vm::builtins::PyStr;
use rustpython_vm::shortcut::{Keywords, Shortcut};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine};

type Arguments<'a, 'b> = &'a [&'b PyObject];

pub fn install(vm: &VirtualMachine) -> PyResult<()> {
    let library = Library(vm);
    builtins::install(library)?;
    csv::install(library)?;
    dates::install(library)?;
    decimal::install(library)?;
    format::install(library)?;
    patterns::install(library)?;
    text::install(library)
}

/// Finds things by paths such as `decimal.Decimal.quantize`.
#[derive(Clone, Copy)]
struct Library<'a>(&'a VirtualMachine);

impl Library<'_> {
    fn get(self, path: &str) -> PyResult {
        let Self(vm) = self;
        match path.rsplit_once('.') {
            Some((owner, name)) => self.get(owner)?.get_attr(vm.ctx.intern_str(name), vm),
            None => vm.import(vm.ctx.intern_str(path), 0),
        }
    }

    /// For a shortcut that never raises.
    fn add(
        self,
        path: &str,
        function: impl Fn(Arguments<'_, '_>, &VirtualMachine) -> Option<PyObjectRef> + 'static,
    ) -> PyResult<()> {
        self.add_in_full(path, None, move |arguments, vm| function(arguments, vm).map(Ok))
    }

    fn add_in_full(
        self,
        path: &str,
        keywords: Option<Keywords>,
        function: impl Fn(Arguments<'_, '_>, &VirtualMachine) -> Option<PyResult> + 'static,
    ) -> PyResult<()> {
        Shortcut { callable: self.get(path)?, function: Box::new(function), keywords }.install(self.0);
        Ok(())
    }

    /// An attribute's name, as the key that an instance's dict has for it.
    fn key(self, name: &str) -> &'static PyObject {
        self.0.ctx.intern_str(name).as_object()
    }
}

fn new_text(text: impl Into<PyStr>, vm: &VirtualMachine) -> PyObjectRef {
    vm.ctx.new_str(text).into()
}
