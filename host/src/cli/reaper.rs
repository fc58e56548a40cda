//! As the first process of a container, we inherit every orphan in it, and must collect them.
//!
//! Waiting for any child would take the exit statuses of the servers from the code that started them.
//! So the command runs in a second process, and the first does nothing else.

use std::io;
use std::process::{Command, ExitCode};

use futures::StreamExt;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

const WATCHED: [Signal; 5] = [Signal::CHILD, Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];

/// Runs our own command line again, passes signals on to it, and gives its exit code.
pub(super) fn supervise() -> io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    let mut signals = futures::stream::SelectAll::new();
    for number in WATCHED {
        let mut listener = signal(SignalKind::from_raw(number.as_raw()))?;
        signals.push(futures::stream::poll_fn(move |cx| listener.poll_recv(cx).map(|_| Some(number))));
    }
    let child = Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).spawn()?;
    let command = Pid::from_child(&child);
    loop {
        if let Some(number) = runtime.block_on(signals.next()).filter(|number| *number != Signal::CHILD) {
            kill_process(command, number).ok();
        }
        while let Ok(Some((ended, status))) = wait(WaitOptions::NOHANG) {
            if ended == command {
                let killed = 128 + status.terminating_signal().unwrap_or_default();
                return Ok(ExitCode::from(status.exit_status().unwrap_or(killed) as u8));
            }
        }
    }
}
