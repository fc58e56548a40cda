//! A server's process: a minimal environment, a group of its own, and no life after ours.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::tail::Tail;
use super::{lock, unavailable};
use crate::config::Launch;
use crate::tool::{Failure, Secret};
use crate::util::program::{self, Family};

/// How long a server has to end once its input is closed, and then once it is told to.
const GRACE_AFTER_EOF: Duration = Duration::from_millis(250);
const GRACE_AFTER_SIGTERM: Duration = Duration::from_millis(750);

/// How long output is awaited after an exit. A process that left the group can hold a pipe open for ever.
pub(super) const DRAIN_TIME: Duration = Duration::from_millis(200);

pub(super) struct Process {
    /// Cleared once the process is reaped, because its number may then be reused.
    group: Mutex<Option<(u32, Family)>>,
    exit_status: OnceLock<String>,
    /// Firing this ends the process, gently at first.
    pub stopping: CancellationToken,
    /// Fires when the whole group is gone and its stderr has been read.
    pub exited: CancellationToken,
}

impl Process {
    pub fn spawn(launch: &Launch, tail: Arc<Tail>) -> Result<(Arc<Self>, ChildStdin, ChildStdout), Failure> {
        let mut child = spawn_tied(command(launch)).map_err(|error| cannot_start(launch, &error))?;
        let family = Family::of(&child).map_err(|error| cannot_start(launch, &error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped")
        };
        let process = Arc::new(Self {
            group: Mutex::new(child.id().zip(Some(family))),
            exit_status: OnceLock::new(),
            stopping: CancellationToken::new(),
            exited: CancellationToken::new(),
        });
        let mut following = tokio::spawn(async move { tail.follow(stderr).await });
        let watched = process.clone();
        tokio::spawn(async move {
            watched.watch(child).await;
            let _ = timeout(DRAIN_TIME, &mut following).await;
            following.abort();
            watched.exited.cancel();
        });
        Ok((process, stdin, stdout))
    }

    async fn watch(&self, mut child: Child) {
        if self.stopping.run_until_cancelled(child.wait()).await.is_none()
            && timeout(GRACE_AFTER_EOF, child.wait()).await.is_err()
        {
            self.signal(Signal::Terminate);
            let _ = timeout(GRACE_AFTER_SIGTERM, child.wait()).await;
        }
        // Even after a clean exit, for what it started and left behind.
        self.signal(Signal::Kill);
        lock(&self.group).take();
        let _ = child.start_kill();
        if let Ok(status) = child.wait().await {
            let _ = self.exit_status.set(status.to_string());
        }
    }

    pub fn exit_status(&self) -> Option<&str> {
        self.exit_status.get().map(String::as_str)
    }

    /// To be called once its input is closed.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.exited.cancelled().await;
    }

    pub fn kill(&self) {
        self.signal(Signal::Kill);
        self.stopping.cancel();
    }

    #[cfg(unix)]
    fn signal(&self, signal: Signal) {
        use rustix::process::{Pid, Signal as Number, kill_process_group};
        let number = match signal {
            Signal::Terminate => Number::TERM,
            Signal::Kill => Number::KILL,
        };
        if let Some(group) = lock(&self.group).as_ref().and_then(|(id, _)| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, number);
        }
    }

    /// Closing its input is the only gentle way here.
    #[cfg(windows)]
    fn signal(&self, signal: Signal) {
        if let Signal::Kill = signal {
            lock(&self.group).take();
        }
    }
}

enum Signal {
    Terminate,
    Kill,
}

fn command(launch: &Launch) -> Command {
    let search_path =
        launch.env.iter().chain(&launch.inherited).find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let search_path = search_path.map(|(_, value)| value.expose().as_ref());
    let mut command = program::command(&launch.command, search_path, launch.cwd.as_deref());
    command
        .args(launch.args.iter().map(Secret::expose))
        .env_clear()
        .envs(launch.inherited.iter().chain(&launch.env).map(|(name, value)| (name, value.expose())))
        .env("WASM_EXEC_DEPTH", launch.depth.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    if let Some(folder) = &launch.cwd {
        command.current_dir(folder);
    }
    #[cfg(unix)]
    command.process_group(0);
    command
}

fn cannot_start(launch: &Launch, error: &io::Error) -> Failure {
    let command = &launch.command;
    unavailable(match &launch.cwd {
        Some(folder) if !folder.is_dir() => {
            format!("cannot start: its `cwd`, `{}`, is not a folder", folder.display())
        }
        _ if error.kind() == io::ErrorKind::NotFound => {
            format!(
                "cannot start: `{command}` was not found; install it, or give its full path in the config"
            )
        }
        _ => format!("cannot start `{command}`: {error}"),
    })
}

/// Has the kernel kill the child if we are killed. It goes by the life of the spawning *thread*, and
/// a runtime retires its threads, so all children come from one that never ends.
#[cfg(target_os = "linux")]
fn spawn_tied(mut command: Command) -> io::Result<Child> {
    use std::sync::{LazyLock, mpsc};

    use rustix::process::{Signal, set_parent_process_death_signal};

    type Job = Box<dyn FnOnce() + Send>;
    static SPAWNER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        // Without the thread, the channel is closed and each spawn says so.
        let _ = std::thread::Builder::new()
            .name("spawner".into())
            .spawn(|| jobs.into_iter().for_each(|job| job()));
        sender
    });

    #[expect(unsafe_code, reason = "only the child can ask for this signal, between fork and exec")]
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    let runtime = tokio::runtime::Handle::current();
    let (sender, spawned) = mpsc::channel();
    let _ = SPAWNER.send(Box::new(move || {
        let _context = runtime.enter();
        let _ = sender.send(command.spawn());
    }));
    spawned.recv().map_err(|_| io::Error::other("no thread could be made to start it"))?
}

#[cfg(not(target_os = "linux"))]
fn spawn_tied(mut command: Command) -> io::Result<Child> {
    command.spawn()
}
