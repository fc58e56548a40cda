//! Checking an identity provider's access tokens, as an OAuth resource server does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
use wasm_exec::Oidc;

const KEYS_LIFETIME: Duration = Duration::from_mins(10);
/// A token that names an unknown key has the keys fetched again, but anyone can send such a token.
const MIN_REFETCH_AGE: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// A provider whose clock is ahead issues tokens that are not valid yet. None lasts longer for it.
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Default)]
pub(super) struct Provider {
    known: std::sync::Mutex<Option<Arc<Known>>>,
    /// Held while fetching, with when that was last tried and why it failed.
    fetching: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
}

pub(super) struct Known {
    pub metadata: Metadata,
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Instant,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
}

pub(super) enum Refusal {
    Invalid(&'static str),
    Unreachable(String),
}

impl Provider {
    /// Gives the user's name and groups.
    pub async fn verify(&self, settings: &Oidc, token: &str) -> Result<(String, Vec<String>), Refusal> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Refusal::Invalid("it is no user's, and not a signed JWT"))?;
        let is_named = |id: &Option<String>| header.kid.is_none() || *id == header.kid;
        let known = self
            .known(settings, |known| known.keys.iter().any(|(id, _)| is_named(id)))
            .await
            .map_err(Refusal::Unreachable)?;
        // No key is a shared secret, so the library refuses an HMAC, whatever the header says.
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&settings.issuer]);
        validation.set_audience(&[&settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        (validation.leeway, validation.reject_tokens_expiring_in_less_than) =
            (CLOCK_SKEW_SECONDS, CLOCK_SKEW_SECONDS);
        let mut reason = "the provider did not sign it";
        for (_, key) in known.keys.iter().filter(|(id, _)| is_named(id)) {
            reason = match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(verified) => return identity(settings, &verified.claims),
                Err(error) => match error.kind() {
                    ErrorKind::ExpiredSignature => "it has expired",
                    ErrorKind::ImmatureSignature => "it is not valid yet",
                    ErrorKind::InvalidAudience => "it is for another audience",
                    ErrorKind::InvalidIssuer => "it is from another issuer",
                    ErrorKind::MissingRequiredClaim(_) => "it lacks `iss`, `aud`, or a whole number as `exp`",
                    _ => reason,
                },
            };
        }
        Err(Refusal::Invalid(reason))
    }

    /// While the provider is down, the keys that it last gave still count.
    pub async fn known(
        &self,
        settings: &Oidc,
        will_do: impl Fn(&Known) -> bool,
    ) -> Result<Arc<Known>, String> {
        let current = || {
            crate::util::sync::lock(&self.known)
                .clone()
                .filter(|known| known.metadata.issuer == settings.issuer)
        };
        if let Some(known) =
            current().filter(|known| known.fetched_at.elapsed() < KEYS_LIFETIME && will_do(known))
        {
            return Ok(known);
        }
        let mut last_try = match (self.fetching.try_lock(), current().filter(|known| will_do(known))) {
            (Err(_), Some(stale)) => return Ok(stale),
            (Err(_), None) => self.fetching.lock().await,
            (Ok(last_try), _) => last_try,
        };
        if last_try.as_ref().is_none_or(|(time, _)| time.elapsed() >= MIN_REFETCH_AGE) {
            let fetched = fetch(&settings.issuer)
                .await
                .map(|known| *crate::util::sync::lock(&self.known) = Some(Arc::new(known)));
            *last_try = Some((Instant::now(), fetched.err().map(|error| format!("{error:#}"))));
        }
        let problem = last_try.as_ref().and_then(|(_, problem)| problem.clone()).unwrap_or_default();
        current().ok_or_else(|| format!("the identity provider cannot be used: {problem}"))
    }
}

fn identity(settings: &Oidc, claims: &Value) -> Result<(String, Vec<String>), Refusal> {
    // Keycloak has roles in `realm_access.roles`, and Auth0 has dots in the names of its claims.
    let claim = |name: &str| {
        claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key)))
    };
    let user_claim = settings.user_claim.as_deref().unwrap_or("sub");
    if user_claim == "email" && [&Value::Bool(false), &"false".into()].contains(&&claims["email_verified"]) {
        return Err(Refusal::Invalid("its email address is not verified"));
    }
    let name = claim(user_claim)
        .and_then(Value::as_str)
        .ok_or(Refusal::Invalid("it lacks the claim that names its user"))?;
    let groups = match claim(settings.groups_claim.as_deref().unwrap_or("groups")) {
        Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        other => other.and_then(Value::as_str).map(str::to_owned).into_iter().collect(),
    };
    Ok((name.to_owned(), groups))
}

async fn fetch(issuer: &str) -> anyhow::Result<Known> {
    let mut by_oauth = Url::parse(issuer).context("`oidc.issuer` is not a URL")?;
    by_oauth.set_path(&format!(
        "/.well-known/oauth-authorization-server{}",
        by_oauth.path().trim_end_matches('/')
    ));
    let metadata: Metadata =
        match get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await {
            Ok(metadata) => metadata,
            Err(error) => get(by_oauth.as_str()).await.map_err(|_| error)?,
        };
    ensure!(
        metadata.issuer == issuer,
        "it calls itself `{}`; put exactly that in `oidc.issuer`",
        metadata.issuer
    );
    let listed: Value = get(&metadata.jwks_uri).await?;
    // One key of a kind that is not known costs only itself.
    let usable = |key: &Value| {
        let jwk = Jwk::deserialize(key).ok().filter(|jwk| {
            key["use"] != "enc" && !matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_))
        })?;
        Some((jwk.common.key_id.clone(), DecodingKey::from_jwk(&jwk).ok()?))
    };
    let keys = listed["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
    Ok(Known { metadata, keys, fetched_at: Instant::now() })
}

async fn get<T: DeserializeOwned>(url: &str) -> anyhow::Result<T> {
    let response = client_for(url)?.get(url).send().await?.error_for_status()?;
    Ok(crate::util::json::parse(&response.bytes().await?)?)
}

/// Whoever could change the keys on their way could sign in as anyone.
pub(super) fn client_for(url: &str) -> anyhow::Result<reqwest::Client> {
    let url = Url::parse(url)?;
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    ensure!(url.scheme() == "https" || is_local, "its addresses must start with `https://`");
    let builder = crate::util::http_client::builder_for(&url).timeout(FETCH_TIMEOUT).https_only(!is_local);
    Ok(if is_local { builder.no_proxy() } else { builder }.build()?)
}
