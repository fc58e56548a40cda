//! The interactive half of OAuth: discovery, registration and the trip through the browser.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::extract::Query;
use axum::http::StatusCode;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use super::loopback::LoopbackClient;
use super::{Keyring, Tokens, on_disk};
use crate::config::{OAuthClient, Remote};
use crate::source::net::{is_loopback, parse_url};
use crate::store::login::{FORMAT_VERSION, Login};
use crate::tool::{Browser, Secret};
use crate::util::tls::install_tls;

const BROWSER_TIMEOUT: Duration = Duration::from_mins(10);

type Parameters = HashMap<String, String>;

/// Logs in and saves the result. The provider is discovered unless it is `known`.
pub(in crate::source) async fn authorize(
    remote: &Remote,
    known: Option<AuthorizationMetadata>,
    keyring: &Keyring,
    browser: &dyn Browser,
) -> anyhow::Result<()> {
    let url = parse_url(remote)?;
    let store = keyring.login_to(&url);
    store.ensure_lasting()?;
    let (earlier, challenge) = (store.load()?, store.challenge());

    let mut manager = manager_for(&url).await?;
    let metadata = match known {
        Some(metadata) => metadata,
        None => {
            let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await?;
            let has_asked = found.source.is_discovered() || challenge.is_some() || earlier.is_some();
            ensure!(has_asked, "it has not asked for a login");
            found.metadata
        }
    };
    manager.set_metadata(metadata.clone());

    // A server asks only for the scopes that one call lacks, so those granted before are asked for again.
    let mut scopes = remote.oauth.scopes.clone();
    if scopes.is_empty() || challenge.is_some_and(|challenge| challenge.contains("insufficient_scope")) {
        scopes.extend(manager.select_initial_scopes(&[]).await);
        let earlier = earlier.filter(|grant| grant.token_endpoint == metadata.token_endpoint);
        scopes.extend(earlier.into_iter().flat_map(|grant| grant.scopes));
    }
    scopes.sort();
    scopes.dedup();
    let scope_names: Vec<_> = scopes.iter().map(String::as_str).collect();

    let (listener, redirect_uri) = match browser.callback() {
        Some(address) => (None, address),
        None => {
            listen(remote.oauth.callback_port).await.map(|(listener, address)| (Some(listener), address))?
        }
    };
    let client = identify(&mut manager, &remote.oauth, &redirect_uri, &scope_names).await?;
    let page = Url::parse(&manager.get_authorization_url(&scope_names).await?)?;
    // It is handed to the desktop, which would open a file or a program as readily.
    ensure!(matches!(page.scheme(), "http" | "https"), "its login page is not a web address");
    let mut asked: Parameters = page.query_pairs().into_owned().collect();
    let state = asked.remove("state").unwrap_or_default();

    let trip = async {
        match (browser.visit(page.as_str()).await, listener) {
            (_, Some(listener)) => callback(listener, state.clone()).await,
            (answer, None) => answer,
        }
    };
    let answer = tokio::time::timeout(BROWSER_TIMEOUT, trip).await;
    let answer = answer.ok().flatten().context("the browser did not come back within ten minutes")?;
    let Some(code) = answer.get("code") else {
        let reason = answer.get("error_description").or(answer.get("error"));
        bail!("the login was refused: {}", reason.map_or("no reason was given", String::as_str));
    };
    let issuer = answer.get("iss").map(String::as_str);
    let tokens = manager.exchange_code_for_token_with_issuer(code, &state, issuer).await?;
    let tokens: Tokens = serde_json::from_value(serde_json::to_value(tokens)?)?;

    let _lock = store.lock().await?;
    let login = Login {
        version: FORMAT_VERSION,
        resource: asked.remove("resource").unwrap_or_else(|| url.into()),
        secret_in_body: wants_secret_in_body(&metadata),
        token_endpoint: metadata.token_endpoint,
        client_id: client.client_id,
        client_secret: client.client_secret.map(Secret::from),
        scopes,
        renew_at: tokens.renew_at(),
        access_token: tokens.access_token.into(),
        refresh_token: tokens.refresh_token.map(Secret::from),
    };
    on_disk(&store, move |store| store.save(&login).map(|()| store.forget_challenge())).await?
}

/// A server may send us to a private address for its login only if it has one itself.
async fn manager_for(url: &Url) -> anyhow::Result<AuthorizationManager> {
    install_tls();
    if is_loopback(url) {
        let client = Arc::new(LoopbackClient::new(url));
        return Ok(AuthorizationManager::new_with_oauth_http_client(url.clone(), client).await?);
    }
    let is_private = |address: IpAddr| match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    };
    let addresses = tokio::net::lookup_host((url.host_str().unwrap_or_default(), 0)).await;
    let addresses: Vec<_> = addresses.into_iter().flatten().map(|address| address.ip()).collect();
    Ok(if !addresses.is_empty() && addresses.into_iter().all(is_private) {
        AuthorizationManager::new_allowing_private_addresses(url.clone()).await?
    } else {
        AuthorizationManager::new(url.clone()).await?
    })
}

async fn identify(
    manager: &mut AuthorizationManager,
    entry: &OAuthClient,
    redirect_uri: &str,
    scopes: &[&str],
) -> anyhow::Result<OAuthClientConfig> {
    let Some(client_id) = &entry.client_id else {
        let registered = manager.register_client("wasm-exec", redirect_uri, scopes).await;
        return registered
            .context("cannot register as a client; put an `oauth.clientId` in the server's entry");
    };
    let mut client = OAuthClientConfig::new(client_id, redirect_uri);
    client.client_secret = entry.client_secret.as_ref().map(|secret| secret.expose().to_owned());
    manager.configure_client(client.clone())?;
    Ok(client)
}

fn wants_secret_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods =
        metadata.additional_fields.get("token_endpoint_auth_methods_supported").and_then(Value::as_array);
    let supports = |method: &str| methods.is_some_and(|methods| methods.contains(&method.into()));
    supports("client_secret_post") && !supports("client_secret_basic")
}

async fn listen(port: Option<u16>) -> anyhow::Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
    let listener = listener.context("cannot listen for the browser; is `oauth.callbackPort` in use?")?;
    // An entry with a port was registered by hand, with the address that other MCP clients use.
    let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
    let redirect_uri = format!("http://{host}:{}/callback", listener.local_addr()?.port());
    Ok((listener, redirect_uri))
}

/// Any page can make the browser call us. Only the call that knows `state` ends the wait.
async fn callback(listener: TcpListener, state: String) -> Option<Parameters> {
    let (sender, mut answers) = mpsc::channel(1);
    let handler = async move |Query(answer): Query<Parameters>| {
        if answer.get("state") != Some(&state) {
            return (StatusCode::BAD_REQUEST, "This is not the login that wasm-exec is waiting for.");
        }
        let _ = sender.try_send(answer);
        (StatusCode::OK, "You can close this tab and return to the terminal.")
    };
    let app = axum::Router::new().route("/callback", axum::routing::get(handler));
    let done = tokio_util::sync::CancellationToken::new();
    tokio::spawn(
        axum::serve(listener, app).with_graceful_shutdown(done.clone().cancelled_owned()).into_future(),
    );
    let _done = done.drop_guard();
    answers.recv().await
}
