//! Has npm fetch the packages that `bundled/package-lock.json` pins, and packs them for the engine.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use flate2::Compression;
use flate2::write::DeflateEncoder;

/// The files and folders of each package that an import can reach.
const PACKAGES: [(&str, &[&str]); 3] = [
    ("js-yaml", &["package.json", "dist/js-yaml.mjs", "index.js", "lib"]),
    ("readable-stream", &["package.json", "lib/internal", "lib/ours", "lib/stream", "lib/stream.js"]),
    ("yaml", &["package.json", "dist"]),
];

#[expect(clippy::disallowed_methods, reason = "Cargo speaks to a build script through the environment")]
fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=bundled");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for file in ["package.json", "package-lock.json"] {
        fs::copy(Path::new("bundled").join(file), out.join(file))?;
    }
    let arguments = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
    if !Command::new("npm").args(arguments).current_dir(&out).status()?.success() {
        return Err("npm could not fetch the packages in `bundled`".into());
    }

    let root = out.join("node_modules");
    let mut archive = DeflateEncoder::new(Vec::new(), Compression::best());
    let mut notices = String::new();
    for (name, parts) in PACKAGES {
        for part in parts {
            pack(&root, &format!("{name}/{part}"), &mut archive)?;
        }
        let licence = fs::read_to_string(root.join(name).join("LICENSE"))?;
        notices += &format!("\n{}\n{name} (from npm)\n\n{}\n", "=".repeat(100), licence.trim());
    }
    fs::write(out.join("bundled.deflate"), archive.finish()?)?;
    // For guest-runtimes/notices.py.
    fs::create_dir_all("target")?;
    Ok(fs::write("target/notices.txt", notices)?)
}

/// Writes each file's path and its text, both ended by a NUL.
fn pack(root: &Path, path: &str, archive: &mut impl Write) -> io::Result<()> {
    if root.join(path).is_dir() {
        let entries = fs::read_dir(root.join(path))?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names {
            pack(root, &format!("{path}/{}", name.display()), archive)?;
        }
    } else if [".js", ".mjs", ".json"].iter().any(|extension| path.ends_with(extension)) {
        write!(archive, "{path}\0{}\0", fs::read_to_string(root.join(path))?)?;
    }
    Ok(())
}
