//! Appending to a file from async code: in order, off the runtime's threads, and many lines to a sync.

use std::io;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::util::sync::lock;

/// Where the bytes go. It may block.
pub(crate) trait Sink: Send + 'static {
    /// With `durably`, returns only once all that was ever appended would survive a power cut.
    fn append(&mut self, bytes: Vec<u8>, durably: bool) -> io::Result<()>;
}

pub(crate) struct Appender<S>(Arc<Shared<S>>);

struct Shared<S> {
    queue: Mutex<Queue>,
    sink: Mutex<S>,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    waiters: Vec<oneshot::Sender<Result<(), String>>>,
    wants_sync: bool,
    is_draining: bool,
}

impl<S> Clone for Appender<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Sink> Appender<S> {
    pub fn new(sink: S) -> Self {
        Self(Arc::new(Shared { queue: Mutex::default(), sink: Mutex::new(sink) }))
    }

    /// Only queues them.
    pub fn push(&self, bytes: &[u8]) {
        lock(&self.0.queue).bytes.extend_from_slice(bytes);
    }

    pub fn queued_bytes(&self) -> usize {
        lock(&self.0.queue).bytes.len()
    }

    /// Starts writing what is queued, whether or not the future is polled. That gives the outcome.
    pub fn flush(&self, durably: bool) -> BoxFuture<'static, Result<(), String>> {
        let (waiter, outcome) = oneshot::channel();
        let was_draining = {
            let mut queue = lock(&self.0.queue);
            queue.waiters.push(waiter);
            queue.wants_sync |= durably;
            std::mem::replace(&mut queue.is_draining, true)
        };
        if !was_draining {
            let shared = self.0.clone();
            match tokio::runtime::Handle::try_current() {
                Ok(runtime) => drop(runtime.spawn_blocking(move || shared.drain())),
                Err(_) => shared.drain(),
            }
        }
        outcome.map(|outcome| outcome.unwrap_or_else(|_| Err("the process is ending".to_owned()))).boxed()
    }

    /// Blocks until what is queued has been written.
    pub fn flush_now(&self) -> io::Result<()> {
        self.with_sink(|sink, bytes| sink.append(bytes, false))
    }

    /// Hands the sink over, with what is still queued. Blocks while a write is under way.
    pub fn with_sink<T>(&self, work: impl FnOnce(&mut S, Vec<u8>) -> T) -> T {
        let mut sink = lock(&self.0.sink);
        let bytes = std::mem::take(&mut lock(&self.0.queue).bytes);
        work(&mut sink, bytes)
    }
}

impl<S: Sink> Shared<S> {
    fn drain(&self) {
        loop {
            // The sink is locked first, so that bytes reach it in the order in which they left the queue.
            let mut sink = lock(&self.sink);
            let Queue { bytes, waiters, wants_sync, .. } = {
                let mut queue = lock(&self.queue);
                let is_draining = !queue.waiters.is_empty();
                if !is_draining {
                    queue.is_draining = false;
                    return;
                }
                std::mem::replace(&mut *queue, Queue { is_draining, ..Queue::default() })
            };
            let outcome = sink.append(bytes, wants_sync).map_err(|error| error.to_string());
            for waiter in waiters {
                waiter.send(outcome.clone()).ok();
            }
        }
    }
}
