//! The bodies of an application's requests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};
use wasm_exec::{Config, Executor, Language, LimitSettings, Limits, Request, Toolbox};

use super::functions::{Function, FunctionServer};
use super::link::Link;
use crate::util::units::MIB;

const PROTOCOL: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    protocol: u64,
    pub name: String,
    /// A path, or the config itself.
    #[serde(default)]
    config: Value,
    #[serde(default)]
    tools: BTreeMap<String, Vec<Function>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Run {
    code: String,
    language: Option<String>,
    input: Option<Value>,
    limits: LimitSettings,
    allowed_tools: Option<Vec<String>>,
    read_only: bool,
    session: Option<String>,
    reset: bool,
    resume: Option<String>,
    done: Vec<u32>,
    not_done: Vec<u32>,
    seed: Option<u64>,
    now: Option<Timestamp>,
    deterministic: bool,
    record: Option<PathBuf>,
    pub scope: Option<String>,
    pub stream: bool,
    pub approves: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolCall {
    pub name: String,
    pub scope: Option<String>,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    #[serde(default)]
    pub approves: bool,
}

#[derive(Deserialize)]
pub(super) struct FileName {
    pub run: String,
    pub name: String,
}

impl Start {
    /// The servers and skills of the machine's user are not the application's, unless it names them.
    pub fn open(self, link: &Arc<Link>) -> anyhow::Result<Toolbox> {
        let version = env!("CARGO_PKG_VERSION");
        ensure!(
            self.protocol == PROTOCOL,
            "this SDK does not fit wasm-exec {version}; use the binary that came with it"
        );
        let mut config = match &self.config {
            Value::Null => Config::default(),
            Value::Object(entries) if entries.is_empty() => Config::default(),
            Value::String(path) => Config::load(path)?,
            config => Config::from_json(&config.to_string())?,
        };
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        config.ignore_user_skills();
        // A model should read little, and a program wants all of the output.
        let for_models = Limits::default().max_output_bytes;
        let for_models = config.limits_mut().max_output.unwrap_or(for_models);
        config.limits_mut().max_output.get_or_insert(64 * MIB);

        let mut builder = Executor::builder().config(config).ambient();
        for (name, functions) in self.tools {
            let server = FunctionServer::new(&name, functions, link)?;
            builder = builder.source(name, server);
        }
        Ok(Toolbox::new(builder.build()?).max_output_bytes(for_models))
    }
}

impl Run {
    pub fn into_request(self, allowed: &Limits) -> anyhow::Result<Request> {
        let LimitSettings { fuel, memory, timeout, max_calls, max_output, .. } = self.limits;
        let per_run = [
            ("fuel", fuel > Some(allowed.fuel)),
            ("memory", memory > Some(allowed.memory_bytes)),
            ("timeout", timeout > Some(Duration::from_millis(allowed.timeout_ms))),
            ("maxCalls", max_calls > Some(allowed.max_calls)),
            ("maxOutput", max_output > Some(allowed.max_output_bytes)),
        ];
        for (name, is_higher) in per_run {
            ensure!(!is_higher, "a run can only lower a limit; raise `wasmExec.limits.{name}` in the config");
        }
        let given = serde_json::to_value(self.limits)?;
        for (name, value) in given.as_object().into_iter().flatten() {
            let is_per_run = value.is_null() || per_run.iter().any(|(known, _)| known == name);
            ensure!(
                is_per_run,
                "`{name}` is the same for all runs; set `wasmExec.limits.{name}` in the config"
            );
        }
        let language =
            self.language.map(|name| name.parse::<Language>()).transpose().map_err(anyhow::Error::msg)?;
        let mut request = Request::new(language.unwrap_or_default(), self.code).limits(self.limits);
        request = request.done(self.done).not_done(self.not_done);
        request = self.input.into_iter().fold(request, Request::input);
        request = self.allowed_tools.into_iter().fold(request, Request::allowed_tools);
        request = self.session.into_iter().fold(request, Request::session);
        request = self.resume.into_iter().fold(request, Request::resume);
        request = self.seed.into_iter().fold(request, Request::seed);
        request = self.record.into_iter().fold(request, Request::record);
        if let Some(now) = self.now {
            ensure!(now >= Timestamp::UNIX_EPOCH, "`now` must be a time from 1970 on");
            request = request.now(now.try_into()?);
        }
        if self.read_only {
            request = request.read_only();
        }
        if self.reset {
            request = request.reset();
        }
        Ok(if self.deterministic { request.deterministic() } else { request })
    }
}
