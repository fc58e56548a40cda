//! What a call's answer proves about its effect.

use serde_json::Value;

use crate::store::resume::{Outcome, RecordedCall};
use crate::tool::rejection::may_have_effect;
use crate::tool::{Failure, result};
use crate::world::Answer;

pub(super) fn outcome<'a>(call: &RecordedCall, answer: &'a Answer) -> Outcome<&'a Value> {
    let is_write = !answer.target.read_only;
    match &answer.outcome {
        Err(failure) if is_write && failure.outcome_unknown => Outcome::Unknown(None),
        Err(failure) => Outcome::NoEffect(Failure { outcome_unknown: false, ..failure.clone() }),
        Ok(result) => match result::refuse_error(result) {
            Ok(()) => Outcome::Done(Some(result)),
            Err(failure) if is_write && may_have_effect(result, &failure, &call.arguments) => {
                Outcome::Unknown(Some(failure))
            }
            Err(failure) => Outcome::NoEffect(failure),
        },
    }
}
