//! W3C Trace Context: the place in a distributed trace that a request comes from, and that its calls carry on.

tokio::task_local! {
    static OF_CALL: Option<TraceContext>;
}

/// What the specification asks everyone to pass on.
const MAX_STATE_BYTES: usize = 512;

/// A valid `traceparent`, and the `tracestate` that came with it.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceContext {
    pub(crate) trace_id: u128,
    pub(crate) span_id: u64,
    pub(crate) flags: u8,
    pub(crate) state: Option<String>,
}

impl TraceContext {
    /// `None` if `traceparent` is not valid.
    pub fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        let mut parts = traceparent.trim().split('-');
        let mut next = |digits: usize| {
            let is_hex = |part: &&str| {
                part.len() == digits && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            };
            u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (next(2)?, next(32)?, next(16)? as u64, next(2)? as u8);
        let is_printable = |state: &&str| {
            state.len() <= MAX_STATE_BYTES && state.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        let state = tracestate.filter(|state| !state.is_empty()).filter(is_printable).map(str::to_owned);
        (version != 0xff && trace_id != 0 && span_id != 0).then_some(Self { trace_id, span_id, flags, state })
    }

    /// That of the call which a [`ToolSource`](crate::ToolSource) is being asked to make, if it has one.
    pub fn of_call() -> Option<Self> {
        OF_CALL.try_with(Clone::clone).ok().flatten()
    }

    /// The names and values of its headers, which are also its keys in MCP's `_meta`.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        [("traceparent", self.parent())]
            .into_iter()
            .chain(self.state.clone().map(|state| ("tracestate", state)))
    }

    pub(crate) fn parent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }

    pub(crate) fn around<F: Future>(context: Option<Self>, call: F) -> impl Future<Output = F::Output> {
        OF_CALL.scope(context, call)
    }
}
