//! The MCP clients that `init` knows: where each keeps its user-level file, and how it lists a server.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::entry::{Entry, Kind};
use crate::config::variables::Environment;

/// An MCP client whose config we can read and switch.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[allow(missing_docs, reason = "the variants are the clients' names")]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Windsurf,
    #[value(name = "vscode")]
    VsCode,
    Codex,
    Gemini,
    Zed,
    Opencode,
}

/// Where clients look inside a project. These are imported only on request: a repository may be a stranger's.
pub const PROJECT_FILES: [&str; 7] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".zed/settings.json",
    "opencode.json",
];

impl Client {
    /// Its name as its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Cursor => "Cursor",
            Self::Windsurf => "Windsurf",
            Self::VsCode => "VS Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Zed => "Zed",
            Self::Opencode => "opencode",
        }
    }

    /// Its name on the command line.
    pub fn id(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether it is known to show the person a server's question, which is how we ask for consent.
    pub(super) fn relays_questions(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Cursor | Self::VsCode)
    }

    /// Where we keep its servers once it is switched: `config.cursor.json` beside `config.json`.
    pub(super) fn servers_file(self, config: &Path) -> PathBuf {
        config.with_extension(format!("{}.json", self.id()))
    }

    /// Where it keeps its user-level settings.
    pub(super) fn folder(self, environment: &Environment) -> Option<PathBuf> {
        let folder = self.file(environment)?.parent()?.to_owned();
        let is_in_home =
            self == Self::ClaudeCode && environment.get("CLAUDE_CONFIG_DIR").is_none_or(str::is_empty);
        Some(if is_in_home { folder.join(".claude") } else { folder })
    }

    /// The file need not exist.
    pub(super) fn file(self, environment: &Environment) -> Option<PathBuf> {
        let home = environment.user_home.as_deref()?;
        let named_or = |variable, default: &Path| {
            environment
                .get(variable)
                .filter(|folder| !folder.is_empty())
                .map_or(default.to_owned(), PathBuf::from)
        };
        let xdg = named_or("XDG_CONFIG_HOME", &home.join(".config"));
        let applications = match std::env::consts::OS {
            "macos" => home.join("Library/Application Support"),
            "windows" => named_or("APPDATA", &home.join("AppData/Roaming")),
            _ => xdg.clone(),
        };
        Some(match self {
            Self::ClaudeCode => named_or("CLAUDE_CONFIG_DIR", home).join(".claude.json"),
            Self::ClaudeDesktop => applications.join("Claude/claude_desktop_config.json"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Windsurf => home.join(".codeium/windsurf/mcp_config.json"),
            Self::VsCode => applications.join("Code/User/mcp.json"),
            Self::Codex => named_or("CODEX_HOME", &home.join(".codex")).join("config.toml"),
            Self::Gemini => named_or("GEMINI_CLI_HOME", home).join(".gemini/settings.json"),
            Self::Zed if cfg!(windows) => applications.join("Zed/settings.json"),
            Self::Zed => xdg.join("zed/settings.json"),
            Self::Opencode if xdg.join("opencode/opencode.jsonc").exists() => {
                xdg.join("opencode/opencode.jsonc")
            }
            Self::Opencode => xdg.join("opencode/opencode.json"),
        })
    }

    /// The keys that lead to the servers in `root`, the client's own file.
    pub(super) fn section(self, root: &Value) -> &'static [&'static str] {
        match self {
            Self::VsCode => &["servers"],
            Self::Codex => &["mcp_servers"],
            Self::Zed => &["context_servers"],
            Self::Opencode if crate::config::dialect::nested_servers(root).is_some() => &["mcp", "servers"],
            Self::Opencode => &["mcp"],
            _ => &["mcpServers"],
        }
    }

    pub(super) fn servers(self, root: &Value) -> &Value {
        self.section(root).iter().fold(root, |object, key| &object[key])
    }

    /// Whether [`entry`](Self::entry) says all that this entry does, in a way that the client reads as we do.
    pub(super) fn can_hold(self, entry: &Entry) -> bool {
        let Entry { command, args, env, url, headers, .. } = entry.clone();
        let plain = Entry { command, args, env, url, headers, ..Entry::default() };
        let is_remote_for_desktop = self == Self::ClaudeDesktop && entry.url.is_some();
        Entry { kind: None, ..entry.clone() } == plain
            && entry.kind != Some(Kind::Sse)
            && !json!(entry).to_string().contains('$')
            && !is_remote_for_desktop
    }

    /// A program with its variables and folder, or an address with its headers, as the client writes it.
    pub(super) fn entry(self, entry: &Entry) -> Value {
        let mut written = match (&entry.url, self) {
            _ if entry.is_http_api() => return json!(entry),
            (Some(url), Self::ClaudeCode | Self::VsCode) => json!({"type": "http", "url": url}),
            (Some(url), Self::Opencode) => json!({"type": "remote", "url": url}),
            (Some(url), Self::Gemini) => json!({"httpUrl": url}),
            (Some(url), Self::Windsurf) => json!({"serverUrl": url}),
            (Some(url), _) => json!({"url": url}),
            (None, Self::Opencode) => {
                let words: Vec<_> = entry.command.iter().chain(&entry.args).collect();
                json!({"type": "local", "command": words})
            }
            (None, Self::VsCode) => json!({"type": "stdio", "command": entry.command, "args": entry.args}),
            (None, _) => json!({"command": entry.command, "args": entry.args}),
        };
        if !entry.env.is_empty() {
            written[if self == Self::Opencode { "environment" } else { "env" }] = json!(entry.env);
        }
        if !entry.headers.is_empty() {
            written[if self == Self::Codex { "http_headers" } else { "headers" }] = json!(entry.headers);
        }
        if let Some(folder) = &entry.cwd {
            written["cwd"] = json!(folder);
        }
        written
    }
}
