//! The HTTP client that every remote source uses.
//!
//! Invariant: no message built here quotes a URL, which may hold a credential.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Response, StatusCode, redirect};
use url::{Host, Url};

use super::unavailable;
use crate::config::Remote;
use crate::tool::Failure;
use crate::util::http_client;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

const MAX_REDIRECTS: usize = 5;

pub(super) const NOT_PUBLIC: &str =
    "it is a private or loopback address, which only an entry that names it may reach";

/// Marks this process's requests, so that it knows one that comes back to it.
pub(crate) static VIA: LazyLock<String> =
    LazyLock::new(|| format!("1.1 wasm-exec-{}", hex::encode(crate::util::disk::random_bytes::<8>())));

pub(super) fn parse_url(remote: &Remote) -> Result<Url, Failure> {
    let url = Url::parse(remote.url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| unavailable("cannot be used: its `url` is not an http or https address"))
}

pub(super) fn secret_headers(remote: &Remote) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    for (name, value) in &remote.headers {
        let (Ok(key), Ok(mut value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value.expose().trim()))
        else {
            return Err(unavailable(format!("cannot be used: HTTP does not allow its header `{name}`")));
        };
        value.set_sensitive(true);
        headers.insert(key, value);
    }
    Ok(headers)
}

pub(super) fn address_in(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.domain() {
        Some(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => address_in(url).is_some_and(|address| address.is_loopback() || address.is_unspecified()),
    }
}

/// Whether it is an address of the internet at large, by IANA's special-purpose registries.
pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(std::net::Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, ..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// The addresses that it checks are the very ones connected to, so a name cannot change in between.
pub(super) struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<SocketAddr> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() { Err(NOT_PUBLIC.into()) } else { Ok(Box::new(public.into_iter()) as Addrs) }
        })
    }
}

pub(super) fn client_for(url: &Url) -> Result<Client, Failure> {
    build(builder_for(url))
}

pub(super) fn build(builder: ClientBuilder) -> Result<Client, Failure> {
    builder
        .build()
        .map_err(|error| unavailable(format!("cannot be reached without TLS set up: {}", root_cause(error))))
}

pub(super) fn builder_for(url: &Url) -> ClientBuilder {
    // Any other redirect would drop the body, or hand our headers to another host.
    let redirects = redirect::Policy::custom(|attempt| {
        let keeps_body =
            matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if keeps_body && same_origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let builder = http_client::builder_for(url)
        .user_agent(concat!("wasm-exec/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A gateway that compresses an event stream holds its events back.
        .no_gzip()
        .redirect(redirects);
    // A proxy would be handed our credentials, and would look for the server on its own machine.
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// For a request that got no response.
pub(super) fn unanswered(url: &Url, error: reqwest::Error) -> Failure {
    let what = if error.is_connect() { "cannot be reached" } else { "did not answer" };
    unavailable(format!("{what} at {}: {}", url.origin().ascii_serialization(), root_cause(error)))
}

/// Whether the status turns a request away for its address, its form or its sender, before any tool
/// runs. A 302, a 400 or a 409 is as readily given after the work, and a 408 or a 499 by a proxy that gave up.
pub(super) fn proves_nothing_ran(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 307 | 308 | 401 | 403..=407 | 411 | 413..=415 | 421 | 426 | 428 | 429 | 431)
}

/// `None` if it is longer than `max_bytes`.
pub(super) async fn read_body(mut response: Response, max_bytes: usize) -> Result<Option<Vec<u8>>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        if chunk.len() > max_bytes - body.len() {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

pub(super) fn broke_off(error: reqwest::Error) -> Failure {
    unavailable(format!("broke off its answer: {}", root_cause(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_this_machine_by_each_of_its_names() {
        let is_local = |host: &str| is_loopback(&format!("http://{host}/mcp").parse().unwrap());
        let local = [
            "localhost",
            "LOCALHOST.",
            "app.localhost",
            "127.0.0.2",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "0.0.0.0",
        ];
        assert!(local.into_iter().all(is_local));
        assert!(!["localhost.example.com", "notlocalhost", "192.0.2.1"].into_iter().any(is_local));
    }

    #[test]
    fn tells_public_addresses_from_the_rest() {
        let public = |address: &str| is_public(address.parse().unwrap());
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.1 172.31.0.1 192.168.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1:: 2001::1 fc00::1 fe80::1 ff02::1";
        assert_eq!(private.split(' ').find(|address| public(address)), None);
        assert!("11.0.0.1 100.128.0.1 172.32.0.1 2600::1 64:ff9b::b00:1".split(' ').all(public));
    }
}
