//! Decides who may ask: by `Host` against DNS rebinding, by `Origin` against other sites, and by token.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use wasm_exec::{Executor, User};

use super::oidc::Refusal;
use super::routes::Access;
use super::{App, Problem};
use crate::util::text::clip;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// Where the token comes from.
pub(super) enum Token {
    /// `WASM_EXEC_TOKEN`. It is never printed.
    Given(Vec<u8>),
    /// Ours, with the file that keeps it.
    Made(String, Option<PathBuf>),
    /// There are only the users' own.
    OfUsers,
    Waived,
}

impl Token {
    pub fn choose(address: SocketAddr, no_auth: bool, executor: &Executor) -> anyhow::Result<Self> {
        let given = std::env::var_os("WASM_EXEC_TOKEN").unwrap_or_default();
        let given = given.as_encoded_bytes().trim_ascii();
        if !given.is_empty() {
            ensure!(!no_auth, "`--no-auth` and `WASM_EXEC_TOKEN` contradict each other; leave one out");
            return Ok(Self::Given(given.to_vec()));
        }
        if executor.has_users() {
            ensure!(
                !no_auth,
                "`--no-auth` and the config's `users` or `oidc` contradict each other; leave one out"
            );
            return Ok(Self::OfUsers);
        }
        ensure!(
            address.ip().is_loopback(),
            "other machines can reach {address}, so it needs a token; set `WASM_EXEC_TOKEN`, or listen on 127.0.0.1"
        );
        if no_auth {
            return Ok(Self::Waived);
        }
        let (token, file) = wasm_exec::setup::http_token(executor.home())?;
        Ok(Self::Made(token, file))
    }

    /// Lines that tell the owner how to get in.
    pub fn instructions(&self, address: SocketAddr) -> String {
        match self {
            Self::Given(_) | Self::OfUsers => String::new(),
            Self::Waived => {
                "warning: with `--no-auth`, every user of this machine can run scripts as you\n".into()
            }
            // A browser keeps a fragment to itself, so the token reaches no access log.
            Self::Made(token, file) => {
                let place = match file {
                    Some(file) => format!("The token is in {}", file.display()),
                    None => "No file could keep the token, so it lasts until this server stops".into(),
                };
                format!(
                    "Sign in to the dashboard: http://{address}/#token={token}\n\
                    Other clients send `Authorization: Bearer TOKEN`. {place}\n"
                )
            }
        }
    }
}

pub(super) struct Guard {
    /// Hashed, so that comparing takes the same time whatever its length.
    token: Option<[u8; 32]>,
    is_waived: bool,
    /// Otherwise it was for everyone, and ends once a reload has added users.
    is_for_an_admin: bool,
    loopback_only: bool,
    names: Vec<Authority>,
}

impl Guard {
    pub fn new(address: SocketAddr, names: &[String], token: &Token) -> anyhow::Result<Self> {
        let loopback_only = address.ip().is_loopback();
        let names = names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(|name| {
            let authority = name.parse::<Uri>().ok().and_then(|uri| uri.into_parts().authority);
            authority
                .with_context(|| format!("`--allow-host {name}` is not a name such as `mcp.example.com`"))
        });
        let is_waived = matches!(token, Token::Waived);
        let is_for_an_admin = matches!(token, Token::Given(_));
        let token = match token {
            Token::Given(token) => Some(Sha256::digest(token).into()),
            Token::Made(token, _) => Some(Sha256::digest(token).into()),
            Token::OfUsers | Token::Waived => None,
        };
        Ok(Self { token, is_waived, is_for_an_admin, loopback_only, names: names.collect::<Result<_, _>>()? })
    }

    fn check_source(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let refuse = |name: &str, value: Option<&HeaderValue>| {
            let value = String::from_utf8_lossy(value.map_or(&[], HeaderValue::as_bytes));
            let message =
                format!("{name} `{}` is not this server; `--allow-host` adds a name", clip(&value, 100));
            Problem::new(StatusCode::FORBIDDEN, message)
        };
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host
            .filter(|host| self.is_ours(host))
            .ok_or_else(|| refuse("Host", headers.get(header::HOST)))?;
        for origin in headers.get_all(header::ORIGIN) {
            let uri = Uri::try_from(origin.as_bytes()).unwrap_or_default();
            let site = match uri.scheme_str() {
                Some("http" | "https") => uri.authority(),
                _ => None,
            };
            // Another port of the same machine is another site.
            if !site.is_some_and(|site| *site == host || self.names.contains(site)) {
                return Err(refuse("Origin", Some(origin)));
            }
        }
        Ok(())
    }

    /// An attacker can point a name at us, but not an address.
    fn is_ours(&self, host: &Authority) -> bool {
        let is_host = |name: &str| name.eq_ignore_ascii_case(host.host());
        match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() || !self.loopback_only => true,
            _ => is_host("localhost") || self.names.iter().any(|name| is_host(name.host())),
        }
    }
}

pub(super) async fn every_request(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let via = request.headers().get_all(header::VIA);
    let is_loop = via.iter().any(|via| via.to_str().is_ok_and(|via| app.service.executor().has_sent(via)));
    let mut response = match app.guard.check_source(request.headers()) {
        _ if is_loop => {
            Problem::new(StatusCode::LOOP_DETECTED, "this entry points back at wasm-exec itself; remove it")
                .into_response()
        }
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    app.metrics.count_response(response.status());
    let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
    set(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(header::REFERRER_POLICY, "no-referrer");
    set(header::CACHE_CONTROL, "no-store");
    if app.draining.is_cancelled() {
        set(header::CONNECTION, "close");
    }
    response
}

/// Gives the handler the executor of whoever asks.
pub(super) async fn let_in(
    State((app, access)): State<(Arc<App>, Access)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let executor = app
        .service
        .executor_for(identify(&app, request.headers()).await?.as_ref())
        .map_err(Problem::unavailable)?;
    if access == Access::Admin && !executor.may_see(None) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "only an admin may see this"));
    }
    request.extensions_mut().insert(executor);
    Ok(next.run(request).await)
}

/// `None` is the one who runs the server.
async fn identify(app: &App, headers: &HeaderMap) -> Result<Option<User>, Problem> {
    let (executor, guard) = (app.service.executor(), &app.guard);
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
    let token = given
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
        .map(|(_, token)| token.trim_ascii());
    let is_ours = |(token, ours): (&[u8], [u8; 32])| Sha256::digest(token)[..].ct_eq(&ours).into();
    let is_let_in = guard.is_waived || token.zip(guard.token).is_some_and(is_ours);
    if is_let_in && (guard.is_for_an_admin || !executor.has_users()) {
        return Ok(None);
    } else if let Some(user) = token.and_then(|token| executor.user_with_token(token)) {
        return Ok(Some(user));
    }
    let Some(settings) = executor.oidc() else {
        let yours = if executor.has_users() {
            "your own"
        } else {
            "the one that the server named when it started, or its `WASM_EXEC_TOKEN`"
        };
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            format!("the token is missing or wrong; send `Authorization: Bearer` with {yours}"),
        ));
    };
    let scope = if settings.scopes.is_empty() {
        String::new()
    } else {
        format!(", scope=\"{}\"", settings.scopes.join(" "))
    };
    let challenge = format!(
        "Bearer resource_metadata=\"{}/.well-known/oauth-protected-resource/mcp\"{scope}",
        app.site_for(headers)
    );
    let Some(token) = token else {
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "send `Authorization: Bearer` with a token from the identity provider",
        )
        .with_challenge(challenge));
    };
    let verified = app.provider.verify(settings, &String::from_utf8_lossy(token)).await;
    match verified.and_then(|(name, groups)| executor.user_signed_in(&name, groups).map_err(Refusal::Invalid))
    {
        Ok(user) => Ok(Some(user)),
        Err(Refusal::Unreachable(problem)) => Err(Problem::unavailable(problem)),
        Err(Refusal::Invalid(reason)) => {
            let problem = Problem::new(StatusCode::UNAUTHORIZED, format!("the token is refused: {reason}"));
            Err(problem.with_challenge(format!("{challenge}, error=\"invalid_token\"")))
        }
    }
}
