//! Starts a script from the memory of an instance that has already imported its packages.
//!
//! Invariant: whether a script starts so depends only on its text, its runtime and its zone, never on
//! what is cached. A replay therefore burns the same fuel on any machine.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Result;

use super::memory_changes::{self, MemoryChanges};
use super::runtime::unreadable;
use super::worker::answer_of;
use super::{Runtime, Sandbox, engine_identity};
use crate::report::RunError;
use crate::script::Source;
use crate::util::disk;

/// Copying a byte into a fresh instance takes about as long as burning this much fuel.
const FUEL_PER_BYTE: u64 = 4;

impl Sandbox {
    /// The saved [`MemoryChanges`] that a script should start from, if any.
    pub(super) async fn preloaded(
        self: &Arc<Self>,
        runtime: &Arc<Runtime>,
        source: &Source,
        timezone: &Option<String>,
    ) -> Result<Option<File>, RunError> {
        let mut modules = runtime.library.packages.iter().flat_map(|package| &package.modules);
        if !modules.any(|module| mentions(&source.text, module)) {
            return Ok(None);
        }
        let asking = async {
            let mut worker = self.worker(runtime, None).await?;
            worker.engine.call_imports(&mut worker.store, &source.text, &source.name).await
        };
        let imports = answer_of(asking.await)?.unwrap_or_default();
        if imports.is_empty() {
            return Ok(None);
        }
        let inputs = serde_json::json!([
            engine_identity(runtime.linked.kind),
            runtime.library.digest,
            timezone,
            imports
        ]);
        let name = format!("{}.memory", hex::encode(&Sha256::digest(inputs.to_string())[..16]));
        let file = match self.derived.open(&name) {
            Some(file) => file,
            // As a task, so that a script with a short deadline does not undo it each time.
            None => tokio::spawn(self.clone().preload(runtime.clone(), name, imports, timezone.clone()))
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
        timezone: Option<String>,
    ) -> Result<File, RunError> {
        let _turn = self.preloading.lock().await;
        if let Some(file) = self.derived.open(&name) {
            return Ok(file);
        }
        let changes = answer_of(self.import(&runtime, &imports, timezone).await)?.flatten();
        let save =
            |file: &mut File| changes.as_ref().map_or(Ok(()), |changes| changes.save(BufWriter::new(file)));
        disk::blocking(|| self.derived.keep(&name, save)).map_err(unreadable)
    }

    async fn import(
        &self,
        runtime: &Runtime,
        imports: &[String],
        timezone: Option<String>,
    ) -> Result<Option<MemoryChanges>> {
        let mut worker = self.worker(runtime, timezone).await?;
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
        Ok((burnt > changes.bytes() as u64 * FUEL_PER_BYTE).then_some(changes))
    }
}

/// A cheap test, so that a script that names no package is not parsed twice.
fn mentions(text: &str, module: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(module).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + module.len()..].starts_with(is_in_word)
    })
}
