//! Retrying a failed run without repeating its writes.
//!
//! The rule: a resumed run never sends a write that might repeat an earlier one, unless it is told
//! to for that very call. All the tries of a run share one id and one record, and only one runs at a time.

mod earlier;
mod log;
mod matcher;
mod notes;
mod proof;
mod refusal;
mod world;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use self::earlier::EarlierTries;
use self::log::Log;
use self::matcher::Matcher;
use self::notes::{Progress, notes};
use self::world::{Earlier, ResumableWorld};
use crate::broker::Access;
use crate::journal::Moment;
use crate::live::LiveWorld;
use crate::report::{InterruptedRun, Report, RunError};
use crate::store::resume::{Header, Line, RecordedCall, Records, Unavailable, VERSION};
use crate::store::session::VaultEntry;
use crate::store::trace::Event;
use crate::store::{Store, to_line};
use crate::util::sync::lock;
use crate::util::text::clip;
use crate::util::{disk, json};
use crate::world::{Origin, Target, World};

/// Clients choose their own names.
const MAX_REMEMBERED_CLIENTS: usize = 1024;
/// A process that is on its way out can still hold its records when the next one starts.
const HANDOVER: Duration = Duration::from_secs(15);
const MAX_INTERRUPTED_IN_A_REPLY: usize = 8;

pub(crate) struct Resumes {
    records: Arc<Records>,
    /// A digest of the servers and the masking.
    servers: String,
    /// For each client, until when its interrupted runs are still to be looked for.
    look_until: Mutex<HashMap<String, Instant>>,
}

/// What a request says of the run that it resumes.
#[derive(Clone, Default)]
pub(crate) struct Resumption {
    pub id: Option<String>,
    /// The numbers of calls that the client has found to have taken effect, or not to.
    pub done: Vec<u32>,
    pub not_done: Vec<u32>,
}

/// One try of a run.
pub(crate) struct Attempt {
    pub id: String,
    /// What the first try started from, if this is a later one.
    pub first_try: Option<Header>,
    /// The real values behind the tokens in earlier tries' results.
    earlier_vault: Vec<VaultEntry>,
    earlier: Option<EarlierTries>,
    access: Arc<Access>,
    log: Arc<Log>,
    progress: Arc<Mutex<Progress>>,
}

impl Resumes {
    pub fn new(store: &Store, servers: String, earlier: Option<&Self>) -> Arc<Self> {
        let records = earlier.map_or_else(|| Records::new(store), |earlier| earlier.records.clone());
        Arc::new(Self { records, servers, look_until: Mutex::default() })
    }

    pub fn first_try(
        &self,
        client: &str,
        origin: Origin,
        deterministic: bool,
        access: &Arc<Access>,
    ) -> Attempt {
        let (id, earlier) = (access.run_id().to_owned(), EarlierTries::default());
        let log = Log::new(self.records.create(&id), self.records.place(), 0, &earlier, access.clone());
        log.push_header(&Header {
            version: VERSION,
            servers: self.servers.clone(),
            client: client.to_owned(),
            origin,
            deterministic,
        });
        Attempt::new(id, log, access)
    }

    pub fn next_try(
        &self,
        id: &str,
        resumption: &Resumption,
        access: &Arc<Access>,
    ) -> Result<Attempt, RunError> {
        let refusal = |reason: &str| {
            RunError::host(format!("cannot resume `{}`: {reason}; nothing was run", clip(id, 100)))
        };
        let start_over = |reason: &str| {
            let RunError { message, .. } = refusal(reason);
            RunError::host(format!(
                "{message}. Without `resume` every call is made again, so leave out the writes that were done"
            ))
        };
        let (mut record, lines) = disk::blocking(|| self.records.open(id)).map_err(|why| match why {
            Unavailable::InUse => refusal("a try of it is still running; wait for that, and send this again"),
            Unavailable::Unknown => start_over("it is unknown or has expired"),
            Unavailable::Store(error) => refusal(&error.to_string()),
        })?;
        let read = disk::blocking(|| read(&lines)).filter(|(header, _)| header.servers == self.servers);
        let judged = read
            .ok_or_else(|| start_over("it was made with other servers or masking, or by another version"))
            .and_then(|(header, mut earlier)| {
                let verdicts = judge(&mut earlier, resumption).map_err(|problem| refusal(&problem))?;
                Ok((header, earlier, verdicts))
            });
        let (header, mut earlier, verdicts) =
            judged.inspect_err(|_| _ = disk::blocking(|| record.keep(Vec::new())))?;

        let log = Log::new(record, self.records.place(), lines.len(), &earlier, access.clone());
        verdicts.iter().for_each(|verdict| log.push(verdict));
        let earlier_vault = std::mem::take(&mut earlier.vault);
        access.vault.restore(earlier_vault.clone());
        Ok(Attempt {
            first_try: Some(header),
            earlier_vault,
            earlier: Some(earlier),
            ..Attempt::new(id.to_owned(), log, access)
        })
    }

    /// The runs of this client that an earlier process left without a reply. Each is handed out once.
    pub async fn take_interrupted(self: &Arc<Self>, client: String) -> Vec<InterruptedRun> {
        // Another replica can stop at any time.
        if !self.records.place().is_shared()
            && (!self.records.place().is_lasting() || !self.should_look(&client))
        {
            return Vec::new();
        }
        let resumes = self.clone();
        let find = move || {
            let ids = resumes
                .records
                .unclosed(|header| header.client == client && header.servers == resumes.servers);
            let runs: Vec<_> =
                ids.iter().filter_map(|id| resumes.close(id)).take(MAX_INTERRUPTED_IN_A_REPLY).collect();
            if runs.len() == ids.len() {
                lock(&resumes.look_until).insert(client, Instant::now());
            } else if runs.len() == MAX_INTERRUPTED_IN_A_REPLY {
                lock(&resumes.look_until).remove(&client);
            }
            runs
        };
        tokio::task::spawn_blocking(find).await.unwrap_or_default()
    }

    fn should_look(&self, client: &str) -> bool {
        let (mut look_until, now) = (lock(&self.look_until), Instant::now());
        if look_until.len() >= MAX_REMEMBERED_CLIENTS {
            look_until.clear();
        }
        now < *look_until.entry(client.to_owned()).or_insert(now + HANDOVER)
    }

    /// Marks a run as one that its client knows of. Blocks.
    pub fn close(&self, id: &str) -> Option<InterruptedRun> {
        let (mut record, lines) = self.records.open(id).ok()?;
        record.keep(to_line(&<Line>::Closed));
        let (id, (_, earlier)) = (id.to_owned(), read(&lines)?);
        let writes_done =
            earlier.calls.values().filter(|call| call.may_have_written() && !call.is_unknown()).count();
        Some(InterruptedRun { id, writes_done, unsettled: earlier.unsettled().into_values().collect() })
    }
}

/// `None` if any line cannot be read, since it may be that of a write.
fn read(lines: &[u8]) -> Option<(Header, EarlierTries)> {
    let mut lines = lines.split_inclusive(|&byte| byte == b'\n');
    let header =
        serde_json::from_slice::<Header>(lines.next()?).ok().filter(|header| header.version == VERSION)?;
    let mut earlier = EarlierTries::default();
    for line in lines {
        earlier.add(serde_json::from_slice(line).ok()?);
    }
    Some((header, earlier))
}

/// Takes in the client's verdicts, and gives the lines for those that are new.
fn judge(
    earlier: &mut EarlierTries,
    Resumption { done, not_done, .. }: &Resumption,
) -> Result<Vec<Line<&'static Value>>, String> {
    let done: HashSet<_> = done.iter().collect();
    if let Some(number) = not_done.iter().find(|number| done.contains(number)) {
        return Err(format!("call {number} is in both `done` and `notDone`"));
    }
    let mut lines = Vec::new();
    for (&number, is_done) in
        done.into_iter().map(|number| (number, true)).chain(not_done.iter().map(|number| (number, false)))
    {
        if earlier.is_news(number, is_done)? {
            let order = earlier.last_order + 1;
            earlier.add(Line::Verdict { number, order, is_done });
            lines.push(Line::Verdict { number, order, is_done });
        }
    }
    Ok(lines)
}

impl Attempt {
    fn new(id: String, log: Log, access: &Arc<Access>) -> Self {
        log.push(&Line::Try);
        let (log, access) = (Arc::new(log), access.clone());
        Self {
            id,
            first_try: None,
            earlier_vault: Vec::new(),
            earlier: None,
            access,
            log,
            progress: Arc::default(),
        }
    }

    /// `restarts_clock` says that an instance which has run before has the first try's clock.
    pub fn world(&mut self, live: LiveWorld, restarts_clock: bool) -> Box<dyn World> {
        let earlier = self.earlier.take().map(|EarlierTries { calls, timeline, last_time, .. }| Earlier {
            matcher: Matcher::new(calls),
            timeline,
            last_time,
            restarts_clock,
            has_used_the_clock: false,
            has_caught_up: false,
        });
        let (access, log, progress) = (self.access.clone(), self.log.clone(), self.progress.clone());
        Box::new(ResumableWorld { live, access, log, progress, earlier, calls: Default::default(), now: 0 })
    }

    /// Makes the record of a run that was not resumable while it ran, from its events.
    pub fn adopt(&self, events: &[Event], vault: Vec<VaultEntry>) {
        let (log, mut made, mut now) = (&self.log, HashMap::new(), 0);
        log.push(&Line::Vault(vault));
        for event in events {
            now = event.time().unwrap_or(now);
            match *event {
                Event::Clock { from, at } => log.push_if_room(&Line::Clock { from, at }),
                Event::Timer { deadline, at } => {
                    log.push_if_room(&Line::Timer { deadline, order: log.next_order(), at })
                }
                Event::Call { id, ref call } => {
                    made.insert(
                        id,
                        log.describe(
                            Target::unresolved(call),
                            json::fingerprint(&call.arguments),
                            &call.arguments,
                            None,
                        ),
                    );
                }
                Event::Answer { id, ref answer, .. } | Event::Abandon { id, ref answer }
                    if let Some(call) = made.remove(&id) =>
                {
                    let ended = Moment { order: log.next_order(), at: now };
                    log.answer(
                        RecordedCall { target: answer.target.clone(), ..call },
                        ended,
                        &answer.clone().into(),
                    );
                }
                _ => {}
            }
        }
        lock(&self.progress).time = now;
    }

    /// The real values behind every token that the script may hold.
    pub fn vault(&self) -> Vec<VaultEntry> {
        [self.earlier_vault.clone(), self.log.vault()].concat()
    }

    /// Keeps the record if a retry would need it, and says so in the report. Unless `is_told`, the
    /// report may never reach the client, whom the next process then tells. `is_last` says that this
    /// process will run no more.
    pub fn finish(self, report: &mut Report, is_told: bool, is_last: bool) {
        let progress = std::mem::take(&mut *lock(&self.progress));
        // A resumed run is kept even if it succeeded, so that sending it twice repeats nothing.
        let ending = self.log.finish(self.first_try.is_some(), !report.ok, is_told, progress.time);
        if ending.is_kept && !report.ok && (self.log.is_lasting || !is_last) {
            (report.resume, report.unsettled) = (Some(self.id.clone()), ending.unsettled);
        }
        if self.first_try.is_some() && self.earlier.is_none() {
            report.notes.extend(notes(&self.id, report, &progress));
        }
    }
}
