//! A server's background runs as the store has them, and the timers that say when each is due.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Notify;

use crate::store::background::Submission;
use crate::store::{Area, Claim, Collection, Names, Put, Store, owner_id, to_line};
use crate::util::disk;
use crate::util::sync::lock;

/// How often a server looks for timers that are due.
pub(crate) const POLL: Duration = Duration::from_millis(500);
/// Of the timers that are due, this many are looked at in one go.
const MAX_DUE: usize = 2000;
const COUNT_LIFETIME: Duration = Duration::from_secs(5);

/// Every method blocks, but for those about what was set in this process.
pub(crate) struct Queue {
    journals: Collection,
    timers: Collection,
    pub(super) approvals: Collection,
    pub(super) signals: Collection,
    /// Timers that this process has set for the present, so that it need not find them in the store.
    set_here: Mutex<VecDeque<Timer>>,
    pub news: Notify,
    /// Set while a run that is due has no place here. One that has stayed this long makes room when it next sleeps.
    pub max_stay: Mutex<Option<Duration>>,
    /// Each owner's runs that are not over, as last counted and since submitted.
    counts: Mutex<HashMap<String, (Instant, usize)>>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Timer {
    pub name: String,
    pub id: String,
    pub owner: String,
    /// It will take only a moment, so it need not wait for its owner's other runs.
    pub cancels: bool,
}

impl Submission {
    pub fn owner(&self) -> String {
        self.user.as_ref().map(|(name, _)| owner_id(name)).unwrap_or_default()
    }
}

impl Queue {
    /// `store` is the server's.
    pub fn new(store: &Store) -> Self {
        Self {
            journals: store.collection(Area::Background),
            timers: store.collection(Area::Timers),
            approvals: store.collection(Area::Approvals),
            signals: store.collection(Area::Signals),
            set_here: Mutex::default(),
            news: Notify::new(),
            max_stay: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    /// False if its owner has `max_runs` already.
    pub fn has_room(&self, owner: &str, max_runs: usize) -> io::Result<bool> {
        let recent =
            lock(&self.counts).get(owner).copied().filter(|(time, _)| time.elapsed() < COUNT_LIFETIME);
        let count_now = || {
            Ok((
                Instant::now(),
                self.journals.list(Names { suffix: &format!("-{owner}"), ..Names::default() })?.len(),
            ))
        };
        let (time, count) = recent
            .filter(|(_, count)| *count < max_runs)
            .map_or_else::<io::Result<_>, _, _>(count_now, Ok)?;
        lock(&self.counts).insert(owner.to_owned(), (time, count + 1));
        Ok(count < max_runs)
    }

    /// The run is made once it has been woken.
    pub fn submit(&self, submission: &Submission) -> io::Result<()> {
        self.journals
            .put(&journal_name(&submission.id, &submission.owner()), &to_line(submission), Put::New)
            .map(drop)
    }

    /// Succeeds only if the run has not begun, and now never will.
    pub fn withdraw(&self, submission: &Submission) -> io::Result<()> {
        if let Claim::Held(mut log) =
            self.journals.claim(&journal_name(&submission.id, &submission.owner()), false)?
            && log.read_from(0)? == to_line(submission)
        {
            return log.delete();
        }
        Err(io::Error::other("it may have begun"))
    }

    pub fn wake(&self, id: &str, owner: &str) -> io::Result<()> {
        self.set_timer(id, owner, Timestamp::UNIX_EPOCH).map(|timer| self.announce(timer))
    }

    pub fn wake_to_cancel(&self, id: &str, owner: &str) -> io::Result<()> {
        self.set_timer(id, owner, Timestamp::UNIX_EPOCH)
            .map(|timer| self.announce(Timer { cancels: true, ..timer }))
    }

    fn announce(&self, timer: Timer) {
        let mut set_here = lock(&self.set_here);
        if set_here.len() < MAX_DUE {
            set_here.push_back(timer);
        }
        self.news.notify_one();
    }

    #[expect(clippy::disallowed_methods, reason = "no script sees a timer's name")]
    pub fn set_timer(&self, id: &str, owner: &str, time: Timestamp) -> io::Result<Timer> {
        // Rounded up, so that a run does not wake just before its time.
        let name = format!(
            "{:012x}-{id}-{owner}-{}",
            time.as_millisecond().max(0) + 1,
            hex::encode(disk::random_bytes::<4>())
        );
        self.timers.put(&name, b"", Put::Replace)?;
        Ok(Timer { name, id: id.to_owned(), owner: owner.to_owned(), cancels: false })
    }

    pub fn has_timer(&self, timer: &Timer) -> io::Result<bool> {
        Ok(self.timers.get(&timer.name)?.is_some())
    }

    pub fn clear_timer(&self, name: &str) -> io::Result<()> {
        self.timers.delete(name).map(drop)
    }

    pub fn take_set_here(&self) -> VecDeque<Timer> {
        std::mem::take(&mut lock(&self.set_here))
    }

    /// Each owner's earliest first.
    pub fn due(&self, now: Timestamp) -> io::Result<Vec<Timer>> {
        let before = format!("{:012x}.", now.as_millisecond());
        let listed = self.timers.list(Names { before: Some(&before), ..Names::default() })?;
        let read = |name: String| match name.split('-').collect::<Vec<_>>()[..] {
            [_, id, owner, _] => {
                Some(Timer { id: id.to_owned(), owner: owner.to_owned(), name: name.clone(), cancels: false })
            }
            _ => None,
        };
        let mut due: Vec<Timer> = listed.into_iter().filter_map(|item| read(item.name)).collect();
        share_out(&mut due, MAX_DUE, |timer| &timer.owner);
        Ok(due)
    }

    pub fn claim(&self, Timer { id, owner, .. }: &Timer) -> io::Result<Claim> {
        self.journals.claim(&journal_name(id, owner), false)
    }

    /// All that stood beside the journal of a run that is over.
    pub fn clear(&self, id: &str, owner: &str) -> io::Result<()> {
        self.withdraw_question(id, owner)?;
        self.signals.delete_all(&self.signals.list(Names { prefix: id, ..Names::default() })?)
    }
}

fn journal_name(id: &str, owner: &str) -> String {
    format!("{id}-{owner}")
}

/// Deals the items out by owner, in turn, and keeps the first `most`. So no owner can crowd out another.
pub(super) fn share_out<T>(items: &mut Vec<T>, most: usize, owner: impl Fn(&T) -> &str) {
    let mut counts = HashMap::<String, usize>::new();
    let with_round =
        |item: T| (*counts.entry(owner(&item).to_owned()).and_modify(|count| *count += 1).or_default(), item);
    let mut rounds: Vec<_> = items.drain(..).map(with_round).collect();
    rounds.sort_by_key(|(round, _)| *round);
    items.extend(rounds.into_iter().take(most).map(|(_, item)| item));
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_owner_with_many_leaves_room_for_the_others() {
        let mut items = vec!["a1", "a2", "a3", "a4", "b1", "c1", "c2"];
        super::share_out(&mut items, 5, |item| &item[..1]);
        assert_eq!(items, ["a1", "b1", "c1", "a2", "c2"]);
    }
}
