//! Writing down what passes through a `World`, and worlds that answer from what was written.
//!
//! One format serves traces, sessions and resume. `docs/replay.md` describes it.

mod diff;
mod event;
mod past;
mod recording;
mod rematch;
mod resume;
mod strict;
mod trace;
mod writer;

pub(crate) use self::diff::diff;
pub(crate) use self::event::{End, Event, Header, Script, VERSION};
pub(crate) use self::past::Past;
pub(crate) use self::recording::Recording;
pub(crate) use self::rematch::Rematch;
pub(crate) use self::resume::{Resume, SharedPast};
pub(crate) use self::strict::Strict;
pub(crate) use self::trace::{RecordedRun, Trace};
pub(crate) use self::writer::Journal;
