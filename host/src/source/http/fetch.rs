//! A `fetch` entry: one tool for each granted method, which `fetch()` and `urllib.request` call.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::body::{Body, from_base64};
use super::endpoint::{Endpoint, Reach, Request};
use super::{headers, invalid, is_read};
use crate::config::{Fetch, ServerConfig, UrlGrant};
use crate::source::oauth::{self, Endpoints};
use crate::source::{ToolSource, UpstreamOptions, about, unavailable};
use crate::tool::{Browser, Caller, Failure, FailureKind, Secret, Tool, Tools};
use crate::util::text::clip;

pub(crate) struct FetchServer {
    name: String,
    grant: UrlGrant,
    endpoint: Endpoint,
    tools: Tools,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    url: String,
    #[serde(default)]
    headers: std::collections::BTreeMap<String, String>,
    body: Option<Value>,
    base64: Option<String>,
    redirect: Option<String>,
}

impl FetchServer {
    pub fn new(config: &ServerConfig, Fetch { grant, remote }: &Fetch, options: &UpstreamOptions) -> Self {
        let tools = grant.methods.iter().map(|method| define(method, grant));
        Self {
            name: config.name.clone(),
            grant: grant.clone(),
            endpoint: Endpoint::new(&config.name, remote, options),
            tools: tools.filter(|tool| config.offers(&tool.name)).map(Arc::new).collect(),
        }
    }

    fn reach(&self, method: &Method, url: &Url) -> Option<Reach> {
        let cover = self.grant.cover(url).filter(|_| self.grant.allows(method.as_str()))?;
        Some(Reach { private_addresses: cover.names_the_host, credentials: true })
    }

    fn request(&self, tool: &str, arguments: Map<String, Value>) -> Result<Request, Failure> {
        let Arguments { url, headers: given, body, base64, redirect } =
            serde_path_to_error::deserialize(Value::Object(arguments))
                .map_err(|error| invalid(format!("invalid arguments: {}", clip(&error.to_string(), 300))))?;
        let method = Method::from_bytes(tool.to_ascii_uppercase().as_bytes())
            .map_err(|_| invalid("no such method"))?;
        let base = base_of(&self.grant);
        let parsed = Url::options().base_url(base.as_ref()).parse(&url);
        let mut parsed =
            parsed.map_err(|error| invalid(format!("`{}` is not a URL: {error}", clip(&url, 200))))?;
        parsed.set_fragment(None);
        if self.reach(&method, &parsed).is_none() {
            let message = format!(
                "`{}` does not grant {}; it grants {}",
                self.name,
                clip(parsed.as_str(), 200),
                self.grant
            );
            return Err(Failure::new(FailureKind::Denied, message));
        }
        let mut headers = HeaderMap::new();
        given.iter().try_for_each(|(name, value)| headers::add(&mut headers, name, value))?;
        let body = match (body, base64) {
            (None, None) => Body::Empty,
            _ if is_read(method.as_str()) => return Err(invalid(format!("a {method} request has no body"))),
            (Some(_), Some(_)) => return Err(invalid("give `body` or `base64`, not both")),
            (None, Some(encoded)) => Body::Bytes(from_base64(&encoded)?),
            (Some(Value::String(text)), None) => Body::Bytes(text.into()),
            (Some(value), None) => {
                headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                Body::Bytes(value.to_string().into())
            }
        };
        // A script did not choose these, so the entry's take their place.
        for (name, ours) in &self.endpoint.remote.headers {
            let name = headers::fold(name);
            let value = headers.get(&name).and_then(|value| value.to_str().ok());
            if value.is_some_and(|value| headers::gives_way(&name, value, ours.expose(), &body)) {
                headers.remove(&name);
            }
        }
        Ok(Request {
            only_reads: is_read(method.as_str()),
            method,
            url: parsed,
            headers,
            body,
            follows_redirects: redirect.as_deref() != Some("manual"),
        })
    }
}

/// What a relative URL starts from, where only one address is granted.
fn base_of(grant: &UrlGrant) -> Option<Url> {
    match &grant.urls()[..] {
        [only] if !only.contains('*') => format!("{}/", only.trim_end_matches('/')).parse().ok(),
        _ => None,
    }
}

fn define(method: &str, grant: &UrlGrant) -> Tool {
    let mut properties = json!({
        "url": {"type": "string"},
        "headers": {"type": "object", "additionalProperties": {"type": "string"}},
        "redirect": {"enum": ["follow", "manual"]},
    });
    if !is_read(method) {
        properties["body"] = json!({"description": "Text, or any other value to send as JSON"});
        properties["base64"] = json!({"type": "string", "description": "A binary body"});
    }
    let description = format!(
        "Sends an HTTP {method} request to a URL under {}. `fetch()` and `urllib.request` do too.\n\
         `mcp.callRaw` gives `status` and `headers` as well.",
        grant.urls().join(" or ")
    );
    let schema = json!({"type": "object", "required": ["url"], "properties": properties, "additionalProperties": false});
    let tool = Tool::new(method.to_ascii_lowercase(), description, schema);
    if is_read(method) { tool.read_only() } else { tool }
}

#[async_trait]
impl ToolSource for FetchServer {
    async fn tools(&self) -> Result<Tools, Failure> {
        Ok(self.tools.clone())
    }

    fn cached_tools(&self) -> Option<Tools> {
        Some(self.tools.clone())
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let request = self.request(tool, arguments)?;
        let takes_redirects = !request.follows_redirects;
        let answer = async {
            self.endpoint.use_oauth(&Endpoints::of_entry(&self.endpoint.remote))?;
            self.endpoint
                .send(request, &|method, url| self.reach(method, url), &**caller, self.endpoint.max_bytes)
                .await
        };
        let answer = answer.await.map_err(|failure| about(&self.name, failure))?;
        let is_wanted = answer.status.is_success() || takes_redirects && answer.status.is_redirection();
        Ok(answer.into_exact_result(!is_wanted))
    }

    fn credentials(&self) -> Vec<Secret> {
        self.endpoint.keyring.tokens()
    }

    async fn check_login(&self) -> Result<(), Failure> {
        self.endpoint.use_oauth(&Endpoints::of_entry(&self.endpoint.remote))?;
        self.endpoint.check_login().await
    }

    async fn log_in(&self, browser: &dyn Browser) -> Result<(), Failure> {
        let Endpoint { remote, keyring, .. } = &self.endpoint;
        let outcome = oauth::authorize_api(remote, &Endpoints::of_entry(remote), keyring, browser).await;
        outcome.map_err(|error| unavailable(format!("{error:#}")))
    }
}
