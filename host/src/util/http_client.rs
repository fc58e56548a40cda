//! What every HTTP client starts from.

use std::time::Duration;

use reqwest::{Client, ClientBuilder};
use url::Url;

use super::tls::install_tls;

/// Node and uvicorn close an idle connection after five seconds. A request that crossed with that
/// would have an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) fn builder_for(url: &Url) -> ClientBuilder {
    install_tls();
    let builder = Client::builder().pool_idle_timeout(IDLE_TIMEOUT);
    // Saves loading the system's certificates, which a small container may not have.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}
