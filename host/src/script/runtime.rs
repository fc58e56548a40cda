//! What a script runs on: an engine, and the packages beside it.

use std::sync::Arc;

use super::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EngineKind {
    QuickJs,
    RustPython,
    CPython,
}

impl EngineKind {
    pub fn default_for(language: Language) -> Self {
        if language == Language::Python { Self::RustPython } else { Self::QuickJs }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::QuickJs => "quickjs",
            Self::RustPython => "rustpython",
            Self::CPython => "cpython",
        }
    }

    pub fn registry(self) -> Registry {
        if self == Self::QuickJs { Registry::Npm } else { Registry::Python }
    }
}

/// Where packages come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Registry {
    /// Wheels, for Python.
    Python,
    /// For JavaScript and TypeScript.
    Npm,
}

impl Registry {
    /// Every one.
    pub const ALL: [Self; 2] = [Self::Python, Self::Npm];

    /// As the config and the command line spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Npm => "npm",
        }
    }

    pub(crate) fn language(self) -> Language {
        match self {
            Self::Python => Language::Python,
            Self::Npm => Language::JavaScript,
        }
    }
}

/// The packages of one language, as a trace names them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PackageSet {
    /// Of all their files.
    pub digest: String,
    /// Each as `name version`, dependencies included.
    pub versions: Arc<[String]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RuntimeSpec {
    pub engine: EngineKind,
    pub packages: Option<PackageSet>,
}
