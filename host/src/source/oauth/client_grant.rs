//! OAuth's client credentials: tokens that a program gets with its own secret, and no person.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::{Keyring, TokenClient};
use crate::source::unavailable;
use crate::tool::{Failure, Secret};

pub(in crate::source) struct ClientGrant {
    client: TokenClient,
    scopes: String,
    keyring: Arc<Keyring>,
    /// With when to renew it.
    token: Mutex<Option<(Secret, Option<Timestamp>)>>,
}

impl ClientGrant {
    pub fn new(client: TokenClient, scopes: &[String], keyring: Arc<Keyring>) -> Arc<Self> {
        Arc::new(Self { client, scopes: scopes.join(" "), keyring, token: Mutex::default() })
    }

    /// A token other than `stale`.
    pub async fn token(self: &Arc<Self>, stale: Option<Secret>) -> Result<Secret, Failure> {
        let grant = self.clone();
        // In a task, since a call's own future may rest for minutes with the lock held.
        let token = tokio::spawn(async move { grant.current_or_new(stale).await }).await;
        let token = token.unwrap_or_else(|error| Err(error.into()));
        token.map_err(|error| {
            unavailable(format!("cannot get a token with its client credentials: {error:#}"))
        })
    }

    async fn current_or_new(&self, stale: Option<Secret>) -> anyhow::Result<Secret> {
        let mut current = self.token.lock().await;
        if let Some((token, renew_at)) = &*current
            && Some(token) != stale.as_ref()
            && renew_at.is_none_or(|time| time > Timestamp::now())
        {
            return Ok(token.clone());
        }
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!self.scopes.is_empty()).then_some(("scope", self.scopes.as_str())));
        let mut tokens = self.client.request(&form).await?;
        if tokens.is_none() {
            // An API's document does not say where its provider wants the secret.
            tokens = TokenClient { secret_in_body: true, ..self.client.clone() }.request(&form).await?;
        }
        let tokens =
            tokens.context("they were refused; check `oauth.clientId`, `clientSecret` and `scopes`")?;
        let (renew_at, token) = (tokens.renew_at(), Secret::from(tokens.access_token));
        self.keyring.remember(token.clone());
        Ok(current.insert((token, renew_at)).0.clone())
    }
}
