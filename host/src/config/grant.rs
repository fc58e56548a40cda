//! One item of the `dirs` setting.

use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::world::{Mount, join};

/// A host folder that scripts may use. It is parsed from `HOST:GUEST[:rw]`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(into = "String")]
pub struct Grant {
    pub(crate) host: PathBuf,
    pub(crate) mount: Mount,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let writable = text.ends_with(":rw");
        let paths = text.strip_suffix(":rw").or(text.strip_suffix(":ro")).unwrap_or(text);
        let parse = || {
            let (host, guest) =
                paths.rsplit_once(':').filter(|(host, guest)| !host.is_empty() && guest.starts_with('/'))?;
            let path = join("/", guest).ok().filter(|path| path != "/")?;
            Some(Self { host: host.into(), mount: Mount { path, writable } })
        };
        parse().ok_or_else(|| {
            format!("`{text}` is not `HOST:GUEST[:rw]` with an absolute folder as GUEST; write one such as `./data:/data`")
        })
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
