//! Runs agent-written JavaScript, TypeScript and Python in WebAssembly, with tools as its only way out.
//!
//! ```
//! use wasm_exec::{Executor, Functions, Language, Request};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Line {
//!     count: u32,
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let price = async |line: Line| Ok::<_, String>(3 * line.count);
//! let shop = Functions::new().read_only("price", "The price of a line.", price);
//! // `.config(Config::load("mcp.json")?)` would add that file's MCP servers.
//! let executor = Executor::builder().source("shop", shop).build()?;
//!
//! let request = Request::new(Language::TypeScript, "console.log('adding'); await servers.shop.price(mcp.input)")
//!     .input(serde_json::json!({"count": 2}))
//!     .fuel(1_000_000_000);
//! let report = executor.run(request).await;
//! assert_eq!(report.stdout, "adding\n");
//! assert_eq!(report.value, 6);
//!
//! executor.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Offer tools | [`Functions`], a [`ToolSource`] of your own, or MCP servers in a [`Config`] |
//! | Stream output, or cancel | [`Executor::start`] |
//! | Answer approvals | [`Request::caller`] |
//! | Keep state, or retry safely | [`Request::session`], [`Request::resume`] |
//! | Record and replay | [`Request::record`], [`Executor::replay`] |
//! | Serve several users, or run in the background | [`Service`], [`Executor::submit`] |
//! | Find tools | [`Executor::search`] |
//! | Give a model the four tools of `wasm-exec serve` | [`Toolbox`] |
//!
//! The Cargo features are `javascript`, `python`, `cpython` (numpy and pandas), `mcp` (MCP servers and HTTP APIs as sources),
//! `postgres` (a store that replicas share), `cli` and `http`.
//! All are on by default.

// A run must learn the time, chance and its surroundings from its request or its `World` alone.
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "parts serve only the features that are off")
)]

#[cfg(not(any(feature = "javascript", feature = "python")))]
compile_error!("wasm-exec needs an engine: turn on its `javascript` or `python` feature");

mod broker;
#[allow(clippy::disallowed_methods, reason = "reads the environment, when it is asked to")]
mod config;
mod discovery;
mod durable;
mod executor;
mod files;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod history;
mod journal;
mod live;
mod packages;
mod privacy;
mod replay;
mod report;
mod resume;
mod sandbox;
mod script;
mod service;
mod session;
#[cfg(feature = "cli")]
#[allow(clippy::disallowed_methods, reason = "works on the user's own machine, outside any run")]
pub mod setup;
mod skills;
#[allow(clippy::disallowed_methods, reason = "lies outside the `World`, which records what it gives")]
mod source;
#[allow(clippy::disallowed_methods, reason = "finds the home folder, and dates what it keeps")]
mod store;
mod tool;
mod toolbox;
#[allow(dead_code, reason = "some of it is for the binary")]
mod util;
mod world;

pub use async_trait::async_trait;
pub use broker::{Found, Match, Query, ServerListing, Spans};
pub use config::{Config, ConfigError, Environment, Grant, Oidc, TimeZone, User};
pub use discovery::Detail;
pub use executor::{Answered, Builder, Executor, Request, Running, SetupError, SubmitError};
pub use history::{RunFilter, RunPage};
pub use journal::{RecordedCall, Trace, TraceError};
pub use report::{
    CallRecord, ErrorKind, InterruptedRun, KeptFile, Report, RunError, TraceText, UnsettledCall, Usage,
};
pub use sandbox::{Channel, Printed, Progress};
pub use script::{Language, LimitSettings, Limits};
pub use service::Service;
pub use skills::{Skill, Skills};
pub use source::{Functions, State, Status, ToolSource};
pub use store::background::PendingApproval;
pub use store::history::{RunRecord, RunStatus, RunSummary, Waiting};
pub use store::trace::RecordedServer;
pub use store::{Home, Mail};
pub use tokio_util::sync::CancellationToken;
pub use tool::{
    Approval, ApprovalRequest, Browser, Caller, Failure, FailureKind, Roots, Secret, Tool, Tools,
    TraceContext,
};
pub use toolbox::{Executed, Reply, Toolbox};
