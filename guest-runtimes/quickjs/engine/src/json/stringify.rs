//! Plain objects, arrays and primitives to JSON text. A `BigInt` is written as its digits.

use rquickjs::{Ctx, Result, Value, qjs};

use super::{MAX_DEPTH, MAX_SAFE_INTEGER, Owned, needs_escape, plain_prefix};
use crate::convert::with_bytes;

/// QuickJS numbers its classes from `Object`.
const OBJECT_CLASS: qjs::JSClassID = 1;

/// In UTF-8, starts every surrogate and some ordinary characters.
const SURROGATE_LEAD: u8 = 0xed;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fidelity {
    /// As `JSON.stringify`.
    Standard,
    /// Also gives up on what JSON would change: `NaN`, a hole in an array, an instance's private
    /// state, half a surrogate pair, and an integer that may have been rounded.
    Exact,
}

pub(super) fn stringify<'js>(
    ctx: Ctx<'js>,
    value: Value<'js>,
    indent: usize,
    fidelity: Fidelity,
) -> Result<Option<Value<'js>>> {
    let context = ctx.as_raw().as_ptr();
    // SAFETY: the context is alive, and the atom is freed below.
    let to_json = unsafe { qjs::JS_NewAtom(context, c"toJSON".as_ptr()) };
    let is_exact = fidelity == Fidelity::Exact;
    let mut writer = Writer { context, to_json, indent, is_exact, ancestors: Vec::new(), text: Vec::new() };
    let written = writer.value(value.as_raw());
    // SAFETY: the atom is ours. QuickJS copies the text, and the new string is handed over.
    let string = unsafe {
        qjs::JS_FreeAtom(context, to_json);
        let text = &writer.text;
        written
            .and_then(|()| {
                Owned::new(context, qjs::JS_NewStringLen(context, text.as_ptr().cast(), text.len() as _))
            })
            .map(|string| Value::from_raw(ctx.clone(), string.into_raw()))
    };
    if string.is_none() && ctx.has_exception() { Err(rquickjs::Error::Exception) } else { Ok(string) }
}

struct Writer {
    context: *mut qjs::JSContext,
    to_json: qjs::JSAtom,
    indent: usize,
    is_exact: bool,
    ancestors: Vec<qjs::JSValue>,
    text: Vec<u8>,
}

impl Writer {
    /// The caller keeps `value` alive.
    fn value(&mut self, value: qjs::JSValue) -> Option<()> {
        // SAFETY: each accessor is used for its own tag.
        unsafe {
            match qjs::JS_VALUE_GET_NORM_TAG(value) {
                qjs::JS_TAG_INT => self.push(itoa::Buffer::new().format(qjs::JS_VALUE_GET_INT(value))),
                qjs::JS_TAG_FLOAT64 => match qjs::JS_VALUE_GET_FLOAT64(value) {
                    number if self.is_exact && (number.is_nan() || number.abs() > MAX_SAFE_INTEGER) => {
                        return None;
                    }
                    number if number.is_finite() => self.push(dragonbox_ecma::Buffer::new().format(number)),
                    _ => self.push("null"),
                },
                qjs::JS_TAG_BOOL => self.push(if qjs::JS_VALUE_GET_BOOL(value) { "true" } else { "false" }),
                qjs::JS_TAG_NULL => self.push("null"),
                qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => self.as_text(value, Self::quoted)?,
                qjs::JS_TAG_BIG_INT | qjs::JS_TAG_SHORT_BIG_INT if !self.has_to_json(value)? => {
                    self.as_text(value, |writer, digits| {
                        writer.text.extend_from_slice(digits);
                        Some(())
                    })?;
                }
                qjs::JS_TAG_OBJECT => self.container(value)?,
                _ => return None,
            }
        }
        Some(())
    }

    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn has_to_json(&self, value: qjs::JSValue) -> Option<bool> {
        // SAFETY: the value and the atom are alive.
        let method = unsafe { qjs::JS_GetProperty(self.context, value, self.to_json) };
        Some(Owned::new(self.context, method)?.value != qjs::JS_UNDEFINED)
    }

    fn is_plain(&self, object: qjs::JSValue) -> Option<bool> {
        // SAFETY: the object is alive, and both functions return a new reference.
        let (prototype, plain) = unsafe {
            let plain = Owned::new(self.context, qjs::JS_GetClassProto(self.context, OBJECT_CLASS))?;
            (Owned::new(self.context, qjs::JS_GetPrototype(self.context, object))?, plain)
        };
        Some(prototype.value == plain.value || prototype.value == qjs::JS_NULL)
    }

    fn container(&mut self, value: qjs::JSValue) -> Option<()> {
        // SAFETY: both functions accept any value.
        let (is_array, class) = unsafe { (qjs::JS_IsArray(value), qjs::JS_GetClassID(value)) };
        if !(is_array || class == OBJECT_CLASS)
            || self.ancestors.len() == MAX_DEPTH
            || self.ancestors.contains(&value)
            || self.has_to_json(value)?
            || (self.is_exact && !is_array && !self.is_plain(value)?)
        {
            return None;
        }
        self.text.push(if is_array { b'[' } else { b'{' });
        let start = self.text.len();
        self.ancestors.push(value);
        if is_array {
            self.items(value)?
        } else {
            self.members(value)?
        }
        self.ancestors.pop();
        if self.text.len() > start {
            // The last entry's comma.
            self.text.pop();
            self.break_line();
        }
        self.text.push(if is_array { b']' } else { b'}' });
        Some(())
    }

    fn break_line(&mut self) {
        if self.indent > 0 {
            self.text.push(b'\n');
            self.text.resize(self.text.len() + self.indent * self.ancestors.len(), b' ');
        }
    }

    fn items(&mut self, array: qjs::JSValue) -> Option<()> {
        let mut length = 0;
        // SAFETY: the array is alive.
        (unsafe { qjs::JS_GetLength(self.context, array, &raw mut length) } >= 0).then_some(())?;
        for index in 0..length as u32 {
            // SAFETY: the array is alive, and QuickJS checks the index.
            let item =
                Owned::new(self.context, unsafe { qjs::JS_GetPropertyUint32(self.context, array, index) })?;
            self.break_line();
            let is_null = item.value == qjs::JS_UNDEFINED && !self.is_exact;
            self.value(if is_null { qjs::JS_NULL } else { item.value })?;
            self.text.push(b',');
        }
        Some(())
    }

    fn members(&mut self, object: qjs::JSValue) -> Option<()> {
        let (mut keys, mut count) = (std::ptr::null_mut(), 0);
        let flags = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY) as i32;
        // SAFETY: on success `keys` points to `count` entries, which are ours until they are freed.
        unsafe {
            if qjs::JS_GetOwnPropertyNames(self.context, &raw mut keys, &raw mut count, object, flags) < 0 {
                return None;
            }
            let written =
                (0..count as usize).try_for_each(|index| self.member(object, (*keys.add(index)).atom));
            qjs::JS_FreePropertyEnum(self.context, keys, count);
            written
        }
    }

    fn member(&mut self, object: qjs::JSValue, key: qjs::JSAtom) -> Option<()> {
        // SAFETY: the object and the atom are alive.
        let value = Owned::new(self.context, unsafe { qjs::JS_GetProperty(self.context, object, key) })?;
        if value.value == qjs::JS_UNDEFINED {
            return Some(());
        }
        // SAFETY: the atom is alive.
        let key = Owned::new(self.context, unsafe { qjs::JS_AtomToString(self.context, key) })?;
        self.break_line();
        self.as_text(key.value, Self::quoted)?;
        self.text.push(b':');
        if self.indent > 0 {
            self.text.push(b' ');
        }
        self.value(value.value)?;
        self.text.push(b',');
        Some(())
    }

    fn as_text(
        &mut self,
        value: qjs::JSValue,
        write: impl FnOnce(&mut Self, &[u8]) -> Option<()>,
    ) -> Option<()> {
        // SAFETY: the context and the value are alive.
        unsafe { with_bytes(self.context, value, |bytes| write(self, bytes)) }?
    }

    fn quoted(&mut self, mut rest: &[u8]) -> Option<()> {
        self.text.push(b'"');
        loop {
            let (plain, special) =
                rest.split_at(plain_prefix(rest, |byte| needs_escape(byte) | (byte == SURROGATE_LEAD)));
            self.text.extend_from_slice(plain);
            rest = match *special {
                [] => break,
                [SURROGATE_LEAD, 0xa0..=0xbf, ..] if self.is_exact => return None,
                [SURROGATE_LEAD, middle @ 0xa0..=0xbf, last, ref rest @ ..] => {
                    let unit = 0xd000 | u32::from(middle & 0x3f) << 6 | u32::from(last & 0x3f);
                    self.push(&format!("\\u{unit:04x}"));
                    rest
                }
                [byte, ref rest @ ..] => {
                    self.escape(byte);
                    rest
                }
            };
        }
        self.text.push(b'"');
        Some(())
    }

    fn escape(&mut self, byte: u8) {
        match byte {
            b'"' => self.push("\\\""),
            b'\\' => self.push("\\\\"),
            b'\n' => self.push("\\n"),
            b'\t' => self.push("\\t"),
            b'\r' => self.push("\\r"),
            8 => self.push("\\b"),
            12 => self.push("\\f"),
            SURROGATE_LEAD => self.text.push(byte),
            _ => self.push(&format!("\\u{byte:04x}")),
        }
    }
}
