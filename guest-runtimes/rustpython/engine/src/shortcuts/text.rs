//! The methods of `str`.

use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine, plain};

use super::{Arguments, Library, new_text};

/// Wider padding may be more than the memory holds, which must raise.
const MAX_WIDTH: i64 = 1000;

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    library.add("builtins.str.endswith", |given, vm| test(given, |text, end| text.ends_with(end), vm))?;
    library.add("builtins.str.ljust", |given, vm| pad(given, true, vm))?;
    library.add("builtins.str.lower", |given, vm| convert(given, str::to_ascii_lowercase, vm))?;
    library.add("builtins.str.lstrip", |given, vm| strip(given, true, false, vm))?;
    library.add("builtins.str.replace", replace)?;
    library.add("builtins.str.rjust", |given, vm| pad(given, false, vm))?;
    library.add("builtins.str.rstrip", |given, vm| strip(given, false, true, vm))?;
    library.add("builtins.str.split", split)?;
    library
        .add("builtins.str.startswith", |given, vm| test(given, |text, start| text.starts_with(start), vm))?;
    library.add("builtins.str.strip", |given, vm| strip(given, true, true, vm))?;
    library.add("builtins.str.upper", |given, vm| convert(given, str::to_ascii_uppercase, vm))
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | 0x1C..=b' ')
}

fn test(
    arguments: Arguments<'_, '_>,
    holds: impl Fn(&str, &str) -> bool,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let [text, part] = *arguments else { return None };
    Some(vm.new_pyobj(holds(plain::text(text, &vm.ctx)?, plain::text(part, &vm.ctx)?)))
}

fn convert(
    arguments: Arguments<'_, '_>,
    change: impl Fn(&str) -> String,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let [text] = *arguments else { return None };
    Some(new_text(change(plain::ascii(text, &vm.ctx)?), vm))
}

fn strip(
    arguments: Arguments<'_, '_>,
    at_start: bool,
    at_end: bool,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let [whole] = *arguments else { return None };
    let text = plain::ascii(whole, &vm.ctx)?;
    let start = text.bytes().take_while(|byte| at_start && is_space(byte)).count();
    let end = text.len() - text[start..].bytes().rev().take_while(|byte| at_end && is_space(byte)).count();
    Some(if end - start == text.len() { whole.to_owned() } else { new_text(&text[start..end], vm) })
}

fn pad(arguments: Arguments<'_, '_>, is_left: bool, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [whole, width] = *arguments else { return None };
    let text = plain::ascii(whole, &vm.ctx)?;
    let width = plain::int(width, &vm.ctx).filter(|width| (0..=MAX_WIDTH).contains(width))? as usize;
    if width <= text.len() {
        return Some(whole.to_owned());
    }
    let mut padded = String::with_capacity(width);
    let spaces = std::iter::repeat_n(' ', width - text.len());
    if is_left {
        padded.push_str(text);
        padded.extend(spaces);
    } else {
        padded.extend(spaces);
        padded.push_str(text);
    }
    Some(new_text(padded, vm))
}

/// Only of one ASCII character.
fn replace(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [whole, old, new] = *arguments else { return None };
    let (text, new) = (plain::text(whole, &vm.ctx)?, plain::text(new, &vm.ctx)?);
    let [old] = *plain::text(old, &vm.ctx)?.as_bytes() else { return None };
    Some(if text.as_bytes().contains(&old) {
        new_text(text.replace(char::from(old), new), vm)
    } else {
        whole.to_owned()
    })
}

/// Only at white space or at one ASCII character.
fn split(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let parts = match *arguments {
        [text] => pieces(plain::ascii(text, &vm.ctx)?, is_space, false, vm),
        [text, separator] => {
            let [separator] = *plain::text(separator, &vm.ctx)?.as_bytes() else { return None };
            pieces(plain::text(text, &vm.ctx)?, |byte| *byte == separator, true, vm)
        }
        _ => return None,
    };
    Some(vm.ctx.new_list(parts).into())
}

fn pieces(
    text: &str,
    separates: impl Fn(&u8) -> bool,
    keeps_empty: bool,
    vm: &VirtualMachine,
) -> Vec<PyObjectRef> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for piece in text.as_bytes().split(separates) {
        if keeps_empty || !piece.is_empty() {
            pieces.push(new_text(&text[start..start + piece.len()], vm));
        }
        start += piece.len() + 1;
    }
    pieces
}
