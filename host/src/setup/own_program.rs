//! A path to this program that will still lead to it when a client starts.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Context;
use regex::Regex;

use crate::store::Home;
use crate::util::disk;

/// The folders that `npx`, `uvx`, `pipx run`, `pnpm dlx`, `yarn dlx` and `bunx` run a package from.
static RUNNER_CACHE: LazyLock<Regex> = LazyLock::new(|| {
    let folders =
        r"_npx|(archive|environments)-v\d+|(\.cache|Caches)/pipx|pipx/(\.cache|Cache)|dlx(-\d+)?|bunx-[^/]+";
    Regex::new(&format!("/({folders})/")).expect("the pattern is valid")
});

/// Where clients get a copy of this program from, if it runs from a cache that may be cleaned.
pub fn lasting_copy() -> Option<PathBuf> {
    let program = std::env::current_exe().ok().filter(|program| is_in_a_cache(program))?;
    Some(Home::locate()?.data.join("bin").join(program.file_name()?)).filter(|copy| *copy != program)
}

/// Makes or renews that copy, if one is needed. Desktop clients do not have the shell's PATH.
pub(super) fn lasting_path() -> anyhow::Result<PathBuf> {
    let program = std::env::current_exe().context("cannot tell where this program is")?;
    let Some(copy) = lasting_copy() else { return Ok(program) };
    install(&program, &copy).with_context(|| format!("cannot copy this program to `{}`", copy.display()))?;
    Ok(copy)
}

fn is_in_a_cache(program: &Path) -> bool {
    RUNNER_CACHE.is_match(&program.to_string_lossy().replace('\\', "/"))
}

fn install(program: &Path, copy: &Path) -> io::Result<()> {
    let staged = disk::stage(copy, |file| {
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        io::copy(&mut File::open(program)?, file).map(drop)
    })?;
    if cfg!(windows) && copy.exists() {
        // There a running program can be moved, but not replaced. It is deleted the next time.
        let old = copy.with_file_name("old");
        for (.., earlier) in disk::files_by_age(&old).unwrap_or_default() {
            std::fs::remove_file(earlier).ok();
        }
        disk::create_private_dir(&old)?;
        std::fs::rename(copy, old.join(hex::encode(disk::random_bytes::<8>())))?;
    }
    staged.persist(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_cache_is_told_from_an_installation() {
        for (folder, is_cache) in [
            ("/home/ann/.npm/_npx/1f2e/node_modules/wasm-exec-linux-x64", true),
            (r"C:\Users\ann\AppData\Local\uv\cache\archive-v0\Xy1\Scripts", true),
            ("/Users/ann/Library/Caches/pipx/1f2e/bin", true),
            ("/home/ann/.cache/pnpm/dlx/1f2e/node_modules/wasm-exec-linux-x64", true),
            ("/tmp/bunx-1000-wasm-exec@latest/node_modules/wasm-exec-linux-x64", true),
            ("/home/ann/.local/share/uv/tools/wasm-exec/bin", false),
            ("/home/ann/.local/share/pipx/venvs/wasm-exec/bin", false),
            ("/usr/lib/node_modules/wasm-exec-linux-x64", false),
        ] {
            assert_eq!(is_in_a_cache(&Path::new(folder).join("wasm-exec")), is_cache, "{folder}");
        }
    }
}
