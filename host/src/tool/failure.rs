//! A failed request. It is a value that a script can catch, unlike a spent budget.

/// In a message, what follows this is from a server's own log.
pub(crate) const STDERR_HEADING: &str = "\nThe end of its stderr:\n";

/// What a script sees as a `ToolError`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// The class of failure.
    pub kind: FailureKind,
    /// The fact, and the fix where there is one.
    pub message: String,
    /// The request was sent, and nothing proves that it had no effect.
    pub outcome_unknown: bool,
    /// The status with which an HTTP API answered.
    pub status: Option<u16>,
    pub(crate) needs_login: bool,
}

impl Failure {
    /// A failure of a call that certainly had no effect.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), outcome_unknown: false, status: None, needs_login: false }
    }

    /// Says that the call may have taken effect, so that a resume does not send it again.
    pub fn with_unknown_outcome(self) -> Self {
        Self { outcome_unknown: true, ..self }
    }
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The tool said that it failed.
    Failed,
    /// The arguments do not fit the tool.
    InvalidArguments,
    /// There is no such server or tool.
    UnknownTool,
    /// The policy or a person refused it.
    Denied,
    /// There were too many calls.
    RateLimited,
    /// The server could not be reached.
    Unavailable,
    /// No answer came in time.
    Timeout,
    /// The arguments or the result are past a limit.
    TooLarge,
    /// Nobody waited for the answer, so no script ever sees this kind.
    Cancelled,
}

impl FailureKind {
    /// The `kind` of the `ToolError`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::InvalidArguments => "invalid_arguments",
            Self::UnknownTool => "unknown_tool",
            Self::Denied => "denied",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::TooLarge => "too_large",
            Self::Cancelled => "cancelled",
        }
    }
}
