//! Starts a script from the memory of an instance that has already imported its packages.
//!
//! Invariant: whether a script starts so depends only on its text, its runtime, its zone and its
//! folders' names, never on what is cached. A replay therefore burns the same fuel on any machine.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Result;

use super::memory_changes::{self, MemoryChanges};
use super::runtime::unreadable;
use super::worker::{Surroundings, answer_of};
use super::{Runtime, Sandbox, engine_identity};
use crate::report::RunError;
use crate::script::Source;
use crate::util::disk;
use crate::world::Origin;

/// Copying a byte into a fresh instance takes about as long as burning this much fuel.
const FUEL_PER_BYTE: u64 = 4;

struct Import {
    changes: MemoryChanges,
    burnt: u64,
}

impl Sandbox {
    /// The saved [`MemoryChanges`] that a script should start from, if any.
    pub(super) async fn preloaded(
        self: &Arc<Self>,
        runtime: &Arc<Runtime>,
        source: &Source,
        origin: &Origin,
    ) -> Result<Option<File>, RunError> {
        let mut modules = runtime.library.packages.iter().flat_map(|package| &package.modules);
        if !modules.any(|module| mentions(&source.text, module)) {
            return Ok(None);
        }
        let asking = async {
            let mut worker = self.worker(runtime, Surroundings::default()).await?;
            worker.engine.call_imports(&mut worker.store, &source.text, &source.name).await
        };
        let imports = answer_of(asking.await)?.unwrap_or_default();
        if imports.is_empty() {
            return Ok(None);
        }
        let around = Surroundings { timezone: origin.timezone.clone(), mounts: origin.mounts.clone() };
        let inputs = serde_json::json!([
            engine_identity(runtime.linked.kind),
            runtime.library.digest,
            around.timezone,
            around.mounts,
            imports
        ]);
        let name = format!("{}.memory", hex::encode(&Sha256::digest(inputs.to_string())[..16]));
        let file = match self.derived.open(&name) {
            Some(file) => file,
            // As a task, so that a script with a short deadline does not undo it each time.
            None => tokio::spawn(self.clone().preload(runtime.clone(), name, imports, around))
                .await
                .map_err(RunError::host)??,
        };
        let is_usable = file.metadata().map_err(unreadable)?.len() > 0;
        Ok(is_usable.then_some(file))
    }

    /// Saves an empty file for imports that each run must make by itself.
    async fn preload(
        self: Arc<Self>,
        runtime: Arc<Runtime>,
        name: String,
        imports: Vec<String>,
        around: Surroundings,
    ) -> Result<File, RunError> {
        let _turn = self.preloading.lock().await;
        if let Some(file) = self.derived.open(&name) {
            return Ok(file);
        }
        // One import that looks at the world need not cost those before it their snapshot.
        let (mut pure, mut impure, mut changes) = (0, imports.len() + 1, None);
        let mut count = imports.len();
        while count > pure {
            match answer_of(self.import(&runtime, &imports[..count], around.clone()).await)?.flatten() {
                Some(import) => (pure, changes) = (count, import.worth_saving()),
                None => impure = count,
            }
            count = pure.midpoint(impure);
        }
        let save =
            |file: &mut File| changes.as_ref().map_or(Ok(()), |changes| changes.save(BufWriter::new(file)));
        disk::blocking(|| self.derived.keep(&name, save)).map_err(unreadable)
    }

    /// `None` if these imports belong to a run.
    async fn import(
        &self,
        runtime: &Runtime,
        imports: &[String],
        around: Surroundings,
    ) -> Result<Option<Import>> {
        let mut worker = self.worker(runtime, around).await?;
        let before = memory_changes::copy(&mut worker.store, worker.instance).await?;
        let fuel_before = worker.store.get_fuel()?;
        let has_imported = worker.engine.call_preload(&mut worker.store, imports).await?;
        let burnt = fuel_before - worker.store.get_fuel()?;
        if let Some(obstacle) = if has_imported { worker.impurity() } else { Some("failed") } {
            tracing::info!("each run must import {imports:?} by itself, since that {obstacle}");
            return Ok(None);
        }
        let changes = MemoryChanges::since(&before, &mut worker.store, worker.instance).await?;
        tracing::info!("importing {imports:?} burnt {burnt} fuel, and changed {} bytes", changes.bytes());
        Ok(Some(Import { changes, burnt }))
    }
}

impl Import {
    fn worth_saving(self) -> Option<MemoryChanges> {
        (self.burnt > self.changes.bytes() as u64 * FUEL_PER_BYTE).then_some(self.changes)
    }
}

/// A cheap test, so that a script that names no package is not parsed twice.
fn mentions(text: &str, module: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(module).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + module.len()..].starts_with(is_in_word)
    })
}
