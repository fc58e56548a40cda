//! The kinds of thing that are kept.

use std::path::PathBuf;

use super::Home;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Area {
    // A user's.
    Sessions,
    Resume,
    Files,
    BackgroundFiles,
    Outputs,
    BackgroundOutputs,
    Skills,
    Logins,
    Challenges,
    Comparisons,
    Mail,
    // Nobody's.
    Keys,
    // A server's.
    Background,
    Timers,
    Approvals,
    Signals,
    Runs,
    RunIndex,
}

impl Area {
    /// Part of the stored format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sessions => "sessions",
            Self::Resume => "resume",
            Self::Files => "files",
            Self::BackgroundFiles => "background-files",
            Self::Outputs => "outputs",
            Self::BackgroundOutputs => "background-outputs",
            Self::Skills => "skills",
            Self::Logins => "logins",
            Self::Challenges => "challenges",
            Self::Comparisons => "compare",
            Self::Mail => "mail",
            Self::Keys => "keys",
            Self::Background => "background",
            Self::Timers => "timers",
            Self::Approvals => "approvals",
            Self::Signals => "signals",
            Self::Runs => "runs",
            Self::RunIndex => "run-index",
        }
    }

    pub(super) fn folder(self, home: &Home) -> PathBuf {
        match self {
            Self::Keys => home.data.clone(),
            Self::Sessions
            | Self::Resume
            | Self::Files
            | Self::BackgroundFiles
            | Self::BackgroundOutputs
            | Self::Challenges
            | Self::Runs
            | Self::RunIndex => home.cache.join(self.name()),
            _ => home.data.join(self.name()),
        }
    }

    /// Stored only so that another replica can have it.
    pub(super) fn is_fleeting(self) -> bool {
        matches!(self, Self::Outputs | Self::Mail)
    }

    /// What `"journals": "memory"` keeps off the disk.
    pub(super) fn holds_results(self) -> bool {
        !matches!(self, Self::Skills | Self::Logins | Self::Challenges | Self::Comparisons | Self::Keys)
    }

    /// Its logs are synced before each of a script's writes.
    pub(super) fn is_synced_often(self) -> bool {
        matches!(self, Self::Resume | Self::Background)
    }
}
