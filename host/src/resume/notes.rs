//! What a resumed run's reply says of how it differed from a plain one.

use std::time::Duration;

use crate::report::{Report, UnsettledCall};
use crate::util::units::{count, show_duration};
use crate::world::Micros;

const MAX_NUMBERS_SHOWN: usize = 100;
const MAX_CALLS_SHOWN: usize = 3;
const NOTABLE_CLOCK_JUMP: Micros = 1_000_000;

/// How a try's script went.
#[derive(Default)]
pub(super) struct Progress {
    pub time: Micros,
    pub clock_jump: Micros,
    pub unmatched_writes: Vec<UnsettledCall>,
    pub reused_out_of_order: usize,
    pub taken_on_trust: Vec<u32>,
    pub failed_again: Vec<u32>,
    pub failed_in_doubt: Vec<u32>,
}

pub(super) fn notes(id: &str, report: &Report, progress: &Progress) -> Vec<String> {
    let reused = report.calls.iter().filter(|call| call.reused && call.ok).count();
    let mut notes = vec![format!("Resumed: {} reused from the earlier run.", count(reused, "call"))];
    let shown = |numbers: &[u32]| format!("{:?}", &numbers[..numbers.len().min(MAX_NUMBERS_SHOWN)]);
    if !progress.taken_on_trust.is_empty() {
        notes.push(format!(
            "{} that you said were done got null as the result, or an empty 204 response.",
            count(progress.taken_on_trust.len(), "call")
        ));
    }
    if let numbers @ [_, ..] = &progress.failed_again[..] {
        notes.push(format!(
            "{} that had failed got the same failure, since later ones may have been retries. If they were not, resume `{id}` with `notDone: {}`.",
            count(numbers.len(), "write"),
            shown(numbers)
        ));
    }
    if let numbers @ [_, ..] = &progress.failed_in_doubt[..] {
        notes.push(format!(
            "{} that had failed got the same failure and did not go out again, since an error does not prove that nothing happened. To send one that had no effect, resume `{id}` with its number in `notDone`: {}.",
            count(numbers.len(), "write"),
            shown(numbers)
        ));
    }
    if progress.reused_out_of_order > 0 {
        notes.push(format!(
            "{} of the earlier run took effect before a new write that this script puts first. If their order matters, check the result.",
            count(progress.reused_out_of_order, "write")
        ));
    }
    if report.ok
        && let writes @ [_, ..] = &progress.unmatched_writes[..]
    {
        let named: Vec<_> = writes
            .iter()
            .take(MAX_CALLS_SHOWN)
            .map(|call| format!("{}.{}({})", call.server, call.tool, call.arguments))
            .collect();
        notes.push(format!(
            "The earlier run also made, or may have made, {} that this one did not: {}. If that undid a reused write, the write is still undone.",
            count(writes.len(), "write"),
            named.join(", ")
        ));
    }
    if progress.clock_jump > NOTABLE_CLOCK_JUMP {
        notes.push(format!(
            "After the reused calls the script's clock jumped {} to the present, so a deadline or a duration from before then includes that.",
            show_duration(Duration::from_micros(progress.clock_jump))
        ));
    }
    notes
}
