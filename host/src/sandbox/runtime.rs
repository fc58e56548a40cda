//! An engine with its packages, made ready before any script's deadline starts.

use std::fs::File;
use std::sync::Arc;

use super::Sandbox;
use super::engines::Linked;
use crate::files::Archive;
use crate::packages::{self, advice};
use crate::report::RunError;
use crate::script::{EngineKind, PackageSet, RuntimeSpec};
use crate::store::packages::{Installed, Package};
use crate::util::sync::lock;
use crate::world::inside;

/// How far slow work has got that is done only once, such as compiling an engine or packages.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, for a person to read.
    pub task: &'static str,
    /// The work is over when this reaches `total`.
    pub done: u64,
    /// In the same unit.
    pub total: u64,
}

pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

pub(crate) struct Runtime {
    pub(super) linked: Arc<Linked>,
    pub(super) library: Arc<Library>,
}

/// What a guest can import from outside its snapshot.
#[derive(Clone)]
pub(super) struct Library {
    engine: EngineKind,
    /// By the folder in which the guest sees each.
    archives: Vec<(&'static str, Arc<Archive>)>,
    /// Empty without packages.
    pub digest: String,
    pub packages: Vec<Package>,
    pub bytecode: Option<Arc<Archive>>,
}

impl Sandbox {
    /// Once it has begun, the work goes on even if its caller gives up.
    pub async fn prepare(self: &Arc<Self>, spec: &RuntimeSpec) -> Result<Arc<Runtime>, RunError> {
        if let Some(runtime) = lock(&self.runtimes).get(spec).and_then(|runtime| runtime.get()) {
            return Ok(runtime.clone());
        }
        let runtime = lock(&self.runtimes).entry(spec.clone()).or_default().clone();
        let (sandbox, spec) = (self.clone(), spec.clone());
        let loading = async move { runtime.get_or_try_init(|| sandbox.load_runtime(spec)).await.cloned() };
        tokio::spawn(loading).await.map_err(RunError::host)?
    }

    pub fn has_installed(&self, set: &PackageSet) -> bool {
        self.locate(set).is_some_and(|installed| installed.exists())
    }

    pub(super) fn report(&self, task: &'static str, done: u64, total: u64) {
        if let Some(on_progress) = &self.on_progress {
            on_progress(Progress { task, done, total });
        }
    }

    async fn load_runtime(self: Arc<Self>, spec: RuntimeSpec) -> Result<Arc<Runtime>, RunError> {
        let sandbox = self.clone();
        let unpack = move || {
            let linked = sandbox.linked(spec.engine)?;
            let mut library = Library::of_engine(spec.engine, linked.files.clone());
            if let Some(set) = &spec.packages {
                sandbox.add_packages(&mut library, set).map_err(|error| {
                    RunError::host(format!(
                        "cannot open the installed packages: {error:#}; run `wasm-exec packages sync`"
                    ))
                })?;
            }
            Ok::<_, RunError>(Runtime { linked, library: Arc::new(library) })
        };
        let mut runtime = tokio::task::spawn_blocking(unpack).await.map_err(RunError::host)??;
        if let Some(files) = runtime.library.package_files() {
            let bytecode = self.bytecode(&runtime, files).await?;
            Arc::make_mut(&mut runtime.library).bytecode = Some(Arc::new(bytecode));
        }
        Ok(Arc::new(runtime))
    }

    fn locate(&self, set: &PackageSet) -> Option<Installed> {
        Installed::locate(self.home.as_ref()?, set)
    }

    fn add_packages(&self, library: &mut Library, set: &PackageSet) -> anyhow::Result<()> {
        let installed = self.locate(set).ok_or_else(|| anyhow::anyhow!("they are not on this machine"))?;
        (library.digest, library.packages) = (set.digest.clone(), installed.packages()?);
        let unpack = |file: &mut File| std::io::copy(&mut installed.files()?, file).map(drop);
        let files = self.derived.open_or_keep(&format!("{}.tar", set.digest), unpack)?;
        library.archives.push((packages::FOLDER, Arc::new(Archive::new(files))));
        Ok(())
    }
}

impl Library {
    pub fn of_engine(engine: EngineKind, files: Option<Arc<Archive>>) -> Self {
        let archives = files.into_iter().map(|files| (packages::cpython::FOLDER, files)).collect();
        Self { engine, archives, digest: String::new(), packages: Vec::new(), bytecode: None }
    }

    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.archives.iter().map(|(folder, _)| *folder)
    }

    /// With the path inside it.
    pub fn archive_of<'a>(&self, path: &'a str) -> Option<(&Archive, &'a str)> {
        self.archives.iter().find_map(|(folder, archive)| Some((&**archive, inside(folder, path)?)))
    }

    pub fn compiled(&self, path: &str) -> Result<Option<Vec<u8>>, RunError> {
        match (&self.bytecode, inside(packages::FOLDER, path)) {
            (Some(bytecode), Some(path)) => bytecode.read_whole(path).map_err(unreadable),
            _ => Ok(None),
        }
    }

    pub fn advice(&self, module: &str) -> String {
        advice::for_missing(self.engine, &self.packages, module)
    }

    fn package_files(&self) -> Option<&Archive> {
        self.archive_of(packages::FOLDER).map(|(archive, _)| archive)
    }
}

pub(super) fn unreadable(error: std::io::Error) -> RunError {
    RunError::host(format!(
        "cannot use the cache of packages: {error}; delete its `engines/packages` folder, and try again"
    ))
}
