//! The CPython engine, which is too large to compile for everyone: each machine that asks for it
//! takes the snapshot and compiles it once.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use wasmtime::component::Component;
use wasmtime::{Collector, Config, Engine, Result, Store};

use super::artifacts::{ensure_private, is_as_checked, mark_checked};
use super::engines::{self, Linked, engine_identity};
use super::runtime::Library;
use super::snapshot::{self, SourceFile};
use super::worker::{self, Surroundings};
use super::{Sandbox, tuning};
use crate::files::Archive;
use crate::script::EngineKind;
use crate::util::disk;

static ENGINE: &[u8] = include_bytes!("../../../guest-runtimes/dist/cpython.wasm.zst");
static FILES: &[u8] = include_bytes!("../../../guest-runtimes/dist/cpython.files.tar.zst");
static PRELUDE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cpython_prelude.rs"));

const TASK: &str = "Preparing CPython, once for this machine";
/// How much of the work is done, in percent, when each step starts. The compiler reports nothing finer.
const IMPORTING: u64 = 25;
const COMPILING: u64 = 35;

/// C++ exceptions and `setjmp` become WebAssembly's exceptions, which live on a heap of their own.
fn config() -> Config {
    let mut config = tuning::config();
    config.gc_support(true).wasm_exceptions(true).collector(Collector::DeferredReferenceCounting);
    config
}

impl Sandbox {
    #[expect(unsafe_code, reason = "Wasmtime has no safe way to load precompiled code")]
    pub(super) fn load_cpython(&self) -> Result<Linked> {
        let (identity, slots) = (engine_identity(EngineKind::CPython), self.engines.slots);
        let unpack = |file: &mut File| zstd::stream::copy_decode(FILES, file);
        let files = Arc::new(Archive::new(self.derived.open_or_keep(&format!("{identity}.tar"), unpack)?));
        let mut pool = engines::pool_of(slots);
        pool.total_gc_heaps(slots).total_memories(slots.saturating_mul(2));
        let engine = engines::pooled_engine(config(), pool)?;

        let compiler = snapshot::compiler(config(), env!("TARGET"))?;
        let component = match self.cache_path(&identity, &compiler) {
            Some(path) => {
                if !is_as_checked(&path) {
                    self.check_or_compile(&path, &compiler, &files)?;
                }
                // SAFETY: only this user can write to the folder, Wasmtime made the file, whose hash
                // has been checked, and it is only ever replaced by a rename.
                unsafe { Component::deserialize_file(&engine, path)? }
            }
            None => {
                let native = self.compile_cpython(&compiler, &files)?;
                // SAFETY: Wasmtime has just made these bytes.
                unsafe { Component::deserialize(&engine, native)? }
            }
        };
        Linked::new(EngineKind::CPython, &component, Some(files))
    }

    fn cache_path(&self, identity: &str, compiler: &Engine) -> Option<PathBuf> {
        let (cache, mut settings) = (self.engines.cache.as_ref()?, DefaultHasher::new());
        let folder = cache.join("cpython");
        if let Err(error) = ensure_private(cache).and_then(|()| ensure_private(&folder)) {
            tracing::warn!("CPython must be compiled at each start, since it cannot be kept: {error:#}");
            return None;
        }
        compiler.precompile_compatibility_hash().hash(&mut settings);
        Some(folder.join(format!("{identity}-{:x}.cwasm", settings.finish())))
    }

    fn check_or_compile(&self, path: &Path, compiler: &Engine, files: &Arc<Archive>) -> Result<()> {
        // Another process may be at it already.
        let turn = disk::private_file()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.with_extension("lock"))?;
        turn.lock().ok();
        if !is_whole(path) {
            let native = self.compile_cpython(compiler, files)?;
            for (age, _, old) in disk::files_by_age(path.parent().unwrap_or(path))? {
                if age > Duration::from_hours(24 * 7) && old.file_stem() != path.file_stem() {
                    std::fs::remove_file(old).ok();
                }
            }
            disk::write_atomically(&path.with_extension("sha256"), &Sha256::digest(&native))?;
            disk::stage(path, |file| file.write_all(&native))?.persist(path)?;
        }
        mark_checked(path);
        Ok(())
    }

    fn compile_cpython(&self, compiler: &Engine, files: &Arc<Archive>) -> Result<Vec<u8>> {
        self.report(TASK, 0, 100);
        let prelude = PRELUDE.iter().map(|&(path, text)| SourceFile { path: path.into(), text: text.into() });
        let link = |component: &Component| {
            self.report(TASK, IMPORTING, 100);
            let library = Library::of_engine(EngineKind::CPython, Some(files.clone()));
            let state = worker::state(Arc::new(library), Surroundings::default(), self.budget.share());
            Ok((engines::linker(component.engine())?, Store::new(component.engine(), state)))
        };
        let engine = zstd::decode_all(ENGINE)?;
        let snapshot = tokio::runtime::Handle::current().block_on(snapshot::take(
            config(),
            &engine,
            prelude.collect(),
            link,
        ));
        self.report(TASK, COMPILING, 100);
        let native = snapshot.and_then(|snapshot| compiler.precompile_component(&snapshot));
        self.report(TASK, 100, 100);
        native
    }
}

/// Says so if a compiled engine in the cache was damaged.
pub(super) fn remove_damaged(cache: &Path) -> Vec<String> {
    let files = disk::files_by_age(&cache.join("cpython")).into_iter().flatten().map(|(.., path)| path);
    let damaged =
        files.filter(|path| path.extension().is_some_and(|found| found == "cwasm") && !is_whole(path));
    let remove = |path: PathBuf| match std::fs::remove_file(&path) {
        Ok(()) => format!("the cached engine `{}` was damaged, and will be compiled again", path.display()),
        Err(error) => format!("the cached engine `{}` is damaged; delete it ({error})", path.display()),
    };
    damaged.map(remove).collect()
}

fn is_whole(path: &Path) -> bool {
    let compare = || {
        let (mut file, mut hasher) =
            (io::BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
        while let piece @ [_, ..] = file.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            file.consume(length);
        }
        io::Result::Ok(hasher.finalize()[..] == std::fs::read(path.with_extension("sha256"))?)
    };
    compare().unwrap_or(false)
}
