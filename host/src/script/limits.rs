//! What one run may spend.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::units::{self, MIB};

/// The budgets of one run. A trace holds them, so that its replay stops where the run did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Computation, roughly in WebAssembly instructions.
    pub fuel: u64,
    /// The guest's memory, its interpreter included.
    pub memory_bytes: usize,
    /// Wall time.
    pub timeout_ms: u64,
    /// Calls to tools.
    pub max_calls: usize,
    /// Output is held in host memory, which the guest's memory limit does not count.
    pub max_output_bytes: usize,
    /// The script's text.
    pub max_script_bytes: usize,
    /// One call's arguments, or one result.
    pub max_message_bytes: usize,
    /// The files in `/tmp`.
    pub max_tmp_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 200_000_000_000,
            memory_bytes: 512 * MIB,
            timeout_ms: 5 * 60 * 1000,
            max_calls: 10_000,
            max_output_bytes: 32 * 1024,
            max_script_bytes: 4 * MIB,
            max_message_bytes: 64 * MIB,
            max_tmp_bytes: 256 * MIB,
        }
    }
}

impl Limits {
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// For the config and the flags, which may raise a limit.
    pub(crate) fn replaced_by(self, changes: &LimitSettings) -> Self {
        let timeout_ms = changes.timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(u64::MAX));
        Self {
            fuel: changes.fuel.unwrap_or(self.fuel),
            memory_bytes: changes.memory.unwrap_or(self.memory_bytes),
            timeout_ms: timeout_ms.unwrap_or(self.timeout_ms),
            max_calls: changes.max_calls.unwrap_or(self.max_calls),
            max_output_bytes: changes.max_output.unwrap_or(self.max_output_bytes),
            max_script_bytes: changes.max_script.unwrap_or(self.max_script_bytes),
            max_message_bytes: changes.max_message.unwrap_or(self.max_message_bytes),
            max_tmp_bytes: changes.max_tmp.unwrap_or(self.max_tmp_bytes),
        }
    }

    /// For a request, which may not.
    pub(crate) fn lowered_by(self, changes: &LimitSettings) -> Self {
        let wanted = self.replaced_by(changes);
        Self {
            fuel: self.fuel.min(wanted.fuel),
            memory_bytes: self.memory_bytes.min(wanted.memory_bytes),
            timeout_ms: self.timeout_ms.min(wanted.timeout_ms),
            max_calls: self.max_calls.min(wanted.max_calls),
            max_output_bytes: self.max_output_bytes.min(wanted.max_output_bytes),
            ..self
        }
    }
}

/// `wasmExec.limits` in the config. `None` leaves a limit as it is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LimitSettings {
    /// Computation, roughly in WebAssembly instructions.
    pub fuel: Option<u64>,
    /// The guest's memory in bytes.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub memory: Option<usize>,
    /// Wall time.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub timeout: Option<Duration>,
    /// Calls to tools.
    pub max_calls: Option<usize>,
    /// Bytes of output, past which its middle is cut.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub max_output: Option<usize>,
    /// Bytes of the script's text.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub max_script: Option<usize>,
    /// Bytes of one call's arguments, or of one result.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub max_message: Option<usize>,
    /// Bytes in `/tmp`.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub max_tmp: Option<usize>,
    /// Wall time of one call.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub call_timeout: Option<Duration>,
    /// One run's calls that are under way at once. The rest queue.
    pub max_in_flight: Option<std::num::NonZeroU16>,
    /// Runs that are under way at once. The rest queue.
    pub max_runs: Option<std::num::NonZeroU16>,
    /// Bytes that all runs and sessions may hold together. The default is half of what the machine has.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub total_memory: Option<usize>,
    /// HTTP requests that may queue for a run before the next is turned away.
    pub max_queued: Option<usize>,
    /// One user's runs that are under way at once. The default is half of `max_runs`.
    pub max_runs_per_user: Option<std::num::NonZeroU16>,
    /// Wall time of a background run, its waits included.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub background_timeout: Option<Duration>,
    /// One user's background runs that are not over.
    pub max_background: Option<usize>,
}

impl LimitSettings {
    pub(crate) fn max_in_flight(&self) -> usize {
        self.max_in_flight.map_or(32, |limit| limit.get().into())
    }

    pub(crate) fn max_runs_per_user(&self) -> usize {
        self.max_runs_per_user.map_or(self.max_runs().div_ceil(2), |limit| limit.get().into())
    }

    pub(crate) fn background_timeout(&self) -> Duration {
        self.background_timeout.unwrap_or(Duration::from_hours(24))
    }

    pub(crate) fn max_background(&self) -> usize {
        self.max_background.unwrap_or(20_000)
    }

    /// `max_runs`, or its default.
    pub fn max_runs(&self) -> usize {
        self.max_runs.map_or(64, |limit| limit.get().into())
    }
}

/// A size with its unit, such as `512MiB`, or a number of bytes.
#[derive(JsonSchema)]
#[schemars(rename = "Size", extend("type" = ["string", "integer"]))]
pub(crate) struct SizeText;

/// A length of time with its unit, such as `30s`, `5m` or `1h`.
#[derive(JsonSchema)]
#[schemars(rename = "Duration", extend("type" = ["string", "number"]))]
pub(crate) struct DurationText;
