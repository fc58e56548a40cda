//! The owner's side of packages: adding, removing and installing them.
//!
//! Invariant: no package's code runs outside the sandbox, and a change that fails leaves the config
//! and its lock as they were.

mod check;
mod download;
mod npm;
mod python;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use self::download::{Download, Job};
use super::edit::set_packages;
use super::files::{read_if_present, replace};
use super::servers::file_to_edit;
use crate::config::{Config, Environment};
use crate::executor::Executor;
use crate::packages::spec::name_of;
use crate::packages::{cpython, engine_for};
use crate::sandbox::{OnProgress, Progress};
use crate::script::{EngineKind, Registry};
use crate::store::Home;
use crate::store::packages::{Installed, Lock, Locked};
use crate::util::disk;

const TURN_POLL: Duration = Duration::from_millis(100);

/// The packages of one config file.
pub struct Packages {
    path: PathBuf,
    config: Config,
    home: Home,
    on_progress: OnProgress,
}

/// A package that the config names.
#[non_exhaustive]
pub struct ListedPackage {
    /// Where it comes from.
    pub registry: Registry,
    /// As its registry spells it.
    pub name: String,
    /// `None` if it is not installed on this machine.
    pub version: Option<String>,
}

impl Packages {
    /// Of the config that other commands would read. It need not exist yet.
    pub fn open(
        config: Option<&Path>,
        on_progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let path = file_to_edit(config, None, &Environment::of_process())?;
        let config = read_config(&path)?;
        let home =
            Home::locate().context("there is no home folder to keep packages in; set WASM_EXEC_HOME")?;
        Ok(Self { path, config, home, on_progress: Arc::new(on_progress) })
    }

    /// The file that lists them.
    pub fn config_path(&self) -> &Path {
        &self.path
    }

    /// Adds packages, or moves those that are there to the newest version that their new spec allows.
    pub async fn add(&mut self, registry: Registry, added: &[String]) -> anyhow::Result<()> {
        let _turn = self.take_turn().await?;
        let (mut specs, mut names) = (self.specs(registry).to_vec(), Vec::new());
        for spec in added {
            let name = name_of(registry, spec)?;
            // One that is already there keeps its place, and so its comment.
            if !specs.iter().any(|old| old == spec.trim()) {
                specs.retain(|old| name_of(registry, old).is_ok_and(|old| old != name));
                specs.push(spec.trim().to_owned());
            }
            names.push(name);
        }
        self.change(registry, specs, &names).await.context("nothing was added")
    }

    /// Removes packages from every registry's list that has them.
    pub async fn remove(&mut self, names: &[String]) -> anyhow::Result<()> {
        let _turn = self.take_turn().await?;
        let is_named = |registry, spec: &str, name: &str| {
            spec == name
                || name_of(registry, name)
                    .is_ok_and(|name| name_of(registry, spec).is_ok_and(|its| its == name))
        };
        for name in names {
            let has_it = |registry| self.specs(registry).iter().any(|spec| is_named(registry, spec, name));
            ensure!(
                Registry::ALL.into_iter().any(has_it),
                "`{}` lists no package `{name}`; `wasm-exec packages list` shows them",
                self.path.display()
            );
        }
        for registry in Registry::ALL {
            let mut specs = self.specs(registry).to_vec();
            specs.retain(|spec| !names.iter().any(|name| is_named(registry, spec, name)));
            if specs != self.specs(registry) {
                self.change(registry, specs, &[]).await?;
            }
        }
        Ok(())
    }

    /// Installs what the lock pins. Where the config has moved on from the lock, it locks that first.
    pub async fn sync(&mut self) -> anyhow::Result<()> {
        ensure!(self.path.exists(), "there is no `{}`; pass `--config FILE`", self.path.display());
        let _turn = self.take_turn().await?;
        for registry in Registry::ALL {
            let specs = self.specs(registry).to_vec();
            match self.config.lock.of(registry) {
                Some(locked) if locked.specs == specs => self.restore(registry, locked).await?,
                None if specs.is_empty() => continue,
                _ => self.change(registry, specs, &[]).await?,
            }
            self.executor(&self.config)?.prepare(registry.language()).await?;
        }
        Ok(())
    }

    /// In the config's order.
    pub fn list(&self) -> anyhow::Result<Vec<ListedPackage>> {
        let mut listed = Vec::new();
        for registry in Registry::ALL {
            let specs = self.specs(registry);
            let locked = self.config.lock.of(registry).filter(|locked| locked.specs == specs);
            let is_installed =
                locked.and_then(|locked| self.installed(locked)).is_some_and(|installed| installed.exists());
            let engine =
                engine_for(&self.config, registry, locked.is_some_and(|locked| locked.needs_cpython))?;
            for spec in specs {
                let name = name_of(registry, spec)?;
                let mut packages = locked.into_iter().flat_map(|locked| &locked.packages);
                let version = match packages.find(|package| package.direct && package.name == name) {
                    Some(package) if is_installed => Some(package.version.clone()),
                    None if engine == EngineKind::CPython => cpython::version_of(&name).map(str::to_owned),
                    _ => None,
                };
                listed.push(ListedPackage { registry, name, version });
            }
        }
        Ok(listed)
    }

    /// Waits for other processes that change packages, and reads what they left. The turn ends with the file.
    async fn take_turn(&mut self) -> anyhow::Result<File> {
        disk::create_private_dir(&self.home.data)?;
        loop {
            if let Some(turn) = disk::claim(&self.home.data.join("packages.busy"), true)? {
                self.config = read_config(&self.path)?;
                return Ok(turn);
            }
            tokio::time::sleep(TURN_POLL).await;
        }
    }

    fn specs(&self, registry: Registry) -> &[String] {
        self.config.settings.packages.of(registry)
    }

    fn installed(&self, locked: &Locked) -> Option<Installed> {
        Installed::locate(&self.home, &locked.set()?)
    }

    fn executor(&self, config: &Config) -> anyhow::Result<Executor> {
        let on_progress = self.on_progress.clone();
        let builder = Executor::builder().config(config.clone()).engine_home(self.home.clone());
        Ok(builder.on_progress(move |progress| on_progress(progress)).for_one_run().build()?)
    }

    /// All but the `upgraded` packages keep their locked versions, if they can.
    async fn change(
        &mut self,
        registry: Registry,
        specs: Vec<String>,
        upgraded: &[String],
    ) -> anyhow::Result<()> {
        let mut config = self.config.clone();
        config.settings.packages.set(registry, specs.clone());
        let before = self.config.lock.of(registry);
        let job = Job::new(registry, &specs, &self.path, &self.on_progress)?;
        let download = match registry {
            _ if specs.is_empty() => Download::default(),
            Registry::Python => {
                python::resolve(&job, engine_for(&config, registry, false)?, before, upgraded).await?
            }
            Registry::Npm => npm::resolve(&job, before, upgraded).await?,
        };
        let locked = download.lock(&specs);
        let new_install = self.installed(&locked).filter(|installed| !installed.exists());
        if let Some(installed) = &new_install {
            installed.save(&locked.packages, &download.files())?;
        }
        config.lock.set(registry, (!specs.is_empty()).then_some(locked));
        let checking = async { check::works(&self.executor(&config)?, registry, &download, before).await };
        if let Err(error) = checking.await {
            new_install.map(|installed| installed.delete());
            return Err(error);
        }

        // Read again, since the download took a while.
        let text = read_if_present(&self.path)?;
        let edited = set_packages(&text, &self.path, registry.name(), &specs)?;
        replace(&Lock::path_beside(&self.path), config.lock.to_text()?)?;
        if specs != self.specs(registry) {
            replace(&self.path, edited)?;
        }
        self.config = config;
        Ok(())
    }

    async fn restore(&self, registry: Registry, locked: &Locked) -> anyhow::Result<()> {
        let Some(installed) = self.installed(locked) else { return Ok(()) };
        let is_whole = || {
            anyhow::Ok((installed.packages()?, std::io::copy(&mut installed.files()?, &mut std::io::sink())?))
        };
        if is_whole().is_ok() {
            return Ok(());
        }
        let job = Job::new(registry, &locked.specs, &self.path, &self.on_progress)?;
        let download = match registry {
            Registry::Python => python::restore(&job, locked).await?,
            Registry::Npm => npm::restore(&job, &locked.tree).await?,
        };
        let found = download.lock(&locked.specs).packages;
        let odd = locked
            .packages
            .iter()
            .chain(&found)
            .find(|one| !found.contains(one) || !locked.packages.contains(one));
        if let Some(package) = odd {
            anyhow::bail!(
                "nothing was installed, because the files of {} {} are not those that `{}` pins. If you trust \
                 the registry, delete that file and run this again",
                package.name,
                package.version,
                Lock::path_beside(&self.path).display()
            );
        }
        Ok(installed.save(&locked.packages, &download.files())?)
    }
}

fn read_config(path: &Path) -> anyhow::Result<Config> {
    let mut config = if path.exists() { Config::load(path)?.packages_alone() } else { Config::default() };
    config.lock = Lock::read(&Lock::path_beside(path))?;
    Ok(config)
}
