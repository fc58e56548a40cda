//! OAuth for a plain HTTP API, whose provider is named by its entry or its document.

use std::sync::Arc;

use anyhow::{Context, ensure};
use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};

use super::authorize::authorize;
use super::client_grant::ClientGrant;
use super::{Credentials, Keyring, TokenClient};
use crate::config::Remote;
use crate::source::net::parse_url;
use crate::source::unavailable;
use crate::tool::{Browser, Failure, Secret};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::source) struct Endpoints {
    pub authorization: Option<String>,
    pub token: Option<String>,
    /// Where client credentials are traded for a token.
    pub client_token: Option<String>,
}

impl Endpoints {
    pub fn of_entry(remote: &Remote) -> Self {
        let (authorization, token) = (remote.oauth.authorization_url.clone(), remote.oauth.token_url.clone());
        Self { client_token: token.clone().filter(|_| authorization.is_none()), authorization, token }
    }
}

pub(in crate::source) enum Authenticator {
    Person(Arc<Credentials>),
    Client(Arc<ClientGrant>),
}

impl Authenticator {
    /// A login that a person has made comes before client credentials.
    pub fn open(remote: &Remote, endpoints: &Endpoints, keyring: &Arc<Keyring>) -> Result<Self, Failure> {
        let (login, oauth) = (Credentials::open(&parse_url(remote)?, keyring)?, &remote.oauth);
        match (&endpoints.client_token, &oauth.client_id, &oauth.client_secret) {
            (Some(endpoint), Some(id), Some(secret)) if !login.exists() => {
                let (endpoint, id, secret) = (endpoint.clone(), id.clone(), Some(secret.clone()));
                let client = TokenClient { endpoint, id, secret, secret_in_body: false };
                Ok(Self::Client(ClientGrant::new(client, &oauth.scopes, keyring.clone())))
            }
            _ if endpoints.authorization.is_some() || login.exists() => Ok(Self::Person(login)),
            _ => Err(unavailable(
                "has `oauth`, and no provider that it can trust; add `oauth.tokenUrl`, with `clientSecret` for client \
                 credentials or `authorizationUrl` for a login",
            )),
        }
    }

    pub async fn token(&self) -> Result<Option<Secret>, Failure> {
        match self {
            Self::Person(login) => Ok(login.access_token().await),
            Self::Client(grant) => grant.token(None).await.map(Some),
        }
    }

    /// `None` if only a new login would give one.
    pub async fn renew(&self, stale: Option<Secret>) -> Result<Option<Secret>, Failure> {
        match self {
            Self::Person(login) => login.renew(stale).await,
            Self::Client(grant) => grant.token(stale).await.map(Some),
        }
    }
}

pub(in crate::source) async fn authorize_api(
    remote: &Remote,
    endpoints: &Endpoints,
    keyring: &Keyring,
    browser: &dyn Browser,
) -> anyhow::Result<()> {
    ensure!(
        remote.oauth.client_id.is_some(),
        "its entry needs the `oauth.clientId` that the provider gave you"
    );
    let mut metadata = AuthorizationMetadata::default();
    (metadata.authorization_endpoint, metadata.token_endpoint) = (endpoints.authorization.clone())
        .zip(endpoints.token.clone())
        .context("its entry needs `oauth.authorizationUrl` and `oauth.tokenUrl`")?;
    authorize(remote, Some(metadata), keyring, browser).await
}
