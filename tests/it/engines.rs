//! The committed engines are the ones that their sources build.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::support::repo;

#[test]
fn each_engine_matches_its_lock() {
    let root = repo("guest-runtimes");
    for engine in ["quickjs", "rustpython", "cpython", "rogue"] {
        let mut folders = vec![format!("{engine}/engine"), "../wit".into()];
        let mut others = vec!["build.sh".into(), "toolchain.sh".into(), format!("dist/{engine}.wasm.zst")];
        if engine.ends_with("python") {
            folders.push("python/common".into());
        }
        if engine == "cpython" {
            folders.push("cpython/libraries".into());
            others.push("dist/cpython.files.tar.zst".into());
        }
        let entries = folders.iter().flat_map(|folder| {
            walkdir::WalkDir::new(root.join(folder))
                .into_iter()
                .filter_entry(|entry| entry.file_name() != "target" && entry.file_name() != "__pycache__")
        });
        let sources = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
        let sources =
            sources.map(|entry| entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned());
        let hash = |path: &String| hex::encode(Sha256::digest(std::fs::read(root.join(path)).unwrap()));
        let actual: BTreeMap<_, _> = sources.chain(others).map(|path| (path.clone(), hash(&path))).collect();

        let lock = std::fs::read_to_string(root.join(format!("dist/{engine}.lock"))).unwrap();
        let locked: BTreeMap<_, _> =
            lock.lines().map(|line| (line[66..].to_owned(), line[..64].to_owned())).collect();
        let stale: Vec<_> = actual
            .keys()
            .chain(locked.keys())
            .filter(|path| actual.get(*path) != locked.get(*path))
            .collect();
        assert!(stale.is_empty(), "{stale:?} changed; run `guest-runtimes/build.sh {engine}`");
    }
}

#[test]
fn no_engine_holds_a_path_of_the_machine_that_built_it() {
    let paths =
        regex::bytes::Regex::new(r"\.cargo/registry|/\.rustup/|index\.crates|guest-runtimes/").unwrap();
    for engine in ["quickjs", "rustpython", "cpython", "rogue"] {
        let wasm = zstd::decode_all(
            std::fs::File::open(repo(&format!("guest-runtimes/dist/{engine}.wasm.zst"))).unwrap(),
        )
        .unwrap();
        let found = paths
            .find(&wasm)
            .map(|found| String::from_utf8_lossy(&wasm[found.start().saturating_sub(40)..found.end() + 60]));
        assert_eq!(found, None, "in {engine}");
    }
}
