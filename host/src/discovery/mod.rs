//! Finding tools, describing them, and checking a call against its description.
//!
//! Invariant: no MCP or Wasmtime type enters this module, and only `generate` touches a file.
//! Every name, description and schema is untrusted, so each walk over one has a budget.

mod check;
#[cfg(feature = "cli")]
mod generate;
mod names;
mod notation;
mod schema;
mod search;
mod shape;
mod signature;
mod syntax;
#[cfg(test)]
mod testing;
mod thesaurus;
mod types;
mod words;

use serde::{Deserialize, Serialize};

pub(crate) use check::{ArgumentChecker, Unknowns};
#[cfg(feature = "cli")]
pub(crate) use generate::generate;
pub(crate) use names::{fold_name, meant_by_guess, resolve_server, resolve_tool, split_qualified};
pub(crate) use search::{Entry, Index, Matches};
pub(crate) use shape::Shape;
pub(crate) use signature::{signature, summary};

/// How much to say about a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// Only its name.
    Name,
    /// Its name and one line.
    Description,
    /// A call to copy, the description and the types.
    Full,
}
