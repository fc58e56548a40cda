//! Has an engine compile its packages' files once, so that no run parses them.

use std::io::BufWriter;

use super::runtime::unreadable;
use super::worker::{Surroundings, answer_of};
use super::{Runtime, Sandbox, engine_identity};
use crate::files::Archive;
use crate::packages::FOLDER;
use crate::report::RunError;
use crate::script::{Limits, Registry};
use crate::store::packages::{Files, write_tar};
use crate::util::disk;

const TASK: &str = "Compiling packages";

impl Sandbox {
    pub(super) async fn bytecode(&self, runtime: &Runtime, files: &Archive) -> Result<Archive, RunError> {
        let name = format!("{}-{}.tar", runtime.library.digest, engine_identity(runtime.linked.kind));
        if let Some(file) = self.derived.open(&name) {
            return Ok(Archive::new(file));
        }
        let extensions: &[&str] = match runtime.linked.kind.registry() {
            Registry::Python => &[".py"],
            Registry::Npm => &[".js", ".mjs", ".cjs"],
        };
        let is_source = |path: &&str| extensions.iter().any(|extension| path.ends_with(extension));
        let sources: Vec<_> = files.paths().map_err(unreadable)?.filter(is_source).collect();
        let compiled = self.compile_each(runtime, &sources).await;
        self.report(TASK, sources.len() as u64, sources.len() as u64);
        let compiled = compiled?;
        let kept =
            disk::blocking(|| self.derived.keep(&name, |file| write_tar(BufWriter::new(file), &compiled)));
        kept.map(Archive::new).map_err(unreadable)
    }

    async fn compile_each(&self, runtime: &Runtime, sources: &[&str]) -> Result<Files, RunError> {
        let (mut compiled, mut resting) = (Files::new(), None);
        for (done, path) in (0..).zip(sources) {
            self.report(TASK, done, sources.len() as u64);
            // A file that traps the engine takes its worker with it, and is left until it is imported.
            let compiling = async {
                let mut worker = match resting.take() {
                    Some(worker) => worker,
                    None => self.worker(runtime, Surroundings::default()).await?,
                };
                worker.store.set_fuel(Limits::default().fuel)?;
                let bytecode =
                    worker.engine.call_compile(&mut worker.store, &format!("{FOLDER}{path}")).await?;
                resting = Some(worker);
                Ok(bytecode)
            };
            if let Some(bytecode) = answer_of(compiling.await)?.flatten() {
                compiled.insert(path[1..].to_owned(), bytecode);
            }
        }
        Ok(compiled)
    }
}
