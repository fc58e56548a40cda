//! Python objects to JSON text, byte for byte as the `json` module writes it.

use std::fmt::Write;

use rustpython_vm::builtins::{PyDict, PyFloat, PyInt, PyList, PyStr, PyTuple};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, VirtualMachine, literal};

use super::{MAX_DEPTH, plain_prefix};
use crate::float;

/// The options of `json.JSONEncoder`, under its names.
pub struct Style<'a> {
    pub item_separator: &'a str,
    pub key_separator: &'a str,
    pub indent: Option<&'a str>,
    pub ensure_ascii: bool,
    pub sort_keys: bool,
    /// Not an option of `json`: a float of this size or more is declined.
    pub float_limit: f64,
}

pub fn encode(value: &PyObject, style: Style<'_>, vm: &VirtualMachine) -> Option<String> {
    let mut encoder = Encoder { out: String::new(), style, vm };
    encoder.value(value, 0)?;
    Some(encoder.out)
}

struct Encoder<'a> {
    out: String,
    style: Style<'a>,
    vm: &'a VirtualMachine,
}

impl Encoder<'_> {
    fn value(&mut self, value: &PyObject, depth: usize) -> Option<()> {
        let (vm, types, class) = (self.vm, &self.vm.ctx.types, value.class());
        if class.is(types.str_type) {
            self.string(value)?;
        } else if class.is(types.int_type) {
            let integer = i64::try_from(value.downcast_ref::<PyInt>()?.as_bigint()).ok()?;
            self.out.push_str(itoa::Buffer::new().format(integer));
        } else if class.is(types.float_type) {
            self.float(value.downcast_ref::<PyFloat>()?.to_f64())?;
        } else if class.is(types.dict_type) {
            self.object(value.downcast_ref::<PyDict>()?.items_vec(), depth)?;
        } else if class.is(types.list_type) {
            self.array(&value.downcast_ref::<PyList>()?.borrow_vec(), depth)?;
        } else if class.is(types.tuple_type) {
            self.array(value.downcast_ref::<PyTuple>()?.as_slice(), depth)?;
        } else if class.is(types.bool_type) {
            self.out.push_str(if value.is(&vm.ctx.true_value) { "true" } else { "false" });
        } else {
            vm.is_none(value).then(|| self.out.push_str("null"))?;
        }
        Some(())
    }

    fn object(&mut self, mut items: Vec<(PyObjectRef, PyObjectRef)>, depth: usize) -> Option<()> {
        if self.style.sort_keys {
            fn name(key: &PyObject) -> Option<&[u8]> {
                key.downcast_ref::<PyStr>().map(|key| key.as_bytes())
            }
            items.sort_by(|(left, _), (right, _)| name(left).cmp(&name(right)));
        }
        self.members(['{', '}'], &items, depth, |this, (key, value)| {
            key.class().is(this.vm.ctx.types.str_type).then_some(())?;
            this.string(key)?;
            this.push_short(this.style.key_separator);
            this.value(value, depth + 1)
        })
    }

    fn array(&mut self, items: &[PyObjectRef], depth: usize) -> Option<()> {
        self.members(['[', ']'], items, depth, |this, item| this.value(item, depth + 1))
    }

    fn members<T>(
        &mut self,
        [open, close]: [char; 2],
        items: &[T],
        depth: usize,
        member: impl Fn(&mut Self, &T) -> Option<()>,
    ) -> Option<()> {
        (depth < MAX_DEPTH).then_some(())?;
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.push_short(self.style.item_separator);
            }
            self.new_line(depth + 1);
            member(self, item)?;
        }
        if !items.is_empty() {
            self.new_line(depth);
        }
        self.out.push(close);
        Some(())
    }

    #[inline]
    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = self.style.indent {
            self.out.push('\n');
            (0..depth).for_each(|_| self.push_short(indent));
        }
    }

    /// A copy of unknown length is a call into the host's runtime, which a byte or two is not worth.
    #[inline]
    fn push_short(&mut self, text: &str) {
        text.chars().for_each(|character| self.out.push(character));
    }

    fn float(&mut self, float: f64) -> Option<()> {
        if float.abs() >= self.style.float_limit {
            return None;
        }
        if let Some(text) = float::shortest(float, &mut ryu::Buffer::new()) {
            self.out.push_str(text);
            return Some(());
        }
        float.is_finite().then(|| self.out.push_str(&literal::float::to_string(float)))
    }

    fn string(&mut self, value: &PyObject) -> Option<()> {
        let mut rest = value.downcast_ref::<PyStr>()?.to_str()?;
        self.out.push('"');
        loop {
            let (plain, special) = rest.split_at(plain_prefix(rest.as_bytes(), self.style.ensure_ascii));
            self.out.push_str(plain);
            let mut characters = special.chars();
            match characters.next() {
                None => break,
                Some('"') => self.out.push_str("\\\""),
                Some('\\') => self.out.push_str("\\\\"),
                Some('\n') => self.out.push_str("\\n"),
                Some('\r') => self.out.push_str("\\r"),
                Some('\t') => self.out.push_str("\\t"),
                Some('\u{8}') => self.out.push_str("\\b"),
                Some('\u{c}') => self.out.push_str("\\f"),
                Some(other) => {
                    for unit in other.encode_utf16(&mut [0; 2]) {
                        write!(self.out, "\\u{unit:04x}").ok()?;
                    }
                }
            }
            rest = characters.as_str();
        }
        self.out.push('"');
        Some(())
    }
}
