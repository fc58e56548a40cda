//! The languages that a script can be written in.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A script's language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// JavaScript, on QuickJS.
    #[serde(alias = "js")]
    JavaScript,
    /// TypeScript, on QuickJS. Types are removed, not checked.
    #[default]
    #[serde(alias = "ts")]
    TypeScript,
    /// Python, on RustPython or CPython.
    #[serde(alias = "py")]
    Python,
}

impl Language {
    /// Goes by the file's extension.
    pub fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "js" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "py" => Some(Self::Python),
            _ => None,
        }
    }

    pub(crate) fn of_other_engine(self) -> Self {
        if self == Self::Python { Self::TypeScript } else { Self::Python }
    }

    /// The usual extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::JavaScript => "js",
            Self::TypeScript => "ts",
            Self::Python => "py",
        }
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::deserialize(serde_json::Value::from(name.to_ascii_lowercase()))
            .map_err(|_| format!("unknown language `{name}`; use `typescript`, `javascript` or `python`"))
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
