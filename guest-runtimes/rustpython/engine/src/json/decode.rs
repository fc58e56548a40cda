//! JSON text to Python objects.

use std::borrow::Cow;

use rustpython_vm::builtins::PyStrRef;
use rustpython_vm::{PyObjectRef, VirtualMachine, plain};

use super::{MAX_DEPTH, plain_prefix};

const RECENT_TEXTS: usize = 128;
/// Longer values rarely come twice.
const MAX_SHARED_BYTES: usize = 12;

pub fn decode(text: &str, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let mut decoder =
        Decoder { text, at: 0, keys: Recent::new(), values: Recent::new(), members: Vec::new(), vm };
    let value = decoder.value(0)?;
    decoder.next_token().is_none().then_some(value)
}

struct Decoder<'a> {
    text: &'a str,
    at: usize,
    keys: Recent,
    values: Recent,
    /// Those of the arrays and objects that are open, so that each can be made just large enough.
    members: Vec<PyObjectRef>,
    vm: &'a VirtualMachine,
}

/// Rows repeat their keys and many of their values. Sharing them saves both memory and hashing.
struct Recent([Option<PyStrRef>; RECENT_TEXTS]);

impl Recent {
    fn new() -> Self {
        Self([const { None }; RECENT_TEXTS])
    }

    fn share(&mut self, text: &str, vm: &VirtualMachine) -> PyObjectRef {
        let hash = match *text.as_bytes() {
            [first, .., last] => text.len() * 7 + usize::from(first) * 31 + usize::from(last),
            _ => 0,
        };
        match &mut self.0[hash % RECENT_TEXTS] {
            Some(recent) if recent.as_bytes() == text.as_bytes() => recent.clone().into(),
            slot => slot.insert(vm.ctx.new_str(text)).clone().into(),
        }
    }
}

impl<'a> Decoder<'a> {
    fn value(&mut self, depth: usize) -> Option<PyObjectRef> {
        let ctx = &self.vm.ctx;
        match self.next_token()? {
            b'"' => Some(match self.string()? {
                text if text.len() <= MAX_SHARED_BYTES => self.values.share(&text, self.vm),
                text => ctx.new_str(text.into_owned()).into(),
            }),
            b'{' if depth < MAX_DEPTH => self.object(depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(depth + 1),
            b't' => self.skip("rue").then(|| ctx.new_bool(true).into()),
            b'f' => self.skip("alse").then(|| ctx.new_bool(false).into()),
            b'n' => self.skip("ull").then(|| ctx.none()),
            b'-' | b'0'..=b'9' => self.number(),
            _ => None,
        }
    }

    fn object(&mut self, depth: usize) -> Option<PyObjectRef> {
        let first = self.members.len();
        self.members(b'}', |this| {
            let key = this.key()?;
            (this.next_token()? == b':').then_some(())?;
            this.value(depth).map(|value| this.members.extend([key, value]))
        })?;
        let mut members = self.members.drain(first..);
        let dict = plain::new_dict(members.len() / 2, &self.vm.ctx);
        while let Some((key, value)) = members.next().zip(members.next()) {
            plain::store(&dict, &key, value, self.vm).ok()?;
        }
        Some(dict.into())
    }

    fn array(&mut self, depth: usize) -> Option<PyObjectRef> {
        let first = self.members.len();
        self.members(b']', |this| this.value(depth).map(|item| this.members.push(item)))?;
        Some(self.vm.ctx.new_list(self.members.drain(first..).collect()).into())
    }

    fn members(&mut self, close: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.next_token()? == close {
            return Some(());
        }
        self.at -= 1;
        loop {
            member(self)?;
            match self.next_token()? {
                b',' => {}
                other => return (other == close).then_some(()),
            }
        }
    }

    fn key(&mut self) -> Option<PyObjectRef> {
        (self.next_token()? == b'"').then_some(())?;
        let text = self.string()?;
        Some(self.keys.share(&text, self.vm))
    }

    #[inline]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let mut text = Cow::Borrowed(self.plain_text()?);
        while self.next_byte()? == b'\\' {
            let text = text.to_mut();
            text.push(self.escape()?);
            text.push_str(self.plain_text()?);
        }
        (self.text.as_bytes()[self.at - 1] == b'"').then_some(text)
    }

    #[inline]
    fn plain_text(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.at += plain_prefix(&self.text.as_bytes()[start..], false);
        self.text.get(start..self.at)
    }

    fn escape(&mut self) -> Option<char> {
        Some(match self.next_byte()? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let first = self.code_unit()?;
                let is_pair = (0xD800..0xDC00).contains(&first) && self.skip("\\u");
                let second = if is_pair { self.code_unit()? } else { 0 };
                char::decode_utf16([first, second]).next()?.ok()?
            }
            _ => return None,
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        (0..4).try_fold(0, |unit, _| Some(unit << 4 | char::from(self.next_byte()?).to_digit(16)? as u16))
    }

    fn number(&mut self) -> Option<PyObjectRef> {
        self.at -= 1;
        let start = self.at;
        self.skip("-");
        if !self.skip("0") {
            self.digits()?;
        }
        let integer_end = self.at;
        if self.skip(".") {
            self.digits()?;
        }
        if self.skip("e") || self.skip("E") {
            let _signed = self.skip("+") || self.skip("-");
            self.digits()?;
        }
        let (text, ctx) = (self.text.get(start..self.at)?, &self.vm.ctx);
        Some(if self.at == integer_end {
            ctx.new_int(text.parse::<i64>().ok()?).into()
        } else {
            ctx.new_float(text.parse().ok()?).into()
        })
    }

    #[inline]
    fn digits(&mut self) -> Option<()> {
        let rest = &self.text.as_bytes()[self.at..];
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }

    #[inline(always)]
    fn skip(&mut self, expected: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        loop {
            match self.next_byte()? {
                b' ' | b'\n' | b'\r' | b'\t' => {}
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn next_byte(&mut self) -> Option<u8> {
        let byte = *self.text.as_bytes().get(self.at)?;
        self.at += 1;
        Some(byte)
    }
}
