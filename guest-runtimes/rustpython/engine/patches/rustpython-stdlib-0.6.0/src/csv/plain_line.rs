//! Splits a line that is a whole record, without RustPython's state machine.

use crate::vm::{PyObjectRef, VirtualMachine};

/// `None` unless each field is bare, or is wholly quoted with no quote inside.
pub(super) fn fields(
    line: &str,
    delimiter: char,
    quote: char,
    vm: &VirtualMachine,
) -> Option<Vec<PyObjectRef>> {
    (delimiter.is_ascii() && quote.is_ascii()).then_some(())?;
    let (delimiter, quote) = (delimiter as u8, quote as u8);
    let line = line.strip_suffix('\n').unwrap_or(line);
    let line = line.strip_suffix('\r').unwrap_or(line);
    let bytes = line.as_bytes();
    (!bytes.is_empty()).then_some(())?;

    let (mut fields, mut at) = (Vec::with_capacity(8), 0);
    loop {
        let field = if bytes.get(at) == Some(&quote) {
            let start = at + 1;
            let end = start + bytes[start..].iter().position(|byte| *byte == quote)?;
            at = end + 1;
            start..end
        } else {
            let (start, rest) = (at, &bytes[at..]);
            let is_end = |byte: &u8| *byte == delimiter || matches!(byte, b'\r' | b'\n');
            at += rest.iter().position(is_end).unwrap_or(rest.len());
            start..at
        };
        fields.push(vm.ctx.new_str(line.get(field)?).into());
        match bytes.get(at) {
            None => return Some(fields),
            Some(byte) if *byte == delimiter => at += 1,
            Some(_) => return None,
        }
    }
}
