//! Turns an entry into a server that can be started: variables expanded, files read, values checked.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use http::header::{HeaderName, HeaderValue};

use super::entry::{Entry, Kind};
use super::substitution::{self, Substitution};
use super::variables::{Environment, is_never};
use super::{
    Api, Document, Fetch, Launch, OAuthClient, Remote, RemoteProtocol, ServerConfig, Transport, UrlGrant,
};
use crate::tool::Secret;

/// One wasm-exec may stand behind another. A third is taken for a config that starts itself through a wrapper.
const MAX_DEPTH: u32 = 2;

/// What MCP's own SDKs pass on, and the locale and temporary folder. The rest may hold other
/// services' credentials.
#[cfg(unix)]
const INHERITED: &[&str] = &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
#[cfg(not(unix))]
const INHERITED: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];

/// How to get out of a company's network: its proxy, and the certificates that the proxy signs with.
const NETWORK: &[&str] = &[
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
];

pub(super) fn is_for_every_process(variable: &str) -> bool {
    INHERITED.iter().chain(NETWORK).any(|name| name.eq_ignore_ascii_case(variable))
        || variable.starts_with("WASM_EXEC_")
}

pub(crate) fn resolve(name: String, entry: anyhow::Result<Entry>, environment: &Environment) -> ServerConfig {
    let broken = |error: anyhow::Error| Transport::Broken(format!("{error:#}"));
    let mut substitutions = Vec::new();
    let (transport, entry) = match entry {
        Ok(entry) => (transport(&entry, environment, &mut substitutions).unwrap_or_else(broken), entry),
        Err(error) => (broken(error), Entry::default()),
    };
    ServerConfig {
        name,
        transport,
        per_user: entry.per_user.then(|| entry.clone().into()),
        include_tools: entry.include_tools,
        exclude_tools: entry.exclude_tools,
        tool_rules: entry.tool_rules,
        call_timeout: entry.timeout,
        start_timeout: entry.start_timeout,
        checks_arguments: entry.check_arguments.unwrap_or(true),
        substitutions,
    }
}

fn transport(
    entry: &Entry,
    environment: &Environment,
    substitutions: &mut Vec<Substitution>,
) -> anyhow::Result<Transport> {
    let mut environment = Cow::Borrowed(environment);
    let mut from_file = BTreeMap::new();
    if let Some(path) = &entry.env_file {
        from_file = read_env_file(&environment.expand_tilde(&environment.expand(path, is_never)?))?;
        for (name, value) in &from_file {
            environment.to_mut().variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    *substitutions = substitution::find(entry, &from_file, &environment);
    if entry.is_http_api() {
        return http_api(entry, &environment);
    }
    match (entry.kind, &entry.command, &entry.url) {
        (None, Some(_), Some(_)) => bail!("it has both `command` and `url`; remove one, or set `type`"),
        (None | Some(Kind::Stdio), Some(command), _) => {
            launch(entry, command, from_file, &environment).map(Transport::Stdio)
        }
        (Some(Kind::Stdio), None, _) => bail!("its type is `stdio`, but it has no `command`"),
        (_, _, Some(url)) => {
            remote(entry, web_address("url", url, &environment)?, &environment).map(Transport::Remote)
        }
        (_, _, None) => bail!("its type is that of a remote server, but it has no `url`"),
    }
}

fn launch(
    entry: &Entry,
    command: &str,
    mut env: BTreeMap<String, String>,
    environment: &Environment,
) -> anyhow::Result<Launch> {
    let depth = environment.get("WASM_EXEC_DEPTH").and_then(|depth| depth.parse().ok()).unwrap_or(0);
    ensure!(
        depth < MAX_DEPTH,
        "wasm-exec has been started by itself {depth} times over, which looks like a loop; remove the entry that starts it"
    );
    env.extend(
        entry.env_vars.iter().filter_map(|name| Some((name.clone(), environment.get(name)?.to_owned()))),
    );
    for (name, value) in &entry.env {
        ensure!(!name.is_empty() && !name.contains(['=', '\0']), "a name in `env` is empty or holds `=`");
        env.insert(name.clone(), environment.expand(value, is_never)?);
    }
    // `mcp-remote` and shells expand the entry's own variables, which keeps secrets off the command line.
    let args = entry.args.iter().map(|argument| environment.expand(argument, |name| env.contains_key(name)));
    let args = args.map(|argument| argument.map(Secret::from)).collect::<anyhow::Result<_>>()?;
    let inherit = |name: &&str| Some((name.to_string(), environment.get(name)?.into()));
    // Programs prefer `http_proxy` to `HTTP_PROXY`, so an entry's setting must replace both.
    let network = NETWORK.iter().filter(|name| !env.keys().any(|own| own.eq_ignore_ascii_case(name)));
    let inherited = INHERITED.iter().chain(network).filter_map(inherit).collect();
    let path =
        |template: &str| anyhow::Ok(environment.expand_tilde(&environment.expand(template, is_never)?));
    Ok(Launch {
        command: path(command)?.display().to_string(),
        args,
        env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
        inherited,
        depth: depth + 1,
        cwd: entry.cwd.as_deref().map(path).transpose()?,
    })
}

fn http_api(entry: &Entry, environment: &Environment) -> anyhow::Result<Transport> {
    let expand = |template: &String| environment.expand(template, is_never);
    match (&entry.openapi, &entry.fetch, &entry.command, &entry.url) {
        (Some(document), None, None, base) => {
            ensure!(
                entry.methods.is_empty(),
                "`methods` belongs to `fetch`; narrow an API with `includeTools` or a policy"
            );
            let base = base.as_ref().map(|base| web_address("url", base, environment)).transpose()?;
            let (document, address) = if expand(document)?.contains("://") {
                let url = web_address("openapi", document, environment)?;
                (Document::Url(url.clone().into()), url)
            } else {
                let path = environment.working_dir.join(environment.expand_tilde(&expand(document)?));
                let address = url::Url::from_file_path(&path).map(String::from).unwrap_or_default();
                (Document::File(path), address)
            };
            ensure!(
                base.is_some() || document.url().is_some() || entry.oauth.is_empty(),
                "it has `oauth`, so it needs the API's address in `url`"
            );
            let remote = remote(entry, base.clone().unwrap_or(address), environment)?;
            Ok(Transport::OpenApi(Api { document, base: base.map(Secret::from), remote }))
        }
        (None, Some(patterns), None, None) => {
            let grant = UrlGrant::parse(
                &patterns.iter().map(expand).collect::<Result<Vec<_>, _>>()?,
                &entry.methods,
            )?;
            let remote = remote(entry, grant.urls().remove(0).replace("*.", ""), environment)?;
            let is_harmless =
                |name: &String| ["user-agent", "accept-language"].contains(&&*name.to_ascii_lowercase());
            ensure!(
                !grant.has_any_host()
                    || remote.headers.keys().all(is_harmless)
                        && remote.query.is_empty()
                        && !remote.oauth.is_set(),
                "it grants every host, and each would be sent its credentials; give those an entry of their own"
            );
            Ok(Transport::Fetch(Fetch { grant, remote }))
        }
        _ => bail!(
            "it mixes `command`, `url`, `openapi` and `fetch`, of which only `openapi` and `url` go together"
        ),
    }
}

fn web_address(key: &str, template: &str, environment: &Environment) -> anyhow::Result<String> {
    let url = environment.expand(template, is_never)?.trim().to_owned();
    let is_http = url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(is_http, "its `{key}` is not a valid address that starts with `http://` or `https://`");
    Ok(url)
}

fn remote(entry: &Entry, url: String, environment: &Environment) -> anyhow::Result<Remote> {
    let expand = |template: &str| anyhow::Ok(environment.expand(template, is_never)?.trim().to_owned());
    let provider =
        |key, url: &Option<String>| url.as_ref().map(|url| web_address(key, url, environment)).transpose();
    let mut headers = BTreeMap::new();
    for (name, value) in &entry.headers {
        let (name, value) = (name.trim(), expand(value)?);
        ensure!(
            HeaderName::try_from(name).is_ok(),
            r#"a name in `headers` is not valid; write {{"Name": "value"}}"#
        );
        ensure!(
            HeaderValue::try_from(&value).is_ok(),
            "the header `{name}` holds a line break, a no-break space or another character that HTTP forbids"
        );
        if !value.is_empty() {
            headers.insert(name.to_owned(), value.into());
        }
    }
    let oauth = OAuthClient {
        client_id: entry.oauth.client_id.as_deref().map(expand).transpose()?,
        client_secret: entry.oauth.client_secret.as_deref().map(expand).transpose()?.map(Secret::from),
        scopes: entry.oauth.scopes.clone(),
        callback_port: entry.oauth.callback_port,
        authorization_url: provider("oauth.authorizationUrl", &entry.oauth.authorization_url)?,
        token_url: provider("oauth.tokenUrl", &entry.oauth.token_url)?,
    };
    let protocol = match entry.kind {
        Some(Kind::Http) => RemoteProtocol::StreamableHttp,
        Some(Kind::Sse) => RemoteProtocol::Sse,
        Some(Kind::Stdio) | None => RemoteProtocol::Unstated,
    };
    let query = entry.query.iter().map(|(name, value)| Ok((name.clone(), expand(value)?.into())));
    Ok(Remote { url: url.into(), protocol, headers, query: query.collect::<anyhow::Result<_>>()?, oauth })
}

fn read_env_file(path: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let text = crate::util::document::read(path).context("its `envFile` is unusable")?;
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        // The library's own message quotes the line, secret and all.
        let line = match &error {
            dotenvy::Error::LineParse(bad, _) => {
                text.find(bad.trim()).map(|start| text[..start].matches('\n').count() + 1)
            }
            _ => None,
        };
        let place = line.map_or(String::new(), |line| format!(":{line}"));
        anyhow!(
            "`{}{place}` is not `NAME=value`; put a value with spaces or backslashes in single quotes",
            path.display()
        )
    })
}
