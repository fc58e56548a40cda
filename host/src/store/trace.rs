//! The trace format: every key that is written to disk is spelt in this file.
//!
//! Users keep traces for good. A change here must go on reading every earlier version. The types
//! that a trace holds have no serde attributes of their own; each has a mirror below, so that
//! renaming one of its fields fails to compile here instead of changing the format.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::report::{ErrorKind, Report, RunError};
use crate::script::{EngineKind, Language, Limits, PackageSet, RuntimeSpec};
use crate::tool::returns::{Kind, Returns, Wrapper};
use crate::tool::{Failure, FailureKind, Tool};
use crate::world::{
    Answer, Bytes, Call, CallId, FileError, FileOp, FileReply, FileTimes, Micros, Mount, Origin, Question,
    RandomKey, StopPoint, Target, Until, Wake,
};

/// Version 2 only adds to version 1.
pub(crate) const VERSION: u64 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    Trace(Header),
    Script(Script),
    /// The clock caught up before a session's next script.
    Begin {
        at: Micros,
    },
    /// The script read the clock, which caught up with real time.
    Clock {
        from: Micros,
        at: Micros,
    },
    Call {
        id: CallId,
        #[serde(flatten)]
        call: Call,
    },
    /// A wait ended with a call's answer.
    Answer {
        id: CallId,
        at: Micros,
        #[serde(flatten)]
        answer: RecordedAnswer,
    },
    /// A wait ended at its deadline.
    Timer {
        deadline: Micros,
        at: Micros,
    },
    /// The script, or the end of the run, gave up on a call.
    Abandon {
        id: CallId,
        #[serde(flatten)]
        answer: RecordedAnswer,
    },
    Ask {
        question: Question,
        arguments: Value,
        #[serde(flatten)]
        reply: Outcome<Value, Failure>,
    },
    File {
        #[serde(flatten)]
        op: FileOp,
        #[serde(flatten)]
        reply: Outcome<FileReply, FileError>,
    },
    /// Only in a file, just before the end.
    Tools(RecordedServer),
    End(End),
}

/// What a server offered when a run was recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedServer {
    /// What scripts call it.
    pub server: String,
    /// Those that the policy let through.
    pub tools: Vec<Arc<Tool>>,
    /// What it wants a model to know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The URLs that it granted, if it was a `fetch` entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
    /// It may have had more tools than these.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Event {
    pub fn of_wake(wake: &Wake, now: Micros, until: Until) -> Self {
        match wake.answer.clone() {
            Some((id, answer)) => Self::Answer { id, at: wake.at, answer: answer.into() },
            None => Self::Timer { deadline: until.deadline().unwrap_or(now), at: wake.at },
        }
    }

    /// Where it left the script's clock, if it moved that.
    pub fn time(&self) -> Option<Micros> {
        match self {
            Self::Begin { at }
            | Self::Clock { at, .. }
            | Self::Answer { at, .. }
            | Self::Timer { at, .. } => Some(*at),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub version: u64,
    pub engine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packages: Option<PackageSet>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deterministic: bool,
    /// The scripts that follow share one instance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub session: bool,
    /// The file beside this one that has the session's earlier scripts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<String>,
    /// Whose run it was, on a server that has users.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

impl Header {
    /// What its scripts ran on.
    pub fn runtime(&self, language: Language) -> RuntimeSpec {
        let is_cpython = language == Language::Python && self.engine.starts_with("cpython-");
        let engine = if is_cpython { EngineKind::CPython } else { EngineKind::default_for(language) };
        RuntimeSpec { engine, packages: self.packages.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Script {
    #[serde(with = "StoredLanguage")]
    pub language: Language,
    pub name: String,
    /// For a session's later scripts. Each has its own, so that one which is rolled back does not
    /// leave its random ids to the next, and one which is resumed can have the same again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<RandomKey>,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    pub code: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct End {
    pub fuel: u64,
    #[serde(default, with = "optional_error")]
    pub error: Option<RunError>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<StopPoint>,
    pub value: Value,
    pub stdout: String,
    pub stderr: String,
    /// The value came from `return`, and so is shown whatever was printed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub returned: bool,
    /// Images and other blocks, for whoever looks at the run. A replay does not compare them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Value>,
}

impl End {
    pub fn of(report: &Report, stopped_at: Option<StopPoint>) -> Self {
        Self {
            fuel: report.usage.fuel,
            error: report.error.clone(),
            stopped_at,
            value: report.value.clone(),
            stdout: report.stdout.clone(),
            stderr: report.stderr.clone(),
            returned: report.returned,
            content: report.content.clone(),
        }
    }

    /// Where and why the run was stopped from outside, if it was.
    pub fn stop(&self) -> Option<(StopPoint, RunError)> {
        self.stopped_at.zip(self.error.clone())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordedAnswer {
    #[serde(flatten)]
    pub target: Target,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    #[serde(flatten)]
    pub outcome: Outcome<Arc<Value>, Failure>,
}

impl From<Answer> for RecordedAnswer {
    fn from(Answer { target, outcome, reused }: Answer) -> Self {
        Self { target, reused, outcome: outcome.into() }
    }
}

impl From<RecordedAnswer> for Answer {
    fn from(RecordedAnswer { target, reused, outcome }: RecordedAnswer) -> Self {
        Self { target, reused, outcome: outcome.into() }
    }
}

/// A `Result` with the keys that a trace gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome<T, E> {
    Result(T),
    Error(E),
}

impl<T, E> From<Result<T, E>> for Outcome<T, E> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(Self::Error, Self::Result)
    }
}

impl<T, E> From<Outcome<T, E>> for Result<T, E> {
    fn from(outcome: Outcome<T, E>) -> Self {
        match outcome {
            Outcome::Result(value) => Ok(value),
            Outcome::Error(error) => Err(error),
        }
    }
}

/// Defines a type's stored form by a mirror of it, and makes that its only serialisation.
macro_rules! stored {
    ($($original:ident as $mirror:ident),* $(,)?) => {$(
        impl Serialize for $original {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $mirror::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $original {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $mirror::deserialize(deserializer)
            }
        }
    )*};
}

stored! {
    Origin as StoredOrigin,
    RandomKey as StoredRandomKey,
    Mount as StoredMount,
    PackageSet as StoredPackageSet,
    Limits as StoredLimits,
    StopPoint as StoredStopPoint,
    Call as StoredCall,
    Target as StoredTarget,
    Failure as StoredFailure,
    FailureKind as StoredFailureKind,
    Question as StoredQuestion,
    FileOp as StoredFileOp,

    FileError as StoredFileError,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
struct StoredOrigin {
    seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<RandomKey>,
    now: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timezone: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mounts: Vec<Mount>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RandomKey")]
struct StoredRandomKey(#[serde(with = "hex")] [u8; 32]);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Mount")]
struct StoredMount {
    path: String,
    writable: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PackageSet")]
struct StoredPackageSet {
    digest: String,
    versions: Arc<[String]>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Language", rename_all = "lowercase")]
enum StoredLanguage {
    JavaScript,
    TypeScript,
    Python,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Limits")]
struct StoredLimits {
    fuel: u64,
    memory_bytes: usize,
    timeout_ms: u64,
    max_calls: usize,
    max_output_bytes: usize,
    max_script_bytes: usize,
    max_message_bytes: usize,
    max_tmp_bytes: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StopPoint")]
struct StoredStopPoint {
    fuel: u64,
    checkpoints: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Call")]
struct StoredCall {
    server: String,
    tool: String,
    arguments: Arc<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    resource: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Target")]
struct StoredTarget {
    server: String,
    tool: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    read_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    wrapped: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "StoredReturns::write", deserialize_with = "StoredReturns::read")]
    returns: Option<Returns>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredReturns {
    Undeclared,
    /// `wrapper` is the key that the value is under, and `types` are JSON Schema's.
    Declared {
        wrapper: Option<String>,
        types: Vec<String>,
    },
}

impl StoredReturns {
    fn write<S: Serializer>(returns: &Option<Returns>, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = returns.as_ref().map(|returns| match returns {
            Returns::Undeclared => Self::Undeclared,
            Returns::Declared { wrapper, kinds } => Self::Declared {
                wrapper: wrapper.map(|wrapper| wrapper.key().to_owned()),
                types: kinds.iter().map(|kind| kind.type_name().to_owned()).collect(),
            },
        });
        stored.serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Returns>, D::Error> {
        Ok(Some(match Self::deserialize(deserializer)? {
            Self::Undeclared => Returns::Undeclared,
            Self::Declared { wrapper, types } => Returns::Declared {
                wrapper: wrapper.as_deref().and_then(Wrapper::from_key),
                kinds: types.iter().filter_map(|name| Kind::from_type_name(name)).collect(),
            },
        }))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Failure")]
struct StoredFailure {
    kind: FailureKind,
    message: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outcome_unknown: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip)]
    needs_login: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FailureKind", rename_all = "snake_case")]
enum StoredFailureKind {
    Failed,
    InvalidArguments,
    UnknownTool,
    Denied,
    RateLimited,
    Unavailable,
    Timeout,
    TooLarge,
    Cancelled,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Question", rename_all = "snake_case")]
enum StoredQuestion {
    Search,
    Describe,
    ListServers,
    ListTools,
    Output,
    OutputText,
    LoadSkill,
    SaveSkill,
    Check,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileOp", tag = "op", rename_all = "snake_case")]
enum StoredFileOp {
    Stat {
        path: String,
    },
    List {
        path: String,
    },
    Read {
        path: String,
        offset: u64,
        length: u64,
    },
    Create {
        path: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    Write {
        path: String,
        offset: Option<u64>,
        data: Bytes,
    },
    Resize {
        path: String,
        size: u64,
    },
    MakeDir {
        path: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    RemoveFile {
        path: String,
    },
    RemoveDir {
        path: String,
    },
    Rename {
        path: String,
        to: String,
    },
    Mode {
        path: String,
    },
    SetMode {
        path: String,
        mode: u32,
    },
    SetTimes {
        path: String,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
    },
    Sync {
        path: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredFileReply<'a> {
    Done,
    File {
        size: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        times: Option<StoredTimes>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        identity: Option<u64>,
    },
    Dir,
    DatedDir(StoredTimes),
    Mode(u32),
    Entries(Cow<'a, [String]>),
    Data(Cow<'a, Bytes>),
}

#[derive(Serialize, Deserialize)]
struct StoredTimes(#[serde(with = "FileTimesFields")] FileTimes);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileTimes")]
struct FileTimesFields {
    accessed: Timestamp,
    modified: Timestamp,
    changed: Timestamp,
}

impl Serialize for FileReply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Done => StoredFileReply::Done,
            &Self::File { size, times, identity } => {
                StoredFileReply::File { size, times: times.map(StoredTimes), identity }
            }
            Self::Dir { times } => {
                times.map(StoredTimes).map_or(StoredFileReply::Dir, StoredFileReply::DatedDir)
            }
            &Self::Mode(mode) => StoredFileReply::Mode(mode),
            Self::Entries(names) => StoredFileReply::Entries(names.into()),
            Self::Data(data) => StoredFileReply::Data(Cow::Borrowed(data)),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FileReply {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match StoredFileReply::deserialize(deserializer)? {
            StoredFileReply::Done => Self::Done,
            StoredFileReply::File { size, times, identity } => {
                Self::File { size, times: times.map(|times| times.0), identity }
            }
            StoredFileReply::Dir => Self::Dir { times: None },
            StoredFileReply::DatedDir(times) => Self::Dir { times: Some(times.0) },
            StoredFileReply::Mode(mode) => Self::Mode(mode),
            StoredFileReply::Entries(names) => Self::Entries(names.into_owned()),
            StoredFileReply::Data(data) => Self::Data(data.into_owned()),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileError", rename_all = "snake_case")]
enum StoredFileError {
    NotFound,
    Exists,
    Denied,
    ReadOnly,
    IsDir,
    NotDir,
    NotEmpty,
    Full,
    CrossDevice,
    NameTooLong,
    Invalid,
    Io,
}

/// A file's contents are shown as text where they are text.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredBytes {
    Text(String),
    Base64(String),
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => StoredBytes::Text(text.to_owned()),
            Err(_) => StoredBytes::Base64(BASE64_STANDARD.encode(&self.0)),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match StoredBytes::deserialize(deserializer)? {
            StoredBytes::Text(text) => Ok(Self(text.into_bytes())),
            StoredBytes::Base64(text) => {
                BASE64_STANDARD.decode(text).map(Self).map_err(serde::de::Error::custom)
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunError")]
struct StoredError {
    #[serde(with = "StoredErrorKind")]
    kind: ErrorKind,
    message: String,
    line: Option<u32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    excerpt: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ErrorKind", rename_all = "lowercase")]
enum StoredErrorKind {
    Syntax,
    Exception,
    Tool,
    Exit,
    Fuel,
    Memory,
    Stack,
    Timeout,
    Calls,
    Cancelled,
    Divergence,
    Host,
}

/// A report has its own JSON form of an error, which is free to grow.
mod optional_error {
    use super::{Deserialize, Deserializer, RunError, Serialize, Serializer, StoredError};

    #[derive(Serialize, Deserialize)]
    struct Stored(#[serde(with = "StoredError")] RunError);

    pub fn serialize<S: Serializer>(error: &Option<RunError>, serializer: S) -> Result<S::Ok, S::Error> {
        error.clone().map(Stored).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RunError>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Stored(error)| error))
    }
}
