//! `csv.DictReader` and `csv.DictWriter`, which the library has in Python.

use rustpython_vm::builtins::{PyDict, PyDictRef, PyList, PyStr, PyStrInterned};
use rustpython_vm::protocol::{PyIter, PyIterReturn};
use rustpython_vm::{AsObject, Py, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

use super::{Arguments, Library};

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    let reader = Reader {
        class: library.get("csv.DictReader")?,
        row_reader_class: library.get("csv.reader")?.call(("",), library.0)?.class().to_owned().into(),
        field_names: library.key("_fieldnames"),
        line_number: library.0.ctx.intern_str("line_num"),
        rows: library.key("reader"),
        rest_key: library.key("restkey"),
        rest_value: library.key("restval"),
    };
    library.add_in_full("csv.DictReader.__next__", None, move |arguments, vm| reader.next(arguments, vm))?;
    let writer = Writer {
        class: library.get("csv.DictWriter")?,
        field_names: library.key("fieldnames"),
        rest_value: library.key("restval"),
    };
    library.add("csv.DictWriter._dict_to_list", move |arguments, vm| writer.row(arguments, vm))
}

/// Two classes, and the names of attributes.
struct Reader {
    class: PyObjectRef,
    row_reader_class: PyObjectRef,
    field_names: &'static PyObject,
    line_number: &'static PyStrInterned,
    rows: &'static PyObject,
    rest_key: &'static PyObject,
    rest_value: &'static PyObject,
}

impl Reader {
    fn next(&self, arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
        let [reader] = *arguments else { return None };
        let state = state_of(reader, &self.class)?;
        let attribute = |name| plain::lookup(&state, name, vm).ok().flatten();
        let rows = attribute(self.rows).filter(|rows| rows.class().is(&self.row_reader_class))?;
        let names = names_in(attribute(self.field_names)?.as_object(), vm)?;
        let (rest_key, rest_value) = (attribute(self.rest_key)?, attribute(self.rest_value)?);
        Some(self.next_row(&rows, &state, vm).and_then(|mut fields| {
            let rest = fields.split_off(names.len().min(fields.len()));
            fields.resize(names.len(), rest_value);
            let row = plain::new_dict(names.len(), &vm.ctx);
            for (name, field) in names.iter().zip(fields) {
                plain::store(&row, name, field, vm)?;
            }
            if !rest.is_empty() {
                plain::store(&row, &rest_key, vm.ctx.new_list(rest).into(), vm)?;
            }
            Ok(row.into())
        }))
    }

    /// Skips blank lines.
    fn next_row(
        &self,
        rows: &PyObject,
        state: &Py<PyDict>,
        vm: &VirtualMachine,
    ) -> PyResult<Vec<PyObjectRef>> {
        let mut is_first = true;
        loop {
            let PyIterReturn::Return(row) = PyIter::new(rows).next(vm)? else {
                return Err(vm.new_stop_iteration(None));
            };
            let list = row.downcast_ref::<PyList>();
            let fields = list.map(|list| std::mem::take(&mut *list.borrow_vec_mut())).unwrap_or_default();
            if is_first || !fields.is_empty() {
                plain::store(state, self.line_number.as_object(), rows.get_attr(self.line_number, vm)?, vm)?;
            }
            if !fields.is_empty() {
                return Ok(fields);
            }
            is_first = false;
        }
    }
}

struct Writer {
    class: PyObjectRef,
    field_names: &'static PyObject,
    rest_value: &'static PyObject,
}

impl Writer {
    /// Only for a dict that has no key but the fields'.
    fn row(&self, arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
        let [writer, row] = *arguments else { return None };
        let (state, row) = (state_of(writer, &self.class)?, plain::exactly::<PyDict>(row, &vm.ctx)?);
        let attribute = |name| plain::lookup(&state, name, vm).ok().flatten();
        let (names, rest_value) =
            (names_in(attribute(self.field_names)?.as_object(), vm)?, attribute(self.rest_value)?);
        let fields = plain::new_dict(names.len(), &vm.ctx);
        let mut values = Vec::with_capacity(names.len());
        for name in &names {
            let value = plain::lookup(row, name, vm).ok()?;
            if value.is_some() {
                plain::store(&fields, name, vm.ctx.none(), vm).ok()?;
            }
            values.push(value.unwrap_or_else(|| rest_value.clone()));
        }
        (fields.__len__() == row.__len__()).then(|| vm.ctx.new_list(values).into())
    }
}

fn state_of(instance: &PyObject, class: &PyObject) -> Option<PyDictRef> {
    instance.dict().filter(|_| instance.class().is(class))
}

/// A copy of a list of strings.
fn names_in(list: &PyObject, vm: &VirtualMachine) -> Option<Vec<PyObjectRef>> {
    let names = plain::exactly::<PyList>(list, &vm.ctx)?.borrow_vec();
    names.iter().all(|name| plain::exactly::<PyStr>(name, &vm.ctx).is_some()).then(|| names.to_vec())
}
