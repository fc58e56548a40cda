//! Every attempt, kept as an item of its own so that several processes can add to one history.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use wasm_exec::Executor;

use super::{Attempt, Comparison};
use crate::util::disk::random_bytes;
use crate::util::sync::lock;

const FORMAT: u32 = 1;
pub(super) const UNSAVED: &str =
    "it could not be added to the history, and lasts only as long as this process";
/// Starts the id of a comparison that nobody named, which alone may be joined unasked.
const UNNAMED: &str = "open-";

/// Every method blocks.
#[derive(Default)]
pub(crate) struct History {
    /// What has been paid for and could not be stored yet, by user and name.
    unsaved: Mutex<HashMap<Option<String>, BTreeMap<String, Attempt>>>,
    /// Held while an attempt looks for its other half.
    pairing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    format: u32,
    attempt: Cow<'a, Attempt>,
}

impl History {
    /// Gives the name under which it is kept. One that names no comparison joins its user's latest such for
    /// the same question, if that lacks it.
    pub fn begin(&self, executor: &Executor, attempt: &mut Attempt) -> String {
        let _alone = lock(&self.pairing);
        if attempt.comparison.is_none() {
            let latest = self
                .comparisons(executor)
                .unwrap_or_default()
                .into_iter()
                .filter(|other| other.id.as_ref().is_some_and(|id| id.starts_with(UNNAMED)))
                .find(|other| other.query.as_ref() == Some(&attempt.query));
            attempt.comparison = latest
                .filter(|latest| latest.lacks(attempt))
                .and_then(|half| half.id)
                .or_else(|| Some(format!("{UNNAMED}{}", new_id())));
        }
        let name =
            format!("{}-{}.json", attempt.finished_at.strftime("%Y%m%dT%H%M%S%9f"), std::process::id());
        self.save(executor, &name, attempt).ok();
        name
    }

    /// After an error it is held in memory, and tried again with the next.
    pub fn save(&self, executor: &Executor, name: &str, attempt: &Attempt) -> io::Result<()> {
        let mut unsaved = lock(&self.unsaved);
        let own = unsaved.entry(user_of(executor)).or_default();
        own.insert(name.to_owned(), attempt.clone());
        while let Some(first) = own.first_entry() {
            let stored = Stored { format: FORMAT, attempt: Cow::Borrowed(first.get()) };
            executor.store_comparison(first.key(), &serde_json::to_vec_pretty(&stored)?)?;
            first.remove();
        }
        Ok(())
    }

    /// Newest first.
    pub fn comparisons(&self, executor: &Executor) -> io::Result<Vec<Comparison>> {
        let mut attempts = BTreeMap::new();
        for (name, bytes) in executor.stored_comparisons()? {
            match serde_json::from_slice(&bytes) {
                Ok(Stored { format: FORMAT, attempt }) => drop(attempts.insert(name, attempt.into_owned())),
                _ => tracing::warn!("`{name}` is not an attempt that this version can read"),
            }
        }
        for (name, mut attempt) in lock(&self.unsaved).get(&user_of(executor)).cloned().unwrap_or_default() {
            attempt.result.warnings.push(UNSAVED.to_owned());
            attempts.insert(name, attempt);
        }
        // The first release stored no pairing, so its attempts are paired as it did, by their question.
        let (mut comparisons, mut latest) = (Vec::<Option<Comparison>>::new(), HashMap::<_, usize>::new());
        for mut attempt in attempts.into_values() {
            attempt.result.usage_complete = attempt.result.known_tokens().is_some();
            let earlier =
                latest.insert((attempt.comparison.clone(), attempt.query.clone()), comparisons.len());
            let half =
                earlier.and_then(|position| comparisons[position].take_if(|half| half.lacks(&attempt)));
            let mut comparison = half.unwrap_or_default();
            comparison.add(attempt);
            comparisons.push(Some(comparison));
        }
        Ok(comparisons.into_iter().flatten().rev().collect())
    }
}

pub(crate) fn new_id() -> String {
    hex::encode(random_bytes::<8>())
}

fn user_of(executor: &Executor) -> Option<String> {
    executor.user().map(|user| user.name().to_owned())
}

/// One row for each attempt. Token cells are empty where the provider left out any usage.
#[cfg(feature = "http")]
pub(crate) fn to_csv(comparisons: &[Comparison]) -> anyhow::Result<Vec<u8>> {
    // The byte order mark makes Excel read it as UTF-8.
    let mut csv = csv::Writer::from_writer(Vec::from("\u{feff}"));
    csv.write_record(
        "finished_at,query,model,scripted,approach,success,winner,seconds,model_calls,prompt_tokens,\
         completion_tokens,total_tokens,answer,error"
            .split(','),
    )?;
    for comparison in comparisons {
        for attempt in comparison.attempts() {
            let result = &attempt.result;
            let tokens = result.known_tokens();
            csv.serialize((
                attempt.finished_at,
                as_text(&attempt.query),
                as_text(&attempt.model),
                attempt.scripted,
                attempt.approach,
                attempt.success,
                comparison.winner == Some(attempt.approach),
                format!("{:.3}", result.time),
                result.llm_calls.len(),
                tokens.map(|tokens| tokens.prompt_tokens),
                tokens.map(|tokens| tokens.completion_tokens),
                tokens.map(|tokens| tokens.total_tokens),
                result.final_output.as_deref().map(as_text),
                result.error.as_deref().map(as_text),
            ))?;
        }
    }
    Ok(csv.into_inner()?)
}

/// Keeps a spreadsheet from reading a cell as a formula. One that splits at `;` or a tab, or
/// ignores quotes, starts a cell after those too.
#[cfg(feature = "http")]
fn as_text(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    let mut at_start = true;
    for c in cell.chars() {
        if at_start && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            text.push('\'');
        }
        at_start = matches!(c, ';' | '\t' | '\n' | '\r') || (at_start && (c.is_whitespace() || c == '"'));
        text.push(c);
    }
    text
}

#[cfg(all(test, feature = "http"))]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        assert_eq!(as_text("=1+1"), "'=1+1");
        assert_eq!(as_text(" \t@SUM(A1)"), " \t'@SUM(A1)");
        assert_eq!(as_text("a;=b\n-c"), "a;'=b\n'-c");
        assert_eq!(as_text("1+1=2, a-b@c"), "1+1=2, a-b@c");
    }
}
