//! A scratch home with a config, and ways to run the binary in it.

mod api;
mod ledger;
mod server;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub use self::api::Api;
pub use self::ledger::{Ledger, resume_id};
pub use self::server::{Reply, Server};

pub const BINARY: &str = env!("CARGO_BIN_EXE_wasm-exec");

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Something that `tests/install-tools.sh` installs, such as `venv/bin/mypy`.
/// Without it the test is skipped, aloud, except in CI.
pub fn tool(path: &str) -> Option<PathBuf> {
    let tools = std::env::var_os("WASM_EXEC_TEST_TOOLS").map_or_else(|| repo(".tools"), PathBuf::from);
    let found = Some(tools.join(path)).filter(|found| found.exists());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "`{path}` is missing; run tests/install-tools.sh");
        skipped(&format!("`{path}` is missing; run tests/install-tools.sh"));
    }
    found
}

/// Writes past the test harness, which would hide it.
#[expect(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
pub fn skipped(reason: &str) {
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or("a test"))
        .unwrap();
}

/// The config entry of the test upstream.
pub fn test_upstream() -> Value {
    // A version manager's `python3` is a script that takes longer to start than the server does.
    static PYTHON: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let found =
            Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
        String::from_utf8(found.stdout).unwrap().trim().to_owned()
    });
    json!({"command": *PYTHON, "args": [repo("fixtures/upstream/server.py")]})
}

/// Polls until `check` holds. The bound only keeps a failing test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !check() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(
        text.contains(part),
        "expected to find {part:?} in:\n{}",
        &text[..text.floor_char_boundary(4000)]
    );
}

/// A temporary working directory with its own `WASM_EXEC_HOME`.
pub struct Project {
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// With no config.
    pub fn empty() -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        // All projects share the unpacked engines.
        let engines = Path::new(env!("CARGO_TARGET_TMPDIR")).join("engines");
        std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
            .recursive(true)
            .create(&engines)
            .unwrap();
        std::fs::create_dir_all(project.path("home/cache")).unwrap();
        std::os::unix::fs::symlink(engines, project.path("home/cache/engines")).unwrap();
        project
    }

    /// With `config` as the user-level config, which every command finds by itself.
    pub fn with_config(config: &Value) -> Self {
        let project = Self::empty();
        project.write("home/config.json", &config.to_string());
        project
    }

    /// With the test upstream as the server `test`, and `settings` as `wasmExec`.
    pub fn new(settings: Value) -> Self {
        let project = Self::empty();
        project.configure(settings);
        project
    }

    pub fn configure(&self, settings: Value) {
        let mut upstream = test_upstream();
        upstream["env"] = json!({"WRITE_LOG": self.path("writes.jsonl"), "API_TOKEN": "s3cret-token-value"});
        self.write(
            "home/config.json",
            &json!({"mcpServers": {"test": upstream}, "wasmExec": settings}).to_string(),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path(name)).unwrap_or_default();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What the test upstream's `write` tool has been sent.
    pub fn writes(&self) -> Vec<Value> {
        self.json_lines("writes.jsonl")
    }

    /// Any program, set up to run in this project.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("WASM_EXEC_HOME", self.path("home")).stdin(Stdio::null());
        command.env_remove("WASM_EXEC_CONFIG").env_remove("MCP_CONFIG_PATH").env_remove("RUST_BACKTRACE");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The report of `run --json`.
    pub fn run(&self, language: &str, code: &str, flags: &[&str]) -> Value {
        self.cli(&[&["run", "--json", "--lang", language, "-e", code], flags].concat()).json()
    }

    /// Starts `serve` on stdio and shakes hands with it.
    pub fn serve(&self, flags: &[&str]) -> Server {
        Server::start(self.command(&[&["serve"], flags].concat()), json!({}))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }
}

/// A process that has exited but not been reaped counts as gone.
pub fn is_alive(pid: impl std::fmt::Display) -> bool {
    let pid: u32 = pid.to_string().parse().unwrap();
    let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Killed when dropped.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
