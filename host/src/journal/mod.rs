//! Writing down what passes through a `World`, and reading it back.
//!
//! One format serves traces and sessions. `docs/replay.md` describes it.

mod calls;
mod outline;
mod recording;
mod report;
mod servers;
mod timeline;
mod trace;
mod writer;

pub use self::calls::RecordedCall;
pub(crate) use self::recording::Recording;
pub(crate) use self::timeline::{Moment, Ready, Timeline};
pub(crate) use self::trace::RecordedRun;
pub use self::trace::{Trace, TraceError};
pub(crate) use self::writer::Journal;
