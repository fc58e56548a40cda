//! Turns each committed engine and its prelude into native code for the binary to embed.
//!
//! The result is cached by the hash of its inputs, in `WASM_EXEC_BUILD_CACHE` if that is set, so
//! that editing the host never repeats the work.

mod snapshot;
#[path = "../src/sandbox/tuning.rs"]
mod tuning;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use snapshot::SourceFile;
use wasmtime::error::Context;
use wasmtime::{Engine, Result};

/// Each engine with its prelude, and whether its feature is on. Only tests embed `rogue`, which
/// stands in for the JavaScript engine.
const ENGINES: [(&str, Option<Prelude>, bool); 3] = [
    ("quickjs", Some(JAVASCRIPT), cfg!(feature = "javascript")),
    ("rustpython", Some(PYTHON), cfg!(feature = "python")),
    ("rogue", None, cfg!(feature = "javascript")),
];

struct Prelude {
    folder: &'static str,
    extension: &'static str,
}

const JAVASCRIPT: Prelude = Prelude { folder: "guest-runtimes/quickjs/prelude", extension: "js" };
const PYTHON: Prelude = Prelude { folder: "guest-runtimes/python/prelude", extension: "py" };

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=guest-runtimes/dist");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let cache = env::var_os("WASM_EXEC_BUILD_CACHE").map_or_else(|| out_dir.join("cache"), PathBuf::from);
    fs::create_dir_all(&cache)?;
    let compiler = compiler(&env::var("TARGET")?)?;
    for (name, prelude, _) in ENGINES.into_iter().filter(|(.., is_wanted)| *is_wanted) {
        embed(name, prelude, &compiler, &cache, &out_dir).with_context(|| format!("preparing {name}"))?;
    }
    Ok(())
}

/// Compiles for a baseline processor, not the builder's, so that the binary can be copied.
fn compiler(target: &str) -> Result<Engine> {
    let mut config = tuning::config();
    config.target(target)?.cranelift_nan_canonicalization(true);
    if target.starts_with("x86_64") {
        // SAFETY: Wasmtime has no safe way to name a feature level. It checks these features
        // against the processor before it loads the code.
        #[expect(unsafe_code, reason = "see above")]
        unsafe {
            config.cranelift_flag_enable("x86-64-v2");
        }
    }
    Engine::new(&config)
}

fn embed(
    name: &str,
    prelude: Option<Prelude>,
    compiler: &Engine,
    cache: &Path,
    out_dir: &Path,
) -> Result<()> {
    let engine = fs::read(format!("guest-runtimes/dist/{name}.wasm.zst"))?;
    let prelude = prelude.map(read_prelude).transpose()?.unwrap_or_default();

    // The identity covers what a script can observe, fuel included. The key adds the machine code.
    let mut hasher = Sha256::new_with_prefix(&engine);
    for file in &prelude {
        hasher.update(format!("{}\0{}\0", file.path, file.text));
    }
    hasher.update(include_str!("snapshot.rs"));
    let identity = hex::encode(&hasher.clone().finalize()[..8]);
    let mut settings = DefaultHasher::new();
    compiler.precompile_compatibility_hash().hash(&mut settings);
    let key = hex::encode(&hasher.chain_update(settings.finish().to_le_bytes()).finalize()[..12]);

    let cached = cache.join(format!("{name}-{key}.cwasm.zst"));
    if !cached.exists() {
        let snapshot = snapshot::take(&zstd::decode_all(&engine[..])?, prelude)?;
        let native = compiler.precompile_component(&snapshot)?;
        let staged = cached.with_extension(std::process::id().to_string());
        fs::write(&staged, zstd::bulk::compress(&native, 6)?)?;
        fs::rename(staged, &cached)?;
    }
    fs::copy(cached, out_dir.join(format!("{name}.cwasm.zst")))?;
    println!("cargo::rustc-env={name}_IDENTITY={identity}");
    println!("cargo::rustc-env={name}_KEY={key}");
    Ok(())
}

fn read_prelude(Prelude { folder, extension }: Prelude) -> Result<Vec<SourceFile>> {
    let mut files = Vec::new();
    println!("cargo::rerun-if-changed={folder}");
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|found| found == extension) {
            let relative = path.strip_prefix(folder)?.to_string_lossy().replace('\\', "/");
            files.push(SourceFile { path: relative, text: fs::read_to_string(&path)? });
        }
    }
    Ok(files)
}
