//! Turns each committed engine and its prelude into what the binary embeds.
//!
//! The small engines become native code. That is cached by the hash of its inputs, in
//! `WASM_EXEC_BUILD_CACHE` if that is set, so that editing the host never repeats the work.
//! CPython is compiled only on the machines that ask for it.

#[path = "../src/sandbox/memory_exports.rs"]
mod memory_exports;
mod sealed;
#[path = "../src/sandbox/snapshot.rs"]
mod snapshot;
#[path = "../src/sandbox/tuning.rs"]
mod tuning;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use snapshot::SourceFile;
use wasmtime::component::Component;
use wasmtime::error::Context;
use wasmtime::{Engine, Result, Store};

/// Each small engine with its prelude, and whether its feature is on. Only tests embed `rogue`,
/// which stands in for the JavaScript engine.
const ENGINES: [(&str, Option<Prelude>, bool); 3] = [
    ("quickjs", Some(JAVASCRIPT), cfg!(feature = "javascript")),
    ("rustpython", Some(PYTHON), cfg!(feature = "python")),
    ("rogue", None, cfg!(feature = "javascript")),
];

/// What Linux and macOS give a program's main thread.
const MAIN_STACK_BYTES: usize = 8 << 20;

struct Prelude {
    folder: &'static str,
    extension: &'static str,
}

const JAVASCRIPT: Prelude = Prelude { folder: "guest-runtimes/quickjs/prelude", extension: "js" };
const PYTHON: Prelude = Prelude { folder: "guest-runtimes/python/prelude", extension: "py" };

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=guest-runtimes/dist");
    let (out_dir, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    let cache = env::var_os("WASM_EXEC_BUILD_CACHE").map_or_else(|| out_dir.join("cache"), PathBuf::from);
    fs::create_dir_all(&cache)?;
    let mut config = tuning::config();
    // In a build script, `cfg!` describes the machine that builds.
    config.native_unwind_info(target.contains("windows"));
    let compiler = snapshot::compiler(config, &target)
        .with_context(|| format!("cannot compile the engines for {target}; build it with `sdk/cross`"))?;
    if target.contains("windows") {
        let flag = if target.ends_with("msvc") { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{MAIN_STACK_BYTES}");
    }
    for (name, prelude, _) in ENGINES.into_iter().filter(|(.., is_wanted)| *is_wanted) {
        embed(name, prelude, &compiler, &cache, &out_dir).with_context(|| format!("preparing {name}"))?;
    }
    if cfg!(feature = "cpython") {
        println!("cargo::rustc-env=TARGET={target}");
        describe_cpython(&out_dir).context("preparing cpython")?;
    }
    Ok(())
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

    // The key adds the machine code to the identity.
    let identity = identity(&[&engine], &prelude);
    let mut settings = DefaultHasher::new();
    compiler.precompile_compatibility_hash().hash(&mut settings);
    let key = hex::encode(&Sha256::digest(format!("{identity} {}", settings.finish()))[..12]);

    let cached = cache.join(format!("{name}-{key}.cwasm.zst"));
    if !cached.exists() {
        let link =
            |component: &Component| Ok((sealed::linker(component)?, Store::new(component.engine(), ())));
        let engine = zstd::decode_all(&engine[..])?;
        let snapshot = pollster::block_on(snapshot::take(tuning::config(), &engine, prelude, link))?;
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

fn describe_cpython(out_dir: &Path) -> Result<()> {
    let engine = fs::read("guest-runtimes/dist/cpython.wasm.zst")?;
    let files = fs::read("guest-runtimes/dist/cpython.files.tar.zst")?;
    let prelude = read_prelude(PYTHON)?;
    println!("cargo::rustc-env=cpython_IDENTITY={}", identity(&[&engine, &files], &prelude));
    let sources: Vec<_> = prelude.iter().map(|file| (&file.path, &file.text)).collect();
    fs::write(out_dir.join("cpython_prelude.rs"), format!("&{sources:?}"))?;

    let mut packages = Vec::new();
    for entry in tar::Archive::new(zstd::Decoder::new(&files[..])?).entries()? {
        let path = entry?.path()?.to_string_lossy().into_owned();
        let folder =
            path.strip_suffix(".dist-info/METADATA").and_then(|folder| folder.split_once("site-packages/"));
        if let Some((name, version)) = folder.and_then(|(_, folder)| folder.split_once('-')) {
            packages.push(format!("{}=={version}", name.to_lowercase().replace('_', "-")));
        }
    }
    println!("cargo::rustc-env=cpython_PACKAGES={}", packages.join(" "));
    Ok(())
}

/// Covers what a script can observe, fuel included.
fn identity(engine_files: &[&[u8]], prelude: &[SourceFile]) -> String {
    let mut hasher = Sha256::new();
    engine_files.iter().for_each(|file| hasher.update(file));
    for file in prelude {
        hasher.update(format!("{}\0{}\0", file.path, file.text));
    }
    hasher.update(include_str!("sealed.rs"));
    hasher.update(include_str!("../src/sandbox/snapshot.rs"));
    hasher.update(include_str!("../src/sandbox/memory_exports.rs"));
    hex::encode(&hasher.finalize()[..8])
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
