//! Shows the slow work that is done only once.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use wasm_exec::Progress;

use super::terminal;
use crate::util::sync::lock;

/// A bar on a terminal, and otherwise one line for each task.
pub(crate) fn bar() -> impl Fn(Progress) + Send + Sync {
    let (shown, last_task) = (Mutex::new(None), Mutex::new(""));
    move |Progress { task, done, total, .. }| {
        let mut shown = lock(&shown);
        if done < total {
            let is_new = std::mem::replace(&mut *lock(&last_task), task) != task;
            shown.get_or_insert_with(|| start(task, total, is_new)).set_position(done);
        } else if let Some(bar) = shown.take() {
            bar.finish_and_clear();
        }
    }
}

fn start(task: &'static str, total: u64, is_new: bool) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        if is_new {
            terminal::complain("note", &format!("{task}…"));
        }
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {bar:30} {elapsed}").expect("the template is fixed");
    let bar = ProgressBar::new(total).with_style(style).with_message(task);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}
