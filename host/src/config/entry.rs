//! One server's entry, from any client's spelling to ours.
//!
//! Invariant: no variable is expanded here, so `init` can write an entry out without copying a secret
//! from the environment into a file.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::dialect::Dialect;
use super::fields::{Fields, fold};
use super::schema::OneOrMore;
use super::tool_rules::{RuleList, ToolRules, Verdict};
use super::variables::Syntax;
use crate::script::DurationText;

const SECOND: Duration = Duration::from_secs(1);
const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(default)]
pub(crate) struct Entry {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The program that is a stdio server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables that are passed on if they are set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_vars: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The address of a remote server, or of the API that `openapi` describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// An OpenAPI or Swagger document, as a file or a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub openapi: Option<String>,
    /// Scripts may fetch the URLs under these.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<OneOrMore<String>>")]
    pub fetch: Option<Vec<String>>,
    /// What `fetch` grants. The default is GET and HEAD.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<String>,
    /// Added to each request to an HTTP API, such as its key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub query: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "OAuth::is_empty")]
    pub oauth: OAuth,
    /// If set, only these tools are offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude_tools: Vec<String>,
    #[serde(skip_serializing_if = "ToolRules::is_empty")]
    #[schemars(with = "OneOrMore<BTreeMap<String, Verdict>>")]
    pub tool_rules: ToolRules,
    /// A key with which the client signs in, and we cannot.
    #[serde(skip)]
    pub unsupported_auth: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "milliseconds")]
    #[schemars(with = "Option<DurationText>")]
    pub timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "milliseconds")]
    #[schemars(with = "Option<DurationText>")]
    pub start_timeout: Option<Duration>,
    /// With `false`, arguments are sent without being checked against their schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_arguments: Option<bool>,
    /// Gives each user a login, or a process, of their own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub per_user: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Stdio,
    Http,
    Sse,
}

#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(default)]
pub(crate) struct OAuth {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorization_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
}

impl OAuth {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

fn milliseconds<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    duration.map(|duration| duration.as_millis()).serialize(serializer)
}

impl Entry {
    /// `None` for an entry that is switched off, or that starts this very program.
    pub(super) fn read(
        value: &Value,
        syntax: &Syntax,
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<Option<Self>> {
        let mut fields =
            Fields::new(value.as_object().context("it must be an object with `command` or `url`")?);
        let mut options = fields.object(&["options"])?;
        let switches =
            [fields.flag("disabled")?, options.flag("disabled")?, fields.flag("enabled")?.map(|on| !on)];
        if switches.contains(&Some(true)) {
            return Ok(None);
        }
        let mut entry = Self::default();
        entry.read_launch(&mut fields)?;
        if entry.command.as_deref().is_some_and(is_this_program) {
            return Ok(None);
        }
        check_confinement(&mut fields)?;
        entry.read_remote(&mut fields, syntax.dialect)?;
        warnings.extend(
            entry.unsupported_auth.iter().map(|key| format!("`{key}` is not supported, and is ignored")),
        );
        entry.read_api(&mut fields)?;
        entry.read_rules(&mut fields)?;
        entry.read_filters(&mut fields, &mut options)?;
        if syntax.dialect == Dialect::Gemini {
            // As rules, they hold whatever their case.
            let mut excluded = RuleList::default();
            entry.exclude_tools.iter().for_each(|tool| excluded.push(tool, Verdict::Deny));
            entry.tool_rules.add(excluded);
        }
        entry.read_timeouts(&mut fields, syntax.dialect)?;
        entry.check_arguments = fields.flag("checkArguments")?;
        entry.per_user = fields.flag("perUser")?.unwrap_or(false);
        check_unread(fields.unread().chain(options.unread()), warnings)?;
        ensure!(
            entry.command.is_some() || entry.url.is_some() || entry.is_http_api(),
            "it has neither `command` nor `url`{}",
            if syntax.dialect == Dialect::Zed {
                "; only Zed can start a server from an extension"
            } else {
                ""
            }
        );
        entry.translate(syntax);
        Ok(Some(entry))
    }

    /// Clients differ in whether they state an entry's type, in how long they wait, and in their own rules.
    pub(crate) fn means_the_same_as(&self, other: &Self) -> bool {
        let essence = |entry: &Self| Self {
            kind: None,
            timeout: None,
            start_timeout: None,
            check_arguments: None,
            tool_rules: ToolRules::default(),
            unsupported_auth: None,
            ..entry.clone()
        };
        essence(self) == essence(other)
    }

    fn read_launch(&mut self, fields: &mut Fields) -> anyhow::Result<()> {
        match fields.peek("command") {
            Some(Value::Array(_)) => {
                let mut words = fields.list(&["command"])?.unwrap_or_default().into_iter();
                self.command = words.next();
                self.args = words.collect();
            }
            Some(Value::Object(_)) => {
                let mut command = fields.object(&["command"])?;
                self.command = command.text(&["path"])?;
                self.args = command.list(&["args"])?.unwrap_or_default();
                self.env = command.map(&["env"])?;
            }
            _ => self.command = fields.text(&["command"])?.map(|command| command.trim().to_owned()),
        }
        self.args.extend(fields.list(&["args"])?.unwrap_or_default());
        self.env.extend(fields.map(&["env", "environment"])?);
        self.env_vars = fields.list(&["envVars"])?.unwrap_or_default();
        self.env_file = fields.text(&["envFile"])?;
        self.cwd = fields.text(&["cwd"])?;
        Ok(())
    }

    fn read_remote(&mut self, fields: &mut Fields, dialect: Dialect) -> anyhow::Result<()> {
        let http_url = fields.text(&["httpUrl"])?;
        let url = fields.text(&["url", "serverUrl"])?;
        self.kind =
            match fields.text(&["type", "transportType", "transport"])?.as_deref().map(fold).as_deref() {
                _ if http_url.is_some() => Some(Kind::Http),
                Some("stdio" | "local") => Some(Kind::Stdio),
                Some("http" | "streamablehttp") => Some(Kind::Http),
                Some("sse") => Some(Kind::Sse),
                None if url.is_some() && dialect == Dialect::McpProxy => Some(Kind::Sse),
                None if url.is_some() && dialect == Dialect::Codex => Some(Kind::Http),
                None | Some("remote") => None,
                Some(other) => bail!("its type `{other}` is not supported; use `stdio`, `http` or `sse`"),
            };
        self.url = http_url.or(url);
        self.headers = fields.map(&["headers", "httpHeaders"])?;
        for (header, variable) in fields.map(&["envHttpHeaders"])? {
            self.headers.insert(header, format!("${{{variable}:-}}"));
        }
        if let Some(variable) = fields.text(&["bearerTokenEnvVar"])? {
            self.headers.insert("Authorization".into(), format!("Bearer ${{{variable}}}"));
        }
        self.unsupported_auth = unsupported_auth(fields)?;
        let mut oauth = fields.object(&["oauth", "auth"])?;
        let scopes = match oauth.peek("scopes") {
            Some(Value::Array(_)) => oauth.list(&["scopes"])?,
            _ => oauth
                .text(&["scopes", "scope"])?
                .map(|text| text.split_whitespace().map(Into::into).collect()),
        };
        let redirect_port = oauth.text(&["redirectUri"])?.and_then(|uri| url::Url::parse(&uri).ok()?.port());
        self.oauth = OAuth {
            client_id: oauth.text(&["clientId"])?,
            client_secret: oauth.text(&["clientSecret"])?,
            scopes: scopes.or(fields.list(&["scopes"])?).unwrap_or_default(),
            callback_port: oauth.port("callbackPort")?.or(redirect_port),
            authorization_url: oauth.text(&["authorizationUrl"])?,
            token_url: oauth.text(&["tokenUrl"])?,
        };
        Ok(())
    }

    pub(crate) fn is_http_api(&self) -> bool {
        self.openapi.is_some() || self.fetch.is_some()
    }

    fn read_api(&mut self, fields: &mut Fields) -> anyhow::Result<()> {
        self.openapi = fields.text(&["openapi"])?.map(|document| document.trim().to_owned());
        self.fetch = match fields.peek("fetch") {
            Some(Value::Array(_)) => fields.list(&["fetch"])?,
            _ => fields.text(&["fetch"])?.map(|address| vec![address]),
        };
        if self.is_http_api() {
            self.methods = fields.list(&["methods"])?.unwrap_or_default();
            self.query = fields.map(&["query"])?;
        }
        Ok(())
    }

    /// Our own `toolRules`, and Codex's approval settings.
    fn read_rules(&mut self, fields: &mut Fields) -> anyhow::Result<()> {
        const RULES: &str =
            r#"globs with `allow`, `askUnlessReadOnly`, `ask` or `deny`, such as {"send_*": "ask"}"#;
        self.tool_rules = fields.take(&["toolRules"], RULES, ToolRules::parse)?.unwrap_or_default();

        const MODES: &str = "`auto`, `prompt`, `writes` or `approve`";
        let mode = |value: &Value| match value.as_str()?.trim() {
            "approve" => Some(Verdict::Allow),
            "auto" | "writes" => Some(Verdict::AskUnlessReadOnly),
            "prompt" => Some(Verdict::Ask),
            _ => None,
        };
        let default = fields.take(&["defaultToolsApprovalMode"], MODES, mode)?;
        let mut list = RuleList::for_all(default.unwrap_or(Verdict::Allow));
        if let Some(Value::Object(tools)) = fields.peek("tools") {
            fields.object(&["tools"])?;
            for (tool, settings) in tools {
                let settings =
                    settings.as_object().with_context(|| format!("`tools.{tool}` must be a table"))?;
                let mut settings = Fields::new(settings);
                if settings.flag("enabled")? == Some(false) {
                    list.push(tool, Verdict::Deny);
                } else if let Some(verdict) = settings.take(&["approvalMode"], MODES, mode)? {
                    list.push(tool, verdict);
                }
            }
        }
        self.tool_rules.add(list);
        Ok(())
    }

    fn read_filters(&mut self, fields: &mut Fields, options: &mut Fields) -> anyhow::Result<()> {
        self.include_tools = fields.list(&["includeTools", "enabledTools", "allowedTools", "tools"])?;
        for key in ["excludeTools", "disabledTools"] {
            self.exclude_tools.extend(fields.list(&[key])?.unwrap_or_default());
        }
        let mut filter = options.object(&["toolFilter"])?;
        let mode = filter.text(&["mode"])?.as_deref().map(fold);
        match (mode.as_deref(), filter.list(&["list"])?) {
            (_, None) => ensure!(filter.unread().next().is_none(), "`toolFilter` needs `mode` and `list`"),
            (Some("block"), Some(tools)) => self.exclude_tools.extend(tools),
            (Some("allow"), tools) if self.include_tools.is_none() => self.include_tools = tools,
            (Some("allow"), _) => bail!("it has two lists of allowed tools; keep one"),
            _ => bail!("the `mode` of `toolFilter` must be `allow` or `block`"),
        }
        for glob in self.include_tools.iter_mut().flatten().chain(&mut self.exclude_tools) {
            *glob = glob.trim().to_owned();
        }
        Ok(())
    }

    fn read_timeouts(&mut self, fields: &mut Fields, dialect: Dialect) -> anyhow::Result<()> {
        let is_from_cline = fields.peek("autoApprove").or(fields.peek("alwaysAllow")).is_some();
        if fields.peek("timeout").is_some_and(Value::is_object) {
            let mut timeouts = fields.object(&["timeout"])?;
            self.start_timeout = timeouts.duration(&["startup"], MILLISECOND)?;
            self.timeout = timeouts.duration(&["execution", "request"], MILLISECOND)?;
        } else if dialect == Dialect::Opencode {
            self.start_timeout = fields.duration(&["timeout"], MILLISECOND)?;
        } else {
            let unit = match dialect {
                Dialect::McpProxy => Duration::from_nanos(1),
                _ if dialect == Dialect::Zed || is_from_cline => SECOND,
                _ => MILLISECOND,
            };
            self.timeout = fields.duration(&["timeout"], unit)?;
        }
        self.timeout = fields.duration(&["toolTimeoutSec"], SECOND)?.or(self.timeout);
        let in_seconds = fields.duration(&["startupTimeoutSec"], SECOND)?;
        let in_milliseconds = fields.duration(&["startTimeout", "startupTimeoutMs"], MILLISECOND)?;
        self.start_timeout = in_seconds.or(in_milliseconds).or(self.start_timeout);
        Ok(())
    }

    fn translate(&mut self, syntax: &Syntax) {
        let single =
            [&mut self.command, &mut self.url, &mut self.oauth.client_id, &mut self.oauth.client_secret];
        let several = self.args.iter_mut().chain(self.env.values_mut()).chain(self.headers.values_mut());
        let of_api = self.fetch.iter_mut().flatten().chain(self.query.values_mut());
        for text in single.into_iter().flatten().chain(several).chain(of_api) {
            *text = syntax.translate(text);
        }
        for path in [&mut self.cwd, &mut self.env_file, &mut self.openapi].into_iter().flatten() {
            let is_anchored =
                path.starts_with(['$', '~', '{']) || path.contains("://") || Path::new(path).is_absolute();
            let anchor = if is_anchored { "" } else { "${workspaceFolder}/" };
            *path = syntax.translate(&format!("{anchor}{path}"));
        }
    }
}

/// Started by us, such a server would have the run of this machine.
fn check_confinement(fields: &mut Fields) -> anyhow::Result<()> {
    ensure!(
        fields.flag("sandboxEnabled")? != Some(true),
        "it has `sandboxEnabled`, and only VS Code can start it in that sandbox"
    );
    for key in ["environment_id", "experimental_environment"] {
        ensure!(
            fields.text(&[key])?.is_none_or(|place| place == "local"),
            "it has `{key}`, and only Codex can start it there"
        );
    }
    Ok(())
}

fn unsupported_auth(fields: &mut Fields) -> anyhow::Result<Option<String>> {
    let mut found = None;
    // Codex has a word in `auth`, where Cursor has an object.
    if fields.peek("auth").is_some_and(Value::is_string)
        && fields.text(&["auth"])?.as_deref() != Some("oauth")
    {
        found = Some("auth");
    }
    if fields.text(&["authProviderType"])?.is_some_and(|kind| kind != "dynamic_discovery") {
        found = Some("authProviderType");
    }
    for key in ["headersHelper", "http_headers_helper", "bearer_token", "oauth_resource"] {
        found = fields.take(&[key], "", |_| Some(key))?.or(found);
    }
    Ok(found.map(str::to_owned))
}

fn is_this_program(command: &str) -> bool {
    let name = command.rsplit(['/', '\\']).next().unwrap_or(command);
    matches!(name.to_ascii_lowercase().as_str(), "wasm-exec" | "wasm-exec.exe")
}

/// Clients have many keys that mean nothing here. But to ignore a misspelt filter would widen access.
fn check_unread<'a>(keys: impl Iterator<Item = &'a str>, warnings: &mut Vec<String>) -> anyhow::Result<()> {
    const NARROWING: [&str; 12] = [
        "perUser",
        "toolRules",
        "sandboxEnabled",
        "default_tools_approval_mode",
        "disabled",
        "enabled",
        "includeTools",
        "excludeTools",
        "enabledTools",
        "disabledTools",
        "allowedTools",
        "toolFilter",
    ];
    const OTHERS: [&str; 10] =
        ["openapi", "fetch", "command", "args", "env", "envFile", "url", "headers", "timeout", "oauth"];
    for key in keys {
        let folded = fold(key);
        let resembles = |known: &&str| strsim::osa_distance(&folded, &fold(known)) <= 1 + known.len() / 10;
        if folded == "toolfilter" {
            bail!("`{key}` belongs inside `options`");
        } else if let Some(known) = NARROWING.into_iter().find(resembles) {
            bail!("it has the unknown key `{key}`; did you mean `{known}`?");
        } else if let Some(known) = OTHERS.into_iter().find(resembles) {
            warnings.push(format!("`{key}` is ignored; did you mean `{known}`?"));
        } else if folded.ends_with("tools") {
            warnings.push(format!("`{key}` is not supported, and is ignored"));
        }
    }
    Ok(())
}
