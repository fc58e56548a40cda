//! A project whose installers reach only our own registry.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::Stdio;

use crate::support::{Background, Project, Ran, repo, tool};

pub struct Scene {
    project: Project,
    registry: Option<Background>,
    address: String,
    path: OsString,
}

/// The `PATH` with a Python installer of the test tools on it, and no other `uv`.
pub fn path_with(installer: &str) -> Option<OsString> {
    let inherited = std::env::var_os("PATH").unwrap();
    let others = std::env::split_paths(&inherited).filter(|folder| !folder.join("uv").exists());
    let folders = [tool(installer)?.parent()?.to_owned()].into_iter().chain(others);
    Some(std::env::join_paths(folders).unwrap())
}

pub const UV: &str = "venv/bin/uv";
const PIP: &str = "venv-legacy/bin/pip";

impl Scene {
    pub fn new() -> Option<Self> {
        Self::with(UV)
    }

    pub fn for_each_installer() -> Vec<Self> {
        [UV, PIP].into_iter().filter_map(Self::with).collect()
    }

    fn with(installer: &str) -> Option<Self> {
        let (project, path) = (Project::empty(), path_with(installer)?);
        let mut command = project.program("python3");
        command.arg(repo("fixtures/packages/registry.py")).stdout(Stdio::piped());
        let mut registry = Background(command.spawn().unwrap());
        let address = BufReader::new(registry.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Some(Self { project, registry: Some(registry), address, path })
    }

    pub fn go_offline(&mut self) {
        (self.registry, self.path) = (None, OsString::new());
    }

    pub fn packages(&self, arguments: &[&str]) -> Ran {
        let mut command = self.command(&[&["packages"], arguments].concat());
        let index = format!("{}/simple", self.address);
        command.env_clear().env("PATH", &self.path).env("WASM_EXEC_HOME", self.path("home"));
        command.env("HOME", self.path("user")).env("npm_config_registry", &self.address);
        command.env("npm_config_update_notifier", "false").env("npm_config_fetch_retries", "0");
        command.env("PIP_CONFIG_FILE", "/dev/null").env("PIP_INDEX_URL", &index).env("PIP_NO_CACHE_DIR", "1");
        command.env("UV_NO_CONFIG", "1").env("UV_DEFAULT_INDEX", &index).env("UV_NO_CACHE", "1");
        Ran::of(&mut command)
    }

    #[track_caller]
    pub fn stdout(&self, language: &str, code: &str) -> String {
        Ran::of(self.command(&["run", "--lang", language, "-e", code]).env("PATH", &self.path))
            .exits(0)
            .stdout
    }

    #[track_caller]
    pub fn error(&self, language: &str, code: &str) -> String {
        self.cli(&["run", "--lang", language, "-e", code]).exits(1).stderr
    }
}

impl Deref for Scene {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
