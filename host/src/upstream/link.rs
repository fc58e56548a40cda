//! What the three transports have in common: a way to send bytes, and a stream of messages back.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::stream::BoxStream;
use rmcp::model::{ProtocolVersion, RequestId};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::message::Message;
use crate::caller::Caller;
use crate::failure::Failure;

#[async_trait]
pub(super) trait Link: Send + Sync {
    /// Messages leave in the order in which these futures are first polled, where the transport has an order.
    async fn send(self: Arc<Self>, message: Outgoing) -> Result<(), Failure>;

    /// Whether nothing more can be sent.
    fn is_closed(&self) -> bool;

    /// What became of the other end, once the inbox has ended.
    async fn why_closed(&self) -> Failure;

    /// Takes leave properly, in bounded time.
    async fn close(&self);

    fn kill(&self);
}

/// Ends when the link does.
pub(super) type Inbox = BoxStream<'static, Incoming>;

pub(super) struct Incoming {
    pub message: Message,
    /// The request in answer to which this arrived, where the transport can tell.
    pub during: Option<RequestId>,
}

pub(super) struct Outgoing {
    pub body: Vec<u8>,
    /// Absent from a response.
    pub method: Option<String>,
    /// Absent until the handshake has settled it.
    pub version: Option<ProtocolVersion>,
    pub request: Option<(RequestId, Arc<Exchange>)>,
}

/// One request and its answer, as seen from both ends of rmcp's service loop.
#[derive(Default)]
pub(super) struct Exchange {
    /// The bulk of its parameters, shared so that they need not be copied for a second round.
    pub params: Option<Arc<Value>>,
    /// Who hears of its progress and answers its questions.
    pub caller: Option<Arc<dyn Caller>>,
    /// The parts of it that HTTP repeats in headers.
    pub mirrored: Vec<(String, String)>,
    /// Fires when nobody is waiting for the answer any more.
    pub over: CancellationToken,
    /// Why no answer will come. rmcp's own errors have no room for a [`Failure`].
    pub failure: OnceLock<Failure>,
    pub reply_bytes: AtomicUsize,
    pub sent: AtomicBool,
}

impl Exchange {
    /// Whether the server may have acted on it.
    pub fn was_sent(&self) -> bool {
        self.sent.load(Ordering::SeqCst)
    }

    pub fn set_sent(&self, sent: bool) {
        self.sent.store(sent, Ordering::SeqCst);
    }
}
