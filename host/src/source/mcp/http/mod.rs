//! The two HTTP transports, and the requests that they both make.
//!
//! Invariant: no message built here quotes the URL beyond its origin, since the rest may be a credential.

mod cookies;
mod events;
pub(super) mod mirror;
mod rejection;
pub(super) mod sse;
pub(super) mod streamable;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use url::Url;

use self::cookies::CookieJar;
use super::link::Exchange;
use super::{Shared, unavailable};
use crate::config::Remote;
use crate::source::net::{
    VIA, broke_off, client_for, parse_url, proves_nothing_ran, read_body, secret_headers, unanswered,
};
use crate::source::oauth::{Credentials, Keyring};
use crate::tool::{Failure, Secret, TraceContext};

/// For a message that has no answer, and so nobody to give up on it.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(10);

/// A server's address, with whatever proves who we are.
pub(super) struct Endpoint {
    name: String,
    client: Client,
    url: Url,
    headers: HeaderMap,
    cookies: CookieJar,
    /// Absent when the entry brings credentials of its own.
    credentials: Option<Arc<Credentials>>,
    keyring: Arc<Keyring>,
    max_bytes: usize,
}

impl Endpoint {
    pub fn new(name: &str, remote: &Remote, shared: &Arc<Shared>) -> Result<Arc<Self>, Failure> {
        let url = parse_url(remote)?;
        let mut headers = secret_headers(remote)?;
        let brings_its_own = headers.contains_key(AUTHORIZATION) || !url.username().is_empty();
        let credentials = (!brings_its_own).then(|| Credentials::open(&url, &shared.keyring)).transpose()?;
        let max_bytes = shared.options.max_message_bytes;
        Ok(Arc::new(Self {
            name: name.to_owned(),
            client: client_for(&url)?,
            url,
            cookies: CookieJar::new(headers.remove(COOKIE)),
            headers,
            credentials,
            keyring: shared.keyring.clone(),
            max_bytes,
        }))
    }

    fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client
            .request(method, url.clone())
            .headers(self.headers.clone())
            .header(reqwest::header::VIA, &*VIA)
    }

    /// Sends it with the login, if there is one, and once more if that had to be renewed.
    async fn send(&self, request: RequestBuilder, exchange: &Exchange) -> Result<Response, Failure> {
        let mut token = match &self.credentials {
            Some(credentials) => credentials.access_token().await,
            None => None,
        };
        let mut response = self.attempt(&request, token.as_ref(), exchange).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(credentials) = &self.credentials
        {
            token = credentials.renew(token).await?;
            if token.is_some() {
                response = self.attempt(&request, token.as_ref(), exchange).await?;
            }
        }
        self.admit(response).await
    }

    async fn attempt(
        &self,
        request: &RequestBuilder,
        token: Option<&Secret>,
        exchange: &Exchange,
    ) -> Result<Response, Failure> {
        let mut request = request.try_clone().ok_or_else(|| unavailable("cannot be sent such a request"))?;
        if let Some(token) = token {
            request = request.bearer_auth(token.expose());
        }
        for (name, value) in TraceContext::of_call().iter().flat_map(TraceContext::fields) {
            request = request.header(name, value);
        }
        if let Some(cookies) = self.cookies.header() {
            request = request.header(COOKIE, cookies);
        }
        if !exchange.begin_sending() {
            return Err(unavailable("was not asked, since the call was given up"));
        }
        let response = request.send().await.map_err(|error| {
            if error.is_connect() || error.is_builder() {
                exchange.mark_unsent();
            }
            unanswered(&self.url, error)
        })?;
        self.cookies.keep(response.headers());
        if proves_nothing_ran(response.status()) {
            exchange.mark_unsent();
        }
        exchange.met_server_error.store(response.status().is_server_error(), Ordering::SeqCst);
        Ok(response)
    }

    async fn admit(&self, response: Response) -> Result<Response, Failure> {
        let challenge = bearer_challenge(&response);
        let need = match response.status() {
            StatusCode::UNAUTHORIZED => "needs a login",
            StatusCode::FORBIDDEN if challenge.contains("insufficient_scope") => {
                "needs a login that allows more"
            }
            _ => return Ok(response),
        };
        let Some(credentials) = &self.credentials else {
            return Err(unavailable(format!(
                "refused the credentials in its entry (HTTP {})",
                response.status()
            )));
        };
        credentials.note_challenge(challenge).await;
        Err(self.keyring.needs_login(&self.name, need))
    }
}

/// A proxy may put a challenge of its own first.
fn bearer_challenge(response: &Response) -> String {
    let challenges =
        response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
    let (bearer, others): (Vec<_>, Vec<_>) =
        challenges.partition(|line| line.to_ascii_lowercase().contains("bearer"));
    if bearer.is_empty() { others } else { bearer }.join(", ")
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
