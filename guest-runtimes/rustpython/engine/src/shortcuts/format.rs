//! Format specifications of the form `[[fill]align][+][0][width][,][.precision][type]`.

use std::iter::repeat_n;

use rustpython_vm::builtins::{PyFloat, PyStr};
use rustpython_vm::{PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

use super::builtins::number_as_text;
use super::{Arguments, Library, new_text};
use crate::float;

const DEFAULT_PRECISION: usize = 6;

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    let is_float =
        |arguments: Arguments<'_, '_>| arguments.first().is_some_and(|it| it.downcastable::<PyFloat>());
    library.add("builtins.float.__format__", move |it, vm| is_float(it).then(|| format_number(it, vm))?)?;
    library
        .add("builtins.int.__format__", move |it, vm| (!is_float(it)).then(|| format_number(it, vm))?)?;
    library.add("builtins.str.__format__", format_text)
}

fn format_number(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [number, spec] = *arguments else { return None };
    if plain::text(spec, &vm.ctx)?.is_empty() {
        return number_as_text(number, vm);
    }
    let (spec, mut digits) = (Spec::parse(spec, vm)?, itoa::Buffer::new());
    let text = match spec.kind {
        None | Some(b'd') if spec.precision.is_none() => {
            let whole = plain::int(number, &vm.ctx)?;
            spec.number(whole < 0, digits.format(whole.unsigned_abs()), 0)
        }
        Some(kind @ (b'f' | b'%')) => {
            let float = plain::real(number, &vm.ctx)? * if kind == b'%' { 100.0 } else { 1.0 };
            let places = spec.precision.unwrap_or(DEFAULT_PRECISION);
            spec.number(float.is_sign_negative(), digits.format(float::scaled(float, places as u32)?), places)
        }
        _ => return None,
    };
    Some(new_text(text, vm))
}

fn format_text(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [text, spec] = *arguments else { return None };
    let (text, spec) = (plain::exactly::<PyStr>(text, &vm.ctx)?, Spec::parse(spec, vm)?);
    let is_for_numbers = spec.has_plus || spec.has_zeros || spec.has_commas;
    (!is_for_numbers && spec.precision.is_none() && matches!(spec.kind, None | Some(b's'))).then_some(())?;
    let (length, text) = (text.char_len(), text.to_str()?);
    Some(new_text(spec.padded(length, text.len(), b'<', |out| out.push_str(text)), vm))
}

#[derive(Default)]
pub(super) struct Spec {
    fill: u8,
    align: Option<u8>,
    has_plus: bool,
    has_zeros: bool,
    width: usize,
    has_commas: bool,
    pub precision: Option<usize>,
    pub kind: Option<u8>,
}

impl Spec {
    pub fn parse(spec: &PyObject, vm: &VirtualMachine) -> Option<Self> {
        let (fill, align, mut rest) = match plain::ascii(spec, &vm.ctx)?.as_bytes() {
            [fill, align @ (b'<' | b'>' | b'^'), rest @ ..] => (*fill, Some(*align), rest),
            [align @ (b'<' | b'>' | b'^'), rest @ ..] => (b' ', Some(*align), rest),
            rest => (b' ', None, rest),
        };
        let (has_plus, has_zeros) = (skip(&mut rest, b'+'), skip(&mut rest, b'0'));
        // A second zero is the start of the width for numbers, and an error for a `Decimal`.
        (rest.first() != Some(&b'0')).then_some(())?;
        let (width, has_commas) = (small_number(&mut rest).unwrap_or(0), skip(&mut rest, b','));
        let precision = if skip(&mut rest, b'.') { Some(small_number(&mut rest)?) } else { None };
        let is_simple = rest.len() <= 1 && !(has_zeros && (has_commas || align.is_some() || width == 0));
        let kind = rest.first().copied();
        is_simple.then_some(Self { fill, align, has_plus, has_zeros, width, has_commas, precision, kind })
    }

    /// The last `places` of `digits` come after the point.
    pub fn number(&self, is_negative: bool, digits: &str, places: usize) -> String {
        let sign = if is_negative { Some('-') } else { self.has_plus.then_some('+') };
        let percent = (self.kind == Some(b'%')).then_some('%');
        let marks = usize::from(sign.is_some()) + usize::from(places > 0) + usize::from(percent.is_some());
        let least = if self.has_zeros { self.width.saturating_sub(marks) } else { 0 };
        let count = digits.len().max(places + 1).max(least);
        let whole = count - places;
        let length = marks + count + if self.has_commas { (whole - 1) / 3 } else { 0 };
        self.padded(length, length, b'>', |out| {
            out.extend(sign);
            for (index, digit) in repeat_n(b'0', count - digits.len()).chain(digits.bytes()).enumerate() {
                if index == whole {
                    out.push('.');
                } else if self.has_commas && (1..whole).contains(&index) && (whole - index).is_multiple_of(3)
                {
                    out.push(',');
                }
                out.push(digit.into());
            }
            out.extend(percent);
        })
    }

    fn padded(
        &self,
        chars: usize,
        bytes: usize,
        default_align: u8,
        write: impl FnOnce(&mut String),
    ) -> String {
        let padding = self.width.saturating_sub(chars);
        let before = match self.align.unwrap_or(default_align) {
            b'<' => 0,
            b'>' => padding,
            _ => padding / 2,
        };
        let mut out = String::with_capacity(bytes + padding);
        out.extend(repeat_n(char::from(self.fill), before));
        write(&mut out);
        out.extend(repeat_n(char::from(self.fill), padding - before));
        out
    }
}

fn skip(rest: &mut &[u8], mark: u8) -> bool {
    rest.first() == Some(&mark) && rest.split_off_first().is_some()
}

/// Up to three digits, with no zero in front of another.
fn small_number(rest: &mut &[u8]) -> Option<usize> {
    let most = if rest.first() == Some(&b'0') { 1 } else { 3 };
    let count = rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let digits = rest.split_off(..count)?.iter().map(|digit| usize::from(digit - b'0'));
    digits.reduce(|number, digit| number * 10 + digit)
}
