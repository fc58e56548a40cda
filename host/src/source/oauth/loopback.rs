//! The requests of a login to a server on this machine. rmcp's own client would send them through a proxy.

use std::net::SocketAddr;

use reqwest::redirect::Policy;
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use url::Url;

use super::{MAX_TOKEN_RESPONSE_BYTES, REFRESH_TIMEOUT};
use crate::source::net::{builder_for, read_body};

/// Keeps to the addresses that rmcp's client would allow.
pub(super) struct LoopbackClient(OAuthAddressPolicy);

impl LoopbackClient {
    pub fn new(server: &Url) -> Self {
        Self(OAuthAddressPolicy::new(server))
    }

    /// Empty for a name that only a proxy can resolve.
    async fn addresses_of(&self, domain: &str) -> Vec<SocketAddr> {
        let found = tokio::net::lookup_host((domain, 0)).await.into_iter().flatten();
        found.filter(|address| self.0.allows_resolved_ip(address.ip())).collect()
    }
}

impl OAuthHttpClient for LoopbackClient {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = reqwest::Request::try_from(operation.request)?;
            if !self.0.allows_url(request.url()) {
                return Err("the server named an address that a login may not use".into());
            }
            let mut client = builder_for(request.url()).timeout(operation.timeout.unwrap_or(REFRESH_TIMEOUT));
            if operation.redirect_policy == OAuthHttpRedirectPolicy::Stop {
                client = client.redirect(Policy::none());
            }
            if let Some(domain) = request.url().domain() {
                client = client.resolve_to_addrs(domain, &self.addresses_of(domain).await);
            }
            let response = client.build()?.execute(request).await?;
            let mut answer = http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            *answer.body_mut() =
                read_body(response, MAX_TOKEN_RESPONSE_BYTES).await?.ok_or("the answer is too long")?;
            Ok(answer)
        })
    }
}
