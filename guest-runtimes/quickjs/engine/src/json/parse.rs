//! JSON text to JavaScript values.

use rquickjs::{Ctx, Function, Value, qjs};

use super::{MAX_DEPTH, Owned, needs_escape, plain_prefix};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const KEY_CACHE_SLOTS: usize = 64;
const WORD_CACHE_SLOTS: usize = 256;
const MAX_WORD_BYTES: usize = 16;
/// A shorter text has too few repeats to pay for the cache.
const MIN_BYTES_TO_SHARE_WORDS: usize = 16 << 10;

/// With `exact`, an integer that a double cannot hold becomes a `BigInt`.
pub(crate) fn parse<'js>(ctx: &Ctx<'js>, text: &[u8], exact: bool) -> Option<Value<'js>> {
    let mut parser = Parser {
        ctx,
        context: ctx.as_raw().as_ptr(),
        rest: text,
        exact,
        keys: [None; KEY_CACHE_SLOTS],
        words: Vec::new(),
        items: Vec::new(),
        unescaped: Vec::new(),
    };
    if text.len() >= MIN_BYTES_TO_SHARE_WORDS {
        parser.words.resize_with(WORD_CACHE_SLOTS, || None);
    }
    let value = parser.value(0).filter(|_| parser.peek().is_none());
    if value.is_none() {
        ctx.catch();
    }
    // SAFETY: the reference is handed over.
    value.map(|value| unsafe { Value::from_raw(ctx.clone(), value.into_raw()) })
}

struct Parser<'a, 'js> {
    ctx: &'a Ctx<'js>,
    context: *mut qjs::JSContext,
    rest: &'a [u8],
    exact: bool,
    /// Rows repeat their keys, so recent ones are interned only once.
    keys: [Option<(&'a [u8], qjs::JSAtom)>; KEY_CACHE_SLOTS],
    /// They also repeat short values, such as a status, which then share one string.
    words: Vec<Option<(&'a [u8], Owned)>>,
    /// The items of every open array, owned.
    items: Vec<qjs::JSValue>,
    unescaped: Vec<u8>,
}

impl<'a> Parser<'a, '_> {
    fn value(&mut self, depth: usize) -> Option<Owned> {
        match self.peek()? {
            b'"' => self.string(),
            b'{' if depth < MAX_DEPTH => self.object(depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(depth + 1),
            b't' => self.keyword(b"true", qjs::JS_TRUE),
            b'f' => self.keyword(b"false", qjs::JS_FALSE),
            b'n' => self.keyword(b"null", qjs::JS_NULL),
            _ => self.number(),
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.take(1);
        }
        found
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn keyword(&mut self, word: &[u8], value: qjs::JSValue) -> Option<Owned> {
        self.rest = self.rest.strip_prefix(word)?;
        Owned::new(self.context, value)
    }

    fn object(&mut self, depth: usize) -> Option<Owned> {
        self.take(1);
        // SAFETY: the context is alive.
        let object = Owned::new(self.context, unsafe { qjs::JS_NewObject(self.context) })?;
        if self.eat(b'}') {
            return Some(object);
        }
        loop {
            let key = self.key()?;
            let value = if self.eat(b':') { self.value(depth) } else { None };
            // SAFETY: the value's reference is handed over, and the key's is ours to free.
            let status = unsafe {
                let flags = qjs::JS_PROP_C_W_E as i32;
                let status = value.map(|value| {
                    qjs::JS_DefinePropertyValue(self.context, object.value, key, value.into_raw(), flags)
                });
                qjs::JS_FreeAtom(self.context, key);
                status?
            };
            if status < 0 {
                return None;
            }
            if !self.eat(b',') {
                return self.eat(b'}').then_some(object);
            }
        }
    }

    fn array(&mut self, depth: usize) -> Option<Owned> {
        self.take(1);
        let first = self.items.len();
        let mut closed = self.eat(b']');
        while !closed {
            let item = self.value(depth)?;
            self.items.push(item.into_raw());
            closed = !self.eat(b',');
            if closed && !self.eat(b']') {
                return None;
            }
        }
        let items = &self.items[first..];
        // SAFETY: the array takes over the items' references, which are then forgotten here.
        let array = unsafe { qjs::JS_NewArrayFrom(self.context, items.len() as i32, items.as_ptr()) };
        self.items.truncate(first);
        Owned::new(self.context, array)
    }

    /// Returns a new reference.
    fn key(&mut self) -> Option<qjs::JSAtom> {
        if self.peek()? != b'"' {
            return None;
        }
        let start = self.rest;
        let length = start[1..].iter().position(|&byte| byte == b'"')?;
        let quoted = &start[..length + 2];
        let slot = (length * 31 + usize::from(quoted[1]) * 7 + usize::from(quoted[length])) % KEY_CACHE_SLOTS;
        let atom = match self.keys[slot] {
            Some((cached, atom)) if cached == quoted => {
                self.take(quoted.len());
                atom
            }
            _ => {
                let key = self.string()?;
                // SAFETY: the string is alive.
                let atom = unsafe { qjs::JS_ValueToAtom(self.context, key.value) };
                if atom == qjs::JS_ATOM_NULL {
                    return None;
                }
                let source = &start[..start.len() - self.rest.len()];
                if let Some((_, evicted)) = self.keys[slot].replace((source, atom)) {
                    // SAFETY: the cache held this reference.
                    unsafe { qjs::JS_FreeAtom(self.context, evicted) };
                }
                atom
            }
        };
        // SAFETY: the cache keeps the atom alive.
        Some(unsafe { qjs::JS_DupAtom(self.context, atom) })
    }

    fn string(&mut self) -> Option<Owned> {
        self.take(1);
        let text = self.take(plain_prefix(self.rest, needs_escape));
        if *self.rest.first()? == b'"' {
            self.take(1);
            let is_word = text.len() <= MAX_WORD_BYTES && !self.words.is_empty();
            return if is_word { self.word(text) } else { self.new_string(text) };
        }
        self.unescaped.clear();
        self.unescaped.extend_from_slice(text);
        while *self.rest.first()? != b'"' {
            self.escape()?;
            let plain = self.take(plain_prefix(self.rest, needs_escape));
            self.unescaped.extend_from_slice(plain);
        }
        self.take(1);
        self.new_string(&self.unescaped)
    }

    fn word(&mut self, text: &'a [u8]) -> Option<Owned> {
        let ends = text.first().zip(text.last()).map_or(0, |(&a, &z)| usize::from(a) * 7 + usize::from(z));
        let slot = (text.len() * 31 + ends) % WORD_CACHE_SLOTS;
        let string = match &self.words[slot] {
            Some((cached, string)) if *cached == text => string.value,
            _ => {
                let string = self.new_string(text)?;
                self.words[slot].insert((text, string)).1.value
            }
        };
        // SAFETY: the cache keeps the string alive, and the new reference is ours.
        Owned::new(self.context, unsafe { qjs::JS_DupValue(self.context, string) })
    }

    fn new_string(&self, text: &[u8]) -> Option<Owned> {
        // SAFETY: QuickJS copies the bytes, and checks their encoding.
        let string = unsafe { qjs::JS_NewStringLen(self.context, text.as_ptr().cast(), text.len() as _) };
        Owned::new(self.context, string)
    }

    fn escape(&mut self) -> Option<()> {
        let &[b'\\', letter, ..] = self.rest else { return None };
        self.take(2);
        let byte = match letter {
            b'"' | b'\\' | b'/' => letter,
            b'n' => b'\n',
            b't' => b'\t',
            b'r' => b'\r',
            b'b' => 8,
            b'f' => 12,
            b'u' => return self.code_unit(),
            _ => return None,
        };
        self.unescaped.push(byte);
        Some(())
    }

    fn code_unit(&mut self) -> Option<()> {
        let mut digits = self.rest.get(..4)?.iter().map(|&digit| char::from(digit).to_digit(16));
        let unit = digits.try_fold(0, |unit, digit| Some(unit * 16 + digit?))?;
        self.take(4);
        match char::from_u32(unit) {
            Some(character) => {
                self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
            }
            // QuickJS reads each half of a surrogate pair from three bytes.
            None => {
                self.unescaped.extend([0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8])
            }
        }
        Some(())
    }

    fn number(&mut self) -> Option<Owned> {
        let text = self.rest;
        let digits_end = |from: usize| {
            let count = text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then_some(from + count)
        };
        let sign = usize::from(text[0] == b'-');
        let integer_end = digits_end(sign)?;
        if text[sign] == b'0' && integer_end > sign + 1 {
            return None;
        }
        let mut end = integer_end;
        if text.get(end) == Some(&b'.') {
            end = digits_end(end + 1)?;
        }
        if let Some(b'e' | b'E') = text.get(end) {
            end = digits_end(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
        }
        let text = self.take(end);
        if end == integer_end && sign == 0 && end <= 9 {
            let integer = text.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
            return Owned::new(self.context, qjs::JS_MKVAL(qjs::JS_TAG_INT, integer));
        }
        let text = str::from_utf8(text).ok()?;
        let number: f64 = text.parse().ok()?;
        if self.exact && end == integer_end && number.abs() > MAX_SAFE_INTEGER {
            let big: Value = self.ctx.globals().get::<_, Function>("BigInt").ok()?.call((text,)).ok()?;
            // SAFETY: the value is alive, and the new reference is ours.
            return Owned::new(self.context, unsafe { qjs::JS_DupValue(self.context, big.as_raw()) });
        }
        // SAFETY: the context is alive.
        Owned::new(self.context, unsafe { qjs::JS_NewNumber(self.context, number) })
    }
}

impl Drop for Parser<'_, '_> {
    fn drop(&mut self) {
        for &(_, atom) in self.keys.iter().flatten() {
            // SAFETY: the cache held this reference.
            unsafe { qjs::JS_FreeAtom(self.context, atom) };
        }
        for &item in &self.items {
            drop(Owned::new(self.context, item));
        }
    }
}
