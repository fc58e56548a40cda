//! What a client, or the dashboard, needs to get a token from the identity provider.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::read_json;
use super::{App, Problem, oidc};

pub(super) const CALLBACK: &str = "/oauth/callback";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Code {
    code: String,
    code_verifier: String,
}

/// RFC 9728.
pub(super) async fn metadata(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Problem> {
    let settings = app.service.executor().oidc().cloned().ok_or_else(no_provider)?;
    let mut metadata = json!({
        "resource": format!("{}/mcp", app.site_for(&headers)),
        "authorization_servers": [settings.issuer],
        "bearer_methods_supported": ["header"],
    });
    if !settings.scopes.is_empty() {
        metadata["scopes_supported"] = settings.scopes.into();
    }
    Ok(Json(metadata))
}

/// `authorize_url` lacks `state` and the PKCE challenge, which the browser makes and keeps.
pub(super) async fn options(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Json<Value>, Problem> {
    let Some(settings) =
        app.service.executor().oidc().cloned().filter(|settings| settings.client_id.is_some())
    else {
        return Ok(Json(json!({"authorize_url": null})));
    };
    let (known, site) = (
        app.provider.known(&settings, |_| true).await.map_err(Problem::unavailable)?,
        app.site_for(&headers),
    );
    let mut url: url::Url = known
        .metadata
        .authorization_endpoint
        .as_ref()
        .and_then(|url| url.parse().ok())
        .ok_or_else(no_provider)?;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", settings.client_id.as_deref().unwrap_or_default()),
        ("redirect_uri", &format!("{site}{CALLBACK}")),
        ("resource", &format!("{site}/mcp")),
        ("scope", &if settings.scopes.is_empty() { "openid".into() } else { settings.scopes.join(" ") }),
    ]);
    Ok(Json(json!({"authorize_url": url.as_str()})))
}

/// The page may connect only to us, so its code is traded here.
pub(super) async fn exchange(State(app): State<Arc<App>>, request: Request) -> Result<Json<Value>, Problem> {
    let (settings, site) =
        (app.service.executor().oidc().cloned().ok_or_else(no_provider)?, app.site_for(request.headers()));
    let Code { code, code_verifier } = read_json(&app, request).await?;
    let known = app.provider.known(&settings, |_| true).await.map_err(Problem::unavailable)?;
    let (endpoint, client_id) =
        known.metadata.token_endpoint.as_ref().zip(settings.client_id.as_ref()).ok_or_else(no_provider)?;
    let form = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("code_verifier", &code_verifier),
        ("client_id", client_id),
        ("redirect_uri", &format!("{site}{CALLBACK}")),
        ("resource", &format!("{site}/mcp")),
    ];
    let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let trade = async {
        let request = oidc::client_for(endpoint)?
            .post(endpoint)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        anyhow::Ok(crate::util::json::parse::<Value>(&request.body(form).send().await?.bytes().await?)?)
    };
    let answer = trade.await.map_err(Problem::unavailable)?;
    match (answer["access_token"].as_str(), answer["error_description"].as_str().or(answer["error"].as_str()))
    {
        (Some(token), _) => Ok(Json(json!({"token": token}))),
        (None, reason) => Err(Problem::bad_request(format!(
            "the identity provider refused: {}",
            reason.unwrap_or("it gave no reason")
        ))),
    }
}

fn no_provider() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "this server has no identity provider to sign in with (`wasmExec.oidc`)",
    )
}
