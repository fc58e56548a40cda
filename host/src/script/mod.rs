//! A script, and what it may spend. No I/O.

mod language;
mod limits;
mod runtime;
mod source;

pub use self::language::Language;
pub(crate) use self::limits::{DurationText, SizeText};
pub use self::limits::{LimitSettings, Limits};
pub use self::runtime::Registry;
pub(crate) use self::runtime::{EngineKind, PackageSet, RuntimeSpec};
pub(crate) use self::source::Source;
