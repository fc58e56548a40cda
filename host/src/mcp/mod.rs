//! The MCP server: our tools, offered to clients of both protocol eras on any transport.
//!
//! Invariant: a script is started once for each `tools/call`, and whatever calls it made are reported
//! to its client, in that request's reply or else in the next.

mod abandoned;
mod arrival;
mod call_task;
mod handler;
mod resources;
mod roots;
pub(crate) mod stdio;
mod suspended;
mod tasks;
mod wire;

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasm_exec::Executor;

use self::abandoned::Abandoned;
#[cfg(feature = "http")]
pub(crate) use self::call_task::Elicitation;
pub(crate) use self::handler::Handler;
#[cfg(feature = "http")]
pub(crate) use self::handler::{ClientAddress, HungUp, RoamingClient};
use self::resources::Resources;
use self::suspended::SuspendedCalls;

/// What all connections share.
pub(crate) struct Server {
    executor: Executor,
    suspended: SuspendedCalls,
    abandoned: Abandoned,
    resources: Resources,
    /// Once the input has ended, the runs whose replies were sent after that.
    answered_late: Mutex<Option<Vec<String>>>,
    /// Tool calls under way, whether or not a request is waiting for them.
    calls: TaskTracker,
    closing: CancellationToken,
}

impl Server {
    pub fn new(executor: Executor) -> Arc<Self> {
        Arc::new(Self {
            executor,
            suspended: SuspendedCalls::default(),
            abandoned: Abandoned::default(),
            resources: Resources::default(),
            answered_late: Mutex::default(),
            calls: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Cancels the calls under way and waits for them, so that their journals are whole.
    pub async fn close(&self) {
        self.executor.close();
        self.closing.cancel();
        self.calls.close();
        self.calls.wait().await;
    }
}

/// 128 random bits in hexadecimal.
pub(crate) fn unguessable() -> String {
    hex::encode(crate::util::disk::random_bytes::<16>())
}
