//! Which engine and packages a config gives each language, and what a model is told of them.
//!
//! Invariant: nothing here downloads or installs. Only the owner does, through `setup`.

pub(crate) mod advice;
pub(crate) mod cpython;
pub(crate) mod spec;

use std::sync::OnceLock;

use anyhow::ensure;

use crate::config::{Config, PythonEngine};
use crate::script::{EngineKind, Language, PackageSet, Registry, RuntimeSpec};
use crate::store::Home;
use crate::store::packages::Installed;

/// Where a script finds its packages' files.
pub(crate) const FOLDER: &str = "/packages";

pub(crate) struct Runtimes {
    python: Configured,
    javascript: Configured,
}

struct Configured {
    engine: EngineKind,
    /// The names that the config lists, less those that the engine has.
    wanted: Vec<String>,
    /// `None` if the lock does not match the config.
    locked: Option<(PackageSet, Installed)>,
    /// `packages sync` may install them while a server runs.
    was_found: OnceLock<()>,
}

impl Runtimes {
    pub fn new(config: &Config, home: Option<&Home>) -> anyhow::Result<Self> {
        Ok(Self {
            python: Configured::new(config, Registry::Python, home)?,
            javascript: Configured::new(config, Registry::Npm, home)?,
        })
    }

    pub fn of(&self, language: Language) -> RuntimeSpec {
        let configured = self.configured(language);
        RuntimeSpec { engine: configured.engine, packages: configured.installed().cloned() }
    }

    /// What scripts can import, beside the standard library and YAML.
    pub fn names(&self, language: Language) -> Vec<String> {
        let configured = self.configured(language);
        let added = if configured.installed().is_some() { configured.wanted.as_slice() } else { &[] };
        let built_in = cpython::headline_packages(configured.engine).map(str::to_owned);
        built_in.chain(added.iter().cloned()).collect()
    }

    /// Says so if the config lists packages that scripts cannot have yet.
    pub fn missing(&self, language: Language) -> Option<String> {
        let configured = self.configured(language);
        if configured.wanted.is_empty() || configured.installed().is_some() {
            return None;
        }
        Some(format!(
            "the config lists packages that are not installed on this machine ({}); for those, the user must run `wasm-exec packages sync`, not `add`{}",
            configured.wanted.join(", "),
            if configured.locked.is_some() { "" } else { ", and then restart any running server" }
        ))
    }

    fn configured(&self, language: Language) -> &Configured {
        if language == Language::Python { &self.python } else { &self.javascript }
    }
}

impl Configured {
    fn new(config: &Config, registry: Registry, home: Option<&Home>) -> anyhow::Result<Self> {
        let specs = config.settings.packages.of(registry);
        let locked = config.lock.of(registry).filter(|locked| locked.specs == specs);
        let engine = engine_for(config, registry, locked.is_some_and(|locked| locked.needs_cpython))?;
        let mut wanted = Vec::new();
        for spec in specs {
            let name = spec::name_of(registry, spec)?;
            let is_built_in = engine == EngineKind::CPython && cpython::version_of(&name).is_some();
            // Only the lock can tell that a wanted version is the engine's own.
            if !is_built_in || (locked.is_none() && !spec::is_bare(spec)) {
                wanted.push(name);
            }
        }
        let locate = |set: PackageSet| Some((set.clone(), Installed::locate(home?, &set)?));
        let locked = locked.and_then(|locked| locate(locked.set()?));
        for grant in &config.settings.dirs {
            let taken = [(FOLDER, locked.is_some()), (cpython::FOLDER, engine == EngineKind::CPython)];
            for (folder, is_taken) in taken {
                ensure!(
                    !is_taken || crate::world::inside(folder, &grant.mount.path).is_none(),
                    "`{folder}` holds the scripts' packages; grant `{}` under another name",
                    grant.host.display()
                );
            }
        }
        Ok(Self { engine, wanted, locked, was_found: OnceLock::new() })
    }

    fn installed(&self) -> Option<&PackageSet> {
        let (set, installed) = self.locked.as_ref()?;
        if self.was_found.get().is_none() && !installed.exists() {
            return None;
        }
        self.was_found.get_or_init(|| ());
        Some(set)
    }
}

pub(crate) fn engine_for(
    config: &Config,
    registry: Registry,
    is_cpython_needed: bool,
) -> anyhow::Result<EngineKind> {
    if registry == Registry::Npm {
        return Ok(EngineKind::QuickJs);
    }
    let mut names =
        config.settings.packages.of(registry).iter().flat_map(|spec| spec::name_of(registry, spec));
    let is_needed = is_cpython_needed || names.any(|name| cpython::NATIVE_PACKAGES.contains(&name.as_str()));
    ensure!(
        !is_needed || config.settings.python != Some(PythonEngine::RustPython),
        "the Python packages need CPython, but `wasmExec.python` is `rustpython`; remove that setting"
    );
    let is_chosen = config.settings.python == Some(PythonEngine::CPython);
    Ok(if is_needed || is_chosen { EngineKind::CPython } else { EngineKind::RustPython })
}
