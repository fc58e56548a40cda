//! Starting another program so that Windows treats it as Unix does.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use tokio::process::{Child, Command};

const RUNNABLE: [&str; 4] = ["exe", "com", "cmd", "bat"];

/// Windows by itself finds only `.exe` files, and `npx` and `npm` are `.cmd` files. The standard library
/// passes arguments to those as plain text, or refuses to. A relative `name` starts at `folder`.
pub(crate) fn command(name: &str, search_path: Option<&OsStr>, folder: Option<&Path>) -> Command {
    let found = if cfg!(windows) { find(name.as_ref(), search_path, folder) } else { None };
    #[cfg_attr(unix, expect(unused_mut, reason = "see below"))]
    let mut command = Command::new(found.unwrap_or_else(|| name.into()));
    // A hidden console of its own: no window opens, and Ctrl+C reaches only us.
    #[cfg(windows)]
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
    command
}

/// `PATHEXT` is no guide: clients start us without it, and it lists scripts that only a shell can start.
/// The working directory is not searched, since it may be a stranger's repository.
fn find(name: &Path, search_path: Option<&OsStr>, folder: Option<&Path>) -> Option<PathBuf> {
    let folders: Vec<_> = match name.components().count() {
        1 => std::env::split_paths(search_path?).filter(|folder| folder.is_absolute()).collect(),
        _ => vec![folder.map(Path::to_owned).unwrap_or_default()],
    };
    let is_whole =
        name.extension().is_some_and(|end| RUNNABLE.iter().any(|known| end.eq_ignore_ascii_case(known)));
    let endings: &[&str] = if is_whole { &[""] } else { &RUNNABLE };
    let mut paths = folders
        .iter()
        .flat_map(|folder| endings.iter().map(|end| folder.join(name).with_added_extension(end)));
    std::path::absolute(paths.find(|path| path.is_file())?).ok()
}

/// On Windows, a child and all that it starts end when this is dropped, or when we end, however that is.
pub(crate) struct Family {
    #[cfg(windows)]
    _job: win32job::Job,
}

impl Family {
    #[cfg(windows)]
    pub fn of(child: &Child) -> io::Result<Self> {
        let job = win32job::Job::create_with_limit_info(
            win32job::ExtendedLimitInfo::new().limit_kill_on_job_close(),
        )?;
        child.raw_handle().map(|process| job.assign_process(process as isize)).transpose()?;
        Ok(Self { _job: job })
    }

    #[cfg(unix)]
    pub fn of(_: &Child) -> io::Result<Self> {
        Ok(Self {})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_by_its_ending_in_the_first_folder_that_has_it() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        for file in ["a/npx", "a/npx.js", "a/npx.cmd", "b/npx.exe", "b/python3.13.exe"] {
            std::fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            std::fs::write(at(file), "").unwrap();
        }
        let search_path = std::env::join_paths([at("a"), at("b")]).unwrap();
        let find = |name: &str| find(name.as_ref(), Some(&search_path), Some(root.path()));
        assert_eq!(find("npx"), Some(at("a/npx.cmd")));
        assert_eq!(find("npx.exe"), Some(at("b/npx.exe")));
        assert_eq!(find("python3.13"), Some(at("b/python3.13.exe")));
        assert_eq!(find("b/npx"), Some(at("b/npx.exe")));
        assert_eq!(find("npm"), None);
    }
}
