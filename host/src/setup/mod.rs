//! Importing servers from MCP clients, switching a client over and back, editing the config, and installing packages.
//!
//! Invariant: putting wasm-exec between a client and a server never widens what the client may do.

mod clients;
mod edit;
mod files;
mod import;
mod own_entry;
mod own_program;
mod packages;
mod rules;
mod selection;
mod servers;
mod switch;
mod undo;

use std::path::PathBuf;

pub use self::clients::{Client, PROJECT_FILES};
pub use self::import::{Found, Import, Outcome};
pub use self::own_program::lasting_copy;
pub use self::packages::{ListedPackage, Packages};
pub use self::servers::{add_server, for_client, log_out, remove_server};
pub use self::switch::{Moved, Switched, switch};
pub use self::undo::{Undone, undo};
pub use crate::config::user_file;
pub use crate::script::Registry;
use crate::store::Home;

/// The name of our entry in a client's file.
const OWN_NAME: &str = "wasm-exec";

/// The user's token for `serve --http`, made on first use, and the owner-only file that keeps it.
/// Where no file can be written, it is a new token each time.
pub fn http_token(home: Option<&Home>) -> anyhow::Result<(String, Option<PathBuf>)> {
    crate::store::http_token::load_or_create(home)
}
