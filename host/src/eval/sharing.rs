//! Which case may record a trace that several use.

use std::collections::HashMap;

use wasm_exec::{Request, Trace};

use super::case::{CASE_SUFFIX, Case, CaseFile, TRACE_SUFFIX, file_name};
use crate::util::text;

/// A suite's cases, by the name of their trace's file.
pub(crate) struct Sharing(HashMap<String, Vec<Case>>);

impl Sharing {
    pub fn of(suite: &[CaseFile]) -> Self {
        let mut by_trace = HashMap::<_, Vec<_>>::new();
        for case in suite.iter().filter_map(|file| file.read().ok()) {
            by_trace.entry(file_name(&case.trace)).or_default().push(case);
        }
        Self(by_trace)
    }

    pub(super) fn may_be_shared(&self, case: &Case) -> bool {
        !case.has_trace_of_its_name() || self.others(case).next().is_some()
    }

    /// A trace with another name is a case's own if no case is named after it, and no other could have made it.
    pub(super) fn is_owner(&self, case: &Case) -> bool {
        let namesake =
            file_name(&case.trace).strip_suffix(TRACE_SUFFIX).map(|stem| format!("{stem}{CASE_SUFFIX}"));
        let has_made = |trace: Trace| {
            could_have_made(case, &trace)
                && (has_its_code(case, &trace)
                    || !self.others(case).any(|other| could_have_made(other, &trace)))
        };
        case.has_trace_of_its_name()
            || !namesake.is_some_and(|name| case.trace.with_file_name(name).exists())
                && (!case.trace.exists() || Trace::read(&case.trace).is_ok_and(has_made))
    }

    fn others(&self, case: &Case) -> impl Iterator<Item = &Case> {
        let trace = case.trace.canonicalize().ok();
        self.0.get(&file_name(&case.trace)).into_iter().flatten().filter(move |other| {
            other.name() != case.name() && trace.is_some() && other.trace.canonicalize().ok() == trace
        })
    }
}

fn could_have_made(case: &Case, trace: &Trace) -> bool {
    case.script().is_ok_and(|script| file_name(&script) == trace.script_name())
        && case.input() == trace.input()
        && case
            .set_up(Request::new(trace.language(), trace.code()))
            .is_ok_and(|request| request.repeats(trace))
}

fn has_its_code(case: &Case, trace: &Trace) -> bool {
    case.script()
        .and_then(|script| text::read_file(&script))
        .is_ok_and(|code| code.lines().eq(trace.code().lines()))
}
