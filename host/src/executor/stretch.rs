//! Making one stretch of a background run, and storing what comes of it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::{Executor, Request, Shared, origin, report_of};
use crate::durable::{Activation, Approver, Pause, Queue};
use crate::history::{History, Watch};
use crate::report::{ErrorKind, Report};
use crate::store::background::{Line, Submission};
use crate::store::history::Waiting;
use crate::store::owner_id;
use crate::tool::TraceContext;

/// A cancelled run gets this long to reach the place where it was, so that its report has all its output.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

impl Executor {
    /// From now on it takes background runs.
    pub(crate) fn attach_service(&self, site: Option<String>) -> (Arc<Queue>, Arc<History>) {
        let process = &self.0.process;
        process.has_service.store(true, Ordering::Relaxed);
        site.into_iter().for_each(|site| drop(process.hosting.site.set(site)));
        (process.queue.clone(), process.history.clone())
    }

    pub(crate) fn servers_changed_for(&self, submission: &Submission) -> Vec<String> {
        self.0.servers_changed_for(submission)
    }

    /// Gives the report once the run is over. After an error the run is still due.
    pub(crate) async fn make_stretch(&self, run: Arc<Activation>) -> io::Result<Option<Report>> {
        let process = self.0.process.clone();
        let watch = Arc::new(process.history.begin(run.submission.record(), run.cancelled.clone()));
        let time_left = run.time_left(origin::now());
        let stopping = async {
            tokio::select! {
                () = process.closing.cancelled() => run.interrupt(),
                _ = async { (run.cancelled.cancelled().await, run.caught_up.cancelled().await, tokio::time::sleep(CANCEL_GRACE).await) } => run.stop.cancel(),
                _ = async { (run.caught_up.cancelled().await, tokio::time::sleep(time_left + CANCEL_GRACE).await) } => run.stop.cancel(),
            }
            std::future::pending().await
        };
        let mut report = tokio::select! {
            report = report_of(self.spawn(self.request_for(&run, &watch))) => report,
            never = stopping => never,
        };
        if let Some(error) = report
            .error
            .as_mut()
            .filter(|error| error.kind == ErrorKind::Cancelled && !run.cancelled.is_cancelled())
        {
            *error = run.past_its_deadline();
        }
        if self.user().is_some_and(|user| {
            self.config().settings.user(user.name(), user.claimed_groups.clone()).is_err()
        }) {
            report.notes.push("the run was cancelled because the config no longer has its user".into());
        }
        let (id, owner) = (run.submission.id.clone(), run.submission.owner());
        let Some(Pause { until, wake_at, approval }) = run.pause() else {
            run.seal(&Line::Finished).await?;
            let finish = move || {
                watch.finish_now(&report)?;
                process.queue.clear(&id, &owner)?;
                run.delete()?;
                process.history.forget_cancellation(&id).map(|()| Some(report))
            };
            return spawn_blocking(finish).await?;
        };
        let queue = process.queue.clone();
        let timer = spawn_blocking(move || queue.set_timer(&id, &owner, wake_at)).await??;
        run.seal(&Line::Paused { timer: timer.name }).await?;
        let rest = move || {
            if approval.is_none() && until > run.submission.header.origin.now {
                process.queue.withdraw_question(&timer.id, &timer.owner)?;
            }
            watch.pause(Waiting { approval, until }).map(|()| None)
        };
        spawn_blocking(rest).await?
    }

    fn request_for(&self, run: &Arc<Activation>, watch: &Arc<Watch>) -> Request {
        let Submission { client, script, allowed_tools, read_only, trace_context, .. } =
            run.submission.clone();
        Request {
            name: Some(script.name),
            input: script.input,
            client: client.into(),
            trace_context: trace_context
                .and_then(|(parent, state)| TraceContext::parse(&parent, state.as_deref())),
            caller: Arc::new(Approver { run: run.clone(), queue: self.0.process.queue.clone() }),
            cancel: run.stop.clone(),
            background: Some((run.clone(), watch.clone())),
            keep_trace: true,
            allowed_tools,
            read_only,
            ..Request::new(script.language, script.code)
        }
    }
}

impl Shared {
    /// What each server's name stands for, and each granted path.
    pub(super) fn digests_for(&self, run_id: &str) -> BTreeMap<String, String> {
        let folders = self.grants.host_paths.iter().map(|(path, host)| (path.clone(), owner_id(host)));
        self.broker.server_digests(run_id).into_iter().chain(folders).collect()
    }

    pub(super) fn servers_changed_for(&self, submission: &Submission) -> Vec<String> {
        let now = self.digests_for(&submission.id).into_iter();
        now.filter(|(name, now)| submission.servers.get(name).is_some_and(|then| then != now))
            .map(|(name, _)| name)
            .collect()
    }
}
