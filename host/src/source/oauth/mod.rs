//! Logins to remote servers: made once by a person, then kept and renewed without one.

mod api;
mod authorize;
mod client_grant;
mod keyring;
mod loopback;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

pub(super) use self::api::{Authenticator, Endpoints, authorize_api};
pub(super) use self::authorize::authorize;
pub(super) use self::keyring::Keyring;
use super::net::{client_for, read_body, root_cause};
use super::unavailable;
use crate::store::login::{Login, SavedLogin};
use crate::tool::{Failure, Secret};
use crate::util::sync::lock;

const REFRESH_TIMEOUT: Duration = Duration::from_secs(20);
const SHARED_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_CHECK_WAIT: Duration = Duration::from_millis(250);
const MAX_TOKEN_RESPONSE_BYTES: usize = 1 << 20;

/// A token is renewed this long before it expires, or halfway through its life if that is later.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(30);

/// The login to one server, if there is one yet. Other processes may renew or replace it at any time.
pub(super) struct Credentials {
    store: Arc<SavedLogin>,
    grant: Mutex<Option<Login>>,
    checked_at: Mutex<Instant>,
    keyring: Arc<Keyring>,
}

/// What a token endpoint answers.
#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    /// A number, or from some providers a string.
    #[serde(default)]
    expires_in: Value,
}

impl Tokens {
    fn renew_at(&self) -> Option<Timestamp> {
        let seconds = self.expires_in.as_i64().or_else(|| self.expires_in.as_str()?.parse().ok())?;
        let life = SignedDuration::from_secs(seconds.max(0));
        Timestamp::now().checked_add(life - EXPIRY_MARGIN.min(life / 2)).ok()
    }
}

impl Credentials {
    pub fn open(url: &Url, keyring: &Arc<Keyring>) -> Result<Arc<Self>, Failure> {
        let credentials = Self {
            store: keyring.login_to(url),
            grant: Mutex::default(),
            checked_at: Instant::now().into(),
            keyring: keyring.clone(),
        };
        // Most servers need no login, and must work while a shared store is down. One that does asks again.
        credentials
            .reload()
            .or_else(|failure| if credentials.store.is_shared() { Ok(None) } else { Err(failure) })?;
        Ok(Arc::new(credentials))
    }

    fn exists(&self) -> bool {
        lock(&self.grant).is_some()
    }

    pub async fn access_token(self: &Arc<Self>) -> Option<Secret> {
        self.notice_logout().await;
        let grant = lock(&self.grant).clone()?;
        let (renewable, token) = (grant.is_due() && grant.refresh_token.is_some(), Some(grant.access_token));
        // If renewing fails, the old token may have a little life left, and the server will say so if not.
        if renewable { self.renew(token.clone()).await.unwrap_or(token) } else { token }
    }

    /// A shared store is asked only now and then, and not waited for long, so that calls work while it is down.
    async fn notice_logout(self: &Arc<Self>) {
        if !self.exists()
            || self.store.is_shared() && lock(&self.checked_at).elapsed() < SHARED_CHECK_INTERVAL
        {
            return;
        }
        *lock(&self.checked_at) = Instant::now();
        let credentials = self.clone();
        let check = tokio::task::spawn_blocking(move || {
            if let Ok(None) = credentials.store.load() {
                lock(&credentials.grant).take();
            }
        });
        tokio::time::timeout(MAX_CHECK_WAIT, check).await.ok();
    }

    /// A token other than `stale`, or `None` if only a new login would give one.
    pub async fn renew(self: &Arc<Self>, stale: Option<Secret>) -> Result<Option<Secret>, Failure> {
        let credentials = self.clone();
        // A refresh token may be good for one use, so its successor must be saved even if the call is dropped.
        let renewing = tokio::spawn(async move { credentials.renew_exclusively(stale).await });
        let outcome = renewing.await.unwrap_or_else(|error| Err(error.into()));
        outcome.map_err(|error| unavailable(format!("has a login that cannot be renewed now: {error:#}")))
    }

    async fn renew_exclusively(&self, stale: Option<Secret>) -> anyhow::Result<Option<Secret>> {
        if self.reload()?.is_none() {
            return Ok(None);
        }
        let _lock = self.store.lock().await?;
        let Some(mut grant) = self.reload()? else { return Ok(None) };
        if Some(&grant.access_token) != stale.as_ref() && !grant.is_due() {
            return Ok(Some(grant.access_token));
        }
        let Some(tokens) = refresh(&grant).await? else {
            // So that each call does not ask again.
            lock(&self.grant).take();
            return Ok(None);
        };
        grant.renew_at = tokens.renew_at();
        grant.access_token = tokens.access_token.into();
        grant.refresh_token = tokens.refresh_token.map(Secret::from).or(grant.refresh_token);
        self.adopt(Some(grant.clone()));
        let token = grant.access_token.clone();
        on_disk(&self.store, move |store| store.save(&grant)).await??;
        Ok(Some(token))
    }

    /// Keeps the server's `WWW-Authenticate` for the next login, which runs in another process.
    pub async fn note_challenge(&self, challenge: String) {
        let _ = on_disk(&self.store, move |store| store.save_challenge(&challenge)).await;
    }

    fn reload(&self) -> Result<Option<Login>, Failure> {
        let grant =
            self.store.load().map_err(|error| unavailable(format!("has an unusable login: {error:#}")))?;
        self.adopt(grant.clone());
        Ok(grant)
    }

    fn adopt(&self, grant: Option<Login>) {
        grant.iter().flat_map(Login::secrets).for_each(|secret| self.keyring.remember(secret));
        *lock(&self.grant) = grant;
    }
}

/// A write waits for the disk, which the runtime's threads must not.
async fn on_disk<T: Send + 'static>(
    store: &Arc<SavedLogin>,
    write: impl FnOnce(&SavedLogin) -> T + Send + 'static,
) -> anyhow::Result<T> {
    let store = store.clone();
    Ok(tokio::task::spawn_blocking(move || write(&store)).await?)
}

/// RFC 6749, section 6. `None` if the grant is no longer good.
async fn refresh(grant: &Login) -> anyhow::Result<Option<Tokens>> {
    let Some(refresh_token) = &grant.refresh_token else { return Ok(None) };
    let Login { token_endpoint: endpoint, client_id: id, client_secret: secret, secret_in_body, .. } =
        grant.clone();
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token.expose()),
        ("resource", &grant.resource),
    ];
    TokenClient { endpoint, id, secret, secret_in_body }.request(&form).await
}

/// Who asks a token endpoint, and how it proves that.
#[derive(Clone)]
pub(super) struct TokenClient {
    endpoint: String,
    id: String,
    secret: Option<Secret>,
    secret_in_body: bool,
}

impl TokenClient {
    /// `None` if it is refused.
    async fn request(&self, form: &[(&str, &str)]) -> anyhow::Result<Option<Tokens>> {
        let (url, mut form) = (Url::parse(&self.endpoint)?, form.to_vec());
        let mut request =
            client_for(&url)?.post(url).timeout(REFRESH_TIMEOUT).header(ACCEPT, "application/json");
        match self.secret.as_ref().map(Secret::expose) {
            Some(secret) if !self.secret_in_body => {
                let encode =
                    |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(&self.id), Some(encode(secret)));
            }
            Some(secret) => form.extend([("client_id", self.id.as_str()), ("client_secret", secret)]),
            None => form.push(("client_id", &self.id)),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let response = request.send().await.map_err(|error| anyhow::anyhow!(root_cause(error)))?;
        let status = response.status();
        if matches!(status.as_u16(), 400 | 401) {
            return Ok(None);
        }
        anyhow::ensure!(status.is_success(), "the authorization server answered HTTP {status}");
        let body = read_body(response, MAX_TOKEN_RESPONSE_BYTES).await?.unwrap_or_default();
        // Some providers report a dead grant with status 200.
        Ok(crate::util::json::parse(&body).ok())
    }
}
