//! The URLs and methods that a `fetch` entry grants.

use std::fmt;

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// A name that `Url` takes for a host, to stand for `*` while a pattern is parsed.
const ANY: &str = "any-host.invalid";
/// No server decodes a path more often.
const MAX_DECODINGS: usize = 4;

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct UrlGrant {
    prefixes: Vec<Prefix>,
    pub methods: Vec<String>,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
struct Prefix {
    scheme: String,
    /// `*`, `*.name`, or a host.
    host: String,
    port: Option<u16>,
    path: String,
}

/// How a grant covers a URL. A greater one is a closer fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cover {
    /// Without a wildcard, so that it may be a private one.
    pub names_the_host: bool,
    length: usize,
}

impl UrlGrant {
    pub fn parse(patterns: &[String], methods: &[String]) -> anyhow::Result<Self> {
        let mut granted = vec!["GET".to_owned(), "HEAD".to_owned()];
        if !methods.is_empty() {
            let listed: Vec<String> =
                methods.iter().map(|method| method.trim().to_ascii_uppercase()).collect();
            ensure!(
                listed.iter().all(|method| METHODS.contains(&method.as_str())),
                "`methods` takes only {}",
                METHODS.join(", ")
            );
            let has = |method: &str| listed.iter().any(|listed| listed == method);
            let is_granted = |method: &&str| has(method) || *method == "HEAD" && has("GET");
            granted = METHODS.into_iter().filter(is_granted).map(Into::into).collect();
        }
        ensure!(!patterns.is_empty(), "its `fetch` lists no address");
        let prefixes =
            patterns.iter().map(|pattern| Prefix::parse(pattern)).collect::<anyhow::Result<_>>()?;
        Ok(Self { prefixes, methods: granted })
    }

    pub fn cover(&self, url: &Url) -> Option<Cover> {
        self.prefixes.iter().filter_map(|prefix| prefix.cover(url)).max()
    }

    pub fn allows(&self, method: &str) -> bool {
        self.methods.iter().any(|granted| granted == method)
    }

    pub fn has_any_host(&self) -> bool {
        self.prefixes.iter().any(|prefix| prefix.host == "*")
    }

    pub fn urls(&self) -> Vec<String> {
        self.prefixes.iter().map(ToString::to_string).collect()
    }
}

impl fmt::Display for UrlGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.urls().join(" "), self.methods.join(","))
    }
}

impl Prefix {
    fn parse(pattern: &str) -> anyhow::Result<Self> {
        const FORM: &str = "its `fetch` must be an address such as `https://wiki.example/api/`, `https://*.example.com` or `https://*`";
        let pattern = pattern.trim();
        let pattern = pattern.strip_suffix("/*").filter(|rest| !rest.ends_with('/')).unwrap_or(pattern);
        let url = Url::parse(&pattern.replacen("://*", &format!("://{ANY}"), 1)).ok().context(FORM)?;
        let host = host_of(&url).context(FORM)?.replacen(ANY, "*", 1);
        let is_plain = |text: &str| !text.contains('*');
        ensure!(matches!(url.scheme(), "http" | "https") && is_plain(url.path()), FORM);
        ensure!(host == "*" || is_plain(host.strip_prefix("*.").unwrap_or(&host)), FORM);
        ensure!(
            url.query().is_none() && !has_login(&url),
            "its `fetch` has a query or a login; put those in `query` or `headers`"
        );
        Ok(Self { scheme: url.scheme().into(), host, port: url.port(), path: url.path().into() })
    }

    fn cover(&self, url: &Url) -> Option<Cover> {
        let host = host_of(url)?;
        let suffix = self.host.strip_prefix('*');
        let below = url.path().strip_prefix(self.path.trim_end_matches('/'))?;
        let covers = (url.scheme(), url.port()) == (&self.scheme, self.port)
            && suffix.map_or(host == self.host, |suffix| host.ends_with(suffix))
            && (below.is_empty() || below.starts_with('/'))
            && !has_login(url)
            && (self.path == "/" || !may_climb(below));
        covers.then(|| Cover { names_the_host: suffix.is_none(), length: self.host.len() + self.path.len() })
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port.map_or(String::new(), |port| format!(":{port}"));
        write!(f, "{}://{}{port}{}", self.scheme, self.host, self.path)
    }
}

fn host_of(url: &Url) -> Option<&str> {
    Some(url.host_str()?.trim_end_matches('.'))
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Servers differ in whether they decode `%2F`, take `\` for `/` or drop `;…` before they resolve `..`.
pub(crate) fn may_climb(path: &str) -> bool {
    let decode = |path: String, _| percent_decode_str(&path).decode_utf8_lossy().into_owned();
    let decoded = (0..MAX_DECODINGS).fold(path.to_owned(), decode);
    decoded.split(['/', '\\']).any(|segment| segment.split([';', '\0']).next().map(str::trim) == Some(".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, url: &str) -> bool {
        UrlGrant::parse(&[pattern.into()], &[]).unwrap().cover(&url.parse().unwrap()).is_some()
    }

    #[test]
    fn covers_what_is_below_it_however_that_is_spelt() {
        for pattern in ["https://wiki.example/api/", "https://wiki.example/api", "https://wiki.example/api/*"]
        {
            for path in ["/api", "/api/", "/api/a%2Fb?next=../x", "/x/../api/a..b", ".:443/api/a"] {
                assert!(covers(pattern, &format!("https://WIKI.example{path}")), "{pattern} {path}");
            }
            let outside = "/apiary /api/../x /api/%2e%2e/x /api/..%2fx /api/..%5cx /api/..;/x /api/%252e%252e/x \
                /api\\..\\x :444/api/ .other.example/api/ @other.example/api/";
            for path in outside.split(' ') {
                assert!(!covers(pattern, &format!("https://wiki.example{path}")), "{pattern} {path}");
            }
            assert!(
                !covers(pattern, "http://wiki.example/api/")
                    && !covers(pattern, "https://a@wiki.example/api/")
            );
        }
    }

    #[test]
    fn a_wildcard_stands_for_whole_labels() {
        assert!(
            covers("https://*.example.com", "https://a.b.example.com/x")
                && covers("https://*", "https://a.example/")
        );
        for url in ["https://example.com/", "https://badexample.com/", "https://a.example.com:8443/"] {
            assert!(!covers("https://*.example.com", url), "{url}");
        }
        for pattern in [
            "*",
            "wiki.example",
            "https://*example.com",
            "https://a.*.com",
            "https://a.example/*/b",
            "ftp://a.example",
        ] {
            assert!(UrlGrant::parse(&[pattern.into()], &[]).is_err(), "{pattern}");
        }
    }
}
