//! What a background run's journal says has happened.

use std::collections::BTreeMap;

use crate::store::background::Line;
use crate::store::session::VaultEntry;
use crate::store::trace::Event;
use crate::tool::{Failure, FailureKind};
use crate::world::{Answer, Call, CallId, Target};

#[derive(Clone, Default)]
pub(super) struct Past {
    pub events: Vec<Event>,
    pub leftovers: Leftovers,
    /// The journal ends in a pause, so the clock stands until the script has reached that again.
    pub ends_in_a_pause: bool,
    pub vault: Vec<VaultEntry>,
}

/// What was under way as an earlier stretch ended.
#[derive(Clone, Default)]
pub(super) struct Leftovers {
    /// The writes that have left.
    pub sent: BTreeMap<CallId, Target>,
    /// The answers that the script has not seen yet.
    pub answered: BTreeMap<CallId, Answer>,
    /// A path in a granted folder.
    pub changing: Option<String>,
}

impl Past {
    pub fn of(lines: Vec<Line>) -> Self {
        let mut past = Self::default();
        for line in lines {
            match line {
                Line::Event(event) => {
                    (past.leftovers.changing, past.ends_in_a_pause) = (None, false);
                    past.events.push(event);
                }
                Line::Sent { id, target } => drop(past.leftovers.sent.insert(id, target)),
                Line::Answered { id, answer } => drop(past.leftovers.answered.insert(id, answer.into())),
                Line::Changing { path } => past.leftovers.changing = Some(path),
                Line::Vault(entries) => past.vault.extend(entries),
                Line::Waiting => past.ends_in_a_pause = true,
                Line::Paused { .. } | Line::Finished => {}
            }
        }
        past
    }

    /// Its events, and then an end to each call that has none.
    pub fn settled(mut self) -> Vec<Event> {
        let mut open = BTreeMap::new();
        for event in &self.events {
            match event {
                Event::Call { id, call } => drop(open.insert(*id, call)),
                Event::Answer { id, .. } | Event::Abandon { id, .. } => drop(open.remove(id)),
                _ => {}
            }
        }
        let end = |(id, call)| Event::Abandon { id, answer: self.leftovers.give_up(id, call).into() };
        let ends: Vec<Event> = open.into_iter().map(end).collect();
        self.events.extend(ends);
        self.events
    }
}

impl Leftovers {
    /// What became of a call that is not under way in this stretch.
    pub fn give_up(&mut self, id: CallId, call: &Call) -> Answer {
        self.answered.remove(&id).unwrap_or_else(|| {
            let (sent, failure) =
                (self.sent.remove(&id), Failure::new(FailureKind::Cancelled, "the call was cancelled"));
            let failure = Failure { outcome_unknown: sent.is_some(), ..failure };
            Answer::failed(sent.unwrap_or_else(|| Target::unresolved(call)), failure)
        })
    }
}
