//! The packages that are built into the CPython engine.

use crate::script::EngineKind;

/// Where the engine finds its standard library and these packages.
pub(crate) const FOLDER: &str = "/engine";

/// Their machine code is linked in, so no other engine, and no other version, can be had.
pub(crate) const NATIVE_PACKAGES: [&str; 6] =
    ["numpy", "pandas", "matplotlib", "pillow", "contourpy", "kiwisolver"];

/// Each name and version, pure dependencies included. Empty in a build without the engine.
pub(crate) fn packages() -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = option_env!("cpython_PACKAGES").unwrap_or_default().split_whitespace();
    // As on RustPython, the owner's PyYAML takes the place of the engine's.
    all.filter_map(|package| package.split_once("==")).filter(|(name, _)| *name != "pyyaml")
}

pub(crate) fn version_of(name: &str) -> Option<&'static str> {
    packages().find(|(found, _)| *found == name).map(|(_, version)| version)
}

/// Those that a model should know an engine has.
pub(crate) fn headline_packages(engine: EngineKind) -> impl Iterator<Item = &'static str> {
    let names = if engine == EngineKind::CPython { &NATIVE_PACKAGES[..4] } else { &[] };
    names.iter().copied().filter(|name| version_of(name).is_some())
}
