//! Sending a request for one entry: its credentials, its bounds at every redirect, and retries of reads.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LINK,
    LOCATION, RANGE, SET_COOKIE, VIA,
};
use reqwest::{Client, Method, StatusCode, redirect};
use url::{Url, form_urlencoded};

use super::answer::Answer;
use super::body::Body;
use super::{headers, invalid, is_read};
use crate::config::Remote;
use crate::source::net::{self, PublicOnly};
use crate::source::oauth::{Authenticator, Endpoints, Keyring};
use crate::source::{UpstreamOptions, unavailable};
use crate::tool::{Caller, Failure, FailureKind, Secret, TraceContext};
use crate::util::retry_after::retry_after;
use crate::util::sync::lock;

const MAX_REDIRECTS: usize = 10;
const MIN_KEY_BYTES: usize = 8;
const MAX_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A server that wants a longer pause gets no retry. The script is told, and can decide.
const MAX_PAUSE: Duration = Duration::from_mins(1);

pub(super) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
    pub follows_redirects: bool,
    pub only_reads: bool,
}

/// How far a request is trusted.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reach {
    pub private_addresses: bool,
    pub credentials: bool,
}

/// `None` for a request that must not be made.
pub(super) type Bounds<'a> = &'a (dyn Fn(&Method, &Url) -> Option<Reach> + Sync);

pub(super) struct Endpoint {
    name: String,
    pub remote: Remote,
    pub keyring: Arc<Keyring>,
    pub max_bytes: usize,
    /// Made on first use, for each kind of address.
    clients: Mutex<HashMap<[bool; 3], Client>>,
    authenticator: OnceLock<Authenticator>,
}

impl Endpoint {
    pub fn new(name: &str, remote: &Remote, options: &UpstreamOptions) -> Self {
        Self {
            name: name.to_owned(),
            remote: remote.clone(),
            keyring: options.keyring(),
            max_bytes: options.max_message_bytes,
            clients: Mutex::default(),
            authenticator: OnceLock::new(),
        }
    }

    /// From now on requests carry a token, if the entry has `oauth`.
    pub fn use_oauth(&self, endpoints: &Endpoints) -> Result<(), Failure> {
        if self.authenticator.get().is_none() && self.remote.oauth.is_set() {
            self.authenticator.set(Authenticator::open(&self.remote, endpoints, &self.keyring)?).ok();
        }
        Ok(())
    }

    pub async fn check_login(&self) -> Result<(), Failure> {
        match self.authenticator.get() {
            Some(authenticator)
                if authenticator.token().await?.is_none() && authenticator.renew(None).await?.is_none() =>
            {
                Err(self.keyring.needs_login(&self.name, "needs a login"))
            }
            _ => Ok(()),
        }
    }

    pub fn has_credentials(&self) -> bool {
        !self.remote.headers.is_empty() || !self.remote.query.is_empty() || self.remote.oauth.is_set()
    }

    pub fn sets(&self, header: &HeaderName) -> bool {
        self.remote.headers.keys().any(|ours| ours.eq_ignore_ascii_case(header.as_str()))
    }

    /// The first request must be in bounds. A redirect that is not is the answer.
    pub async fn send(
        &self,
        mut request: Request,
        bounds: Bounds<'_>,
        caller: &dyn Caller,
        max_bytes: usize,
    ) -> Result<Answer, Failure> {
        self.refuse_replacing(&request)?;
        let mut reach =
            bounds(&request.method, &request.url).ok_or_else(|| unavailable("may not be sent there"))?;
        let mut has_written = false;
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.send_patiently(&request, reach, caller, max_bytes).await;
            let mut answer = answer
                .map_err(|failure| if has_written { failure.with_unknown_outcome() } else { failure })?;
            answer.follows_a_write = has_written;
            let next = redirected(&request, &answer).filter(|_| request.follows_redirects);
            let Some((next_reach, next)) =
                next.and_then(|next| Some((bounds(&next.method, &next.url)?, next)))
            else {
                return Ok(answer);
            };
            has_written |= !request.only_reads && next.only_reads;
            (request, reach) = (next, next_reach);
        }
        Err(unavailable(format!("redirected more than {MAX_REDIRECTS} times")).with_unknown_outcome())
    }

    async fn send_patiently(
        &self,
        request: &Request,
        reach: Reach,
        caller: &dyn Caller,
        max_bytes: usize,
    ) -> Result<Answer, Failure> {
        let authenticator = self.authenticator.get().filter(|_| reach.credentials);
        let mut token = match authenticator {
            Some(authenticator) => authenticator.token().await?,
            None => None,
        };
        let (may_repeat, mut retries, mut has_renewed) = (request.only_reads, 0, false);
        loop {
            let mut answer = self.send_once(request, reach, token.as_ref(), max_bytes).await?;
            match (answer.status, authenticator) {
                (StatusCode::UNAUTHORIZED, Some(authenticator)) if !has_renewed => {
                    (token, has_renewed) = (authenticator.renew(token).await?, true);
                    if token.is_none() {
                        return Err(self.keyring.needs_login(&self.name, "needs a login"));
                    }
                    answer.hint = Some("the token has been renewed, so the call can be made again".into());
                }
                (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, _) if may_repeat => {
                    let pause = retry_after(&answer.headers).unwrap_or(FIRST_PAUSE * 2u32.pow(retries));
                    if retries == MAX_RETRIES || pause > MAX_PAUSE {
                        return Ok(answer);
                    }
                    retries += 1;
                    caller.progress(&format!(
                        "HTTP {}; trying again in {} s",
                        answer.status,
                        pause.as_secs()
                    ));
                    tokio::time::sleep(pause).await;
                }
                _ => return Ok(answer),
            }
            if !may_repeat {
                return Ok(answer);
            }
        }
    }

    async fn send_once(
        &self,
        request: &Request,
        reach: Reach,
        token: Option<&Secret>,
        max_bytes: usize,
    ) -> Result<Answer, Failure> {
        let (mut url, mut headers) = (request.url.clone(), request.headers.clone());
        // Without it many servers answer 411.
        if matches!(request.body, Body::Empty)
            && [Method::POST, Method::PUT, Method::PATCH].contains(&request.method)
        {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        if reach.credentials {
            for (name, value) in &net::secret_headers(&self.remote)? {
                if name != CONTENT_TYPE || !matches!(request.body, Body::Multipart(_)) {
                    headers.entry(name).or_insert_with(|| value.clone());
                }
            }
            for (name, value) in &self.remote.query {
                if !url.query_pairs().any(|(key, given)| key == *name && given == value.expose()) {
                    url.query_pairs_mut().append_pair(name, value.expose());
                }
            }
        }
        // A part of a compressed body cannot be unpacked.
        let encoding = if headers.contains_key(RANGE) { "identity" } else { "gzip" };
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static(encoding));
        let mut sending = self.client(&url, reach)?.request(request.method.clone(), url).headers(headers);
        // A host that only a wildcard grants is a stranger to the trace.
        for (name, value) in
            TraceContext::of_call().filter(|_| reach.private_addresses).iter().flat_map(TraceContext::fields)
        {
            sending = sending.header(name, value);
        }
        if let Some(token) = token {
            sending = sending.bearer_auth(token.expose());
        }
        let response =
            request.body.attach(sending.header(VIA, &*net::VIA))?.send().await.map_err(|error| {
                let outcome_unknown = !error.is_connect() && !error.is_builder();
                Failure { outcome_unknown, ..net::unanswered(&request.url, error) }
            })?;
        let answer = Answer::read(response, request.url.clone(), max_bytes).await;
        answer.map(|answer| self.without_credentials(answer)).map_err(Failure::with_unknown_outcome)
    }

    fn client(&self, url: &Url, reach: Reach) -> Result<Client, Failure> {
        if !reach.private_addresses && net::address_in(url).is_some_and(|address| !net::is_public(address)) {
            let origin = url.origin().ascii_serialization();
            return Err(Failure::new(
                FailureKind::Denied,
                format!("may not reach {origin}: {}", net::NOT_PUBLIC),
            ));
        }
        let kind = [reach.private_addresses, net::is_loopback(url), url.scheme() == "http"];
        if let Some(client) = lock(&self.clients).get(&kind) {
            return Ok(client.clone());
        }
        let mut builder = net::builder_for(url).redirect(redirect::Policy::none());
        if !reach.private_addresses {
            // A proxy would look the name up itself, unchecked.
            builder = builder.dns_resolver(PublicOnly).no_proxy();
        }
        let client = net::build(builder)?;
        Ok(lock(&self.clients).entry(kind).or_insert(client).clone())
    }

    fn refuse_replacing(&self, request: &Request) -> Result<(), Failure> {
        let oauth = self.remote.oauth.is_set().then(|| AUTHORIZATION.to_string());
        let ours: Vec<String> =
            self.remote.headers.keys().map(|name| headers::fold(name)).chain(oauth).collect();
        let mut names = request.headers.keys().map(ToString::to_string);
        let header = names.find(|name| ours.contains(&headers::fold(name)) && !headers::names_a_format(name));
        let key = || {
            let mut pairs = request.url.query_pairs();
            pairs.find(|(key, value)| self.would_replace(key, value)).map(|(key, _)| key.into_owned())
        };
        match header.or_else(key) {
            Some(name) => Err(invalid(format!(
                "`{name}` is set by the config, and added to every request; leave it out"
            ))),
            None => Ok(()),
        }
    }

    fn would_replace(&self, key: &str, value: &str) -> bool {
        self.remote.query.iter().any(|(name, ours)| {
            name.eq_ignore_ascii_case(key)
                && (may_be_a_key(name, ours) || (key, value) != (name, ours.expose()))
        })
    }

    /// A link to the next page repeats the query, and would be refused with a redacted key in it.
    fn without_credentials(&self, mut answer: Answer) -> Answer {
        let is_plain = |name: &String| headers::names_a_format(name) || headers::fold(name) == "user-agent";
        let Remote { headers, query, oauth, .. } = &self.remote;
        if oauth.is_set() || !query.is_empty() || !headers.keys().all(is_plain) {
            answer.headers.remove(SET_COOKIE);
        }
        let links = answer.headers.iter_mut().filter(|(name, _)| [LINK, LOCATION].contains(name));
        for (_, link) in links {
            let text = self.without_query_keys(&String::from_utf8_lossy(link.as_bytes()), "");
            *link = HeaderValue::try_from(text).unwrap_or_else(|_| link.clone());
        }
        if let (false, Ok(text)) = (self.remote.query.is_empty(), str::from_utf8(&answer.body)) {
            let host = regex::escape(answer.url.host_str().unwrap_or_default());
            answer.body =
                self.without_query_keys(text, &format!(r#"https?:[\\/]+{host}(?:[:\\/][^\s"<>]*?)?"#)).into();
        }
        answer
    }

    /// In each link whose start matches the pattern.
    fn without_query_keys(&self, text: &str, start: &str) -> String {
        let pairs = self.remote.query.iter().filter(|(name, value)| may_be_a_key(name, value)).map(
            |(name, value)| {
                form_urlencoded::Serializer::new(String::new()).append_pair(name, value.expose()).finish()
            },
        );
        pairs.fold(text.to_owned(), |text, pair| {
            if !text.contains(&pair) {
                return text;
            }
            let pattern =
                regex::Regex::new(&format!(r"({start}[?&]){}(&|[^\w%.~+-]|$)", regex::escape(&pair)));
            let rest = |found: &regex::Captures| {
                if &found[2] == "&" {
                    found[1].to_owned()
                } else {
                    format!("{}{}", &found[1][..found[1].len() - 1], &found[2])
                }
            };
            pattern.map(|pattern| pattern.replace_all(&text, rest).into_owned()).unwrap_or(text)
        })
    }
}

/// As opposed to a setting, such as `format=json`.
fn may_be_a_key(name: &str, value: &Secret) -> bool {
    let name = name.to_ascii_lowercase();
    value.expose().len() >= MIN_KEY_BYTES
        || ["auth", "key", "pass", "secret", "token"].iter().any(|word| name.contains(word))
}

/// The request that a browser would make next.
fn redirected(request: &Request, answer: &Answer) -> Option<Request> {
    let keeps_method = match answer.status.as_u16() {
        307 | 308 => true,
        303 => request.only_reads,
        // A browser would turn a POST into a GET, and a write that was never made would seem to succeed.
        301 | 302 if is_read(request.method.as_str()) => true,
        _ => return None,
    };
    let url = request.url.join(answer.headers.get(LOCATION)?.to_str().ok()?).ok()?;
    let mut headers =
        if url.origin() == request.url.origin() { request.headers.clone() } else { HeaderMap::new() };
    if !keeps_method {
        headers.remove(CONTENT_TYPE);
    }
    let (method, body) = if keeps_method {
        (request.method.clone(), request.body.clone())
    } else {
        (Method::GET, Body::Empty)
    };
    Some(Request {
        method,
        url,
        headers,
        body,
        follows_redirects: true,
        only_reads: request.only_reads || !keeps_method,
    })
}
