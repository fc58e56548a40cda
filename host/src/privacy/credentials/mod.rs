//! Finds the credentials in a server's entry.
//!
//! Redacting too much corrupts results, so a value is judged by three things together: its name, what it
//! looks like, and whether the user took care to keep it out of the config.

mod look;
mod name;
mod spellings;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::*;
use percent_encoding::percent_decode_str;
use regex::Regex;

use self::look::Look;
use self::name::Name;
pub(super) use self::spellings::spellings;
use crate::config::{Api, Document, Fetch, ServerConfig, Substitution, Transport};
use crate::tool::Secret;

/// Shorter values, such as `true` or `admin`, also occur in ordinary results.
pub(super) const MIN_SECRET_CHARS: usize = 8;
const MIN_LABELLED_CHARS: usize = 4;

#[derive(Default)]
pub(super) struct Credentials {
    /// Redacted wherever they occur.
    pub secrets: BTreeSet<String>,
    /// Names and their passwords, which are too short or too ordinary to redact without the name before them.
    pub labelled: BTreeSet<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Written in the config.
    Literal,
    /// From a variable or a file, or sent as an authorisation.
    Guarded,
}

pub(super) fn find(servers: &[ServerConfig]) -> Credentials {
    let mut found = Credentials::default();
    for server in servers {
        let mut search = Search { substitutions: &server.substitutions, found: &mut found };
        match &server.transport {
            Transport::Stdio(launch) => {
                launch.env.iter().for_each(|(name, value)| search.named(name, value.expose()));
                // A proxy's address may hold a login, and need not have a scheme.
                for (name, address) in &launch.inherited {
                    if name.to_lowercase().ends_with("_proxy") {
                        let address = address.expose();
                        let scheme = if address.contains("://") { "" } else { "http://" };
                        search.within(Name::Reference, &format!("{scheme}{address}"));
                    }
                }
                let mut flag = "";
                for argument in launch.args.iter().map(Secret::expose) {
                    let is_flag = argument.starts_with('-');
                    search.named(if is_flag { "" } else { flag }, argument);
                    flag = if is_flag && !argument.contains('=') { argument } else { "" };
                }
            }
            Transport::Remote(remote)
            | Transport::OpenApi(Api { remote, .. })
            | Transport::Fetch(Fetch { remote, .. }) => {
                if let Transport::OpenApi(Api { document: Document::Url(url), .. }) = &server.transport {
                    search.within(Name::Neutral, url.expose());
                }
                for (name, value) in remote.headers.iter().chain(&remote.query) {
                    search.named(name, value.expose());
                    // An API's entry has a key for no other purpose, and many APIs echo requests.
                    if !matches!(server.transport, Transport::Remote(_))
                        && matches!(Name::of(name), Name::Secret | Name::Suggestive)
                    {
                        search.authorisation(value.expose());
                    }
                }
                search.within(Name::Neutral, remote.url.expose());
                remote.oauth.client_secret.iter().for_each(|secret| search.authorisation(secret.expose()));
            }
            Transport::Broken(_) => {}
        }
    }
    found
}

fn is_secret(name: Name, look: Look, origin: Origin) -> bool {
    let is_guarded = origin == Origin::Guarded;
    match (name, look) {
        (_, Look::Issued) => true,
        (_, Look::Path | Look::Public) | (Name::Reference, _) => false,
        (Name::Secret, Look::Word) => is_guarded,
        (Name::Secret, _) => true,
        (Name::Suggestive, _) => !matches!(look, Look::Word | Look::Words | Look::Url),
        (Name::Neutral, Look::Random) => true,
        (Name::Neutral, Look::Hex) | (Name::Missing, Look::Random) => is_guarded,
        (Name::Neutral | Name::Missing, _) => false,
    }
}

/// The search of one entry.
struct Search<'a> {
    substitutions: &'a [Substitution],
    found: &'a mut Credentials,
}

impl Search<'_> {
    fn named(&mut self, label: &str, value: &str) {
        if label.eq_ignore_ascii_case("cookie") {
            for (cookie, value) in value.split(';').filter_map(|pair| pair.split_once('=')) {
                self.judge(Name::of(cookie).or(Name::Suggestive), value);
            }
        }
        if label.to_ascii_lowercase().ends_with("authorization") {
            self.authorisation(value);
        }
        self.labelled(label, Name::of(label), value);
        self.within(Name::of(label), value);
    }

    fn labelled(&mut self, label: &str, name: Name, value: &str) {
        let value = value.trim();
        if self.judge(name, value) || name != Name::Secret || value.starts_with("${") {
            return;
        }
        if value.chars().count() >= MIN_LABELLED_CHARS
            && !matches!(Look::of(value), Look::Path | Look::Public)
        {
            self.found.labelled.insert((label.trim_start_matches('-').to_owned(), value.to_owned()));
        }
    }

    /// Looks inside a URL, a connection string, a header line or a JSON object, whose own name is `outer`.
    fn within(&mut self, outer: Name, text: &str) {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([A-Za-z][A-Za-z0-9_-]*)["']? *[=:] *(["']?)"#).expect("a valid pattern")
        });
        for Substitution { name, value } in self.substitutions {
            let value = value.expose();
            let Some((before, _)) = text.split_once(value) else { continue };
            let outer = match outer {
                // Judged below, by its own label.
                _ if before.ends_with('=') => Name::Reference,
                // A part of a secret need not be one, such as the host in a webhook's URL.
                Name::Secret if value != text => Name::Suggestive,
                _ => outer,
            };
            self.judge(Name::of(name).or(outer), value);
        }
        if !text.contains(['=', ':', ' ']) {
            return;
        }
        for label in LABEL.captures_iter(text) {
            let (name, rest) = (Name::of(&label[1]), &text[label.get_match().end()..]);
            if rest.starts_with("//") {
                continue;
            }
            let value = match label[2].chars().next() {
                Some(quote) => rest.split(quote).next(),
                None => rest.split(['&', ';', ' ']).next(),
            };
            let name = if outer == Name::Reference && name == Name::Neutral { outer } else { name };
            let value = value.unwrap_or(rest);
            if !is_scheme(value) {
                self.labelled(&label[1], name, value);
            }
            if name == Name::Secret && text[..label.get_match().start()].trim_start_matches('-').is_empty() {
                self.judge(name, rest);
            }
        }
        let words: Vec<_> = text.split([' ', '"', '\'']).collect();
        for pair in words.windows(2) {
            let scheme = pair[0].rsplit([':', '=']).next().unwrap_or_default();
            if scheme.eq_ignore_ascii_case("bearer") {
                self.authorisation(pair[1]);
            } else if scheme.eq_ignore_ascii_case("basic") {
                self.basic_login(pair[1]);
            } else if pair[0].starts_with("--") && !pair[0].contains('=') && !pair[1].starts_with('-') {
                self.labelled(pair[0], Name::of(pair[0]), pair[1]);
            } else {
                self.judge(Name::Missing, pair[1]);
            }
        }
        for after_scheme in text.split("://").skip(1) {
            self.url(outer, after_scheme.split([' ', '"', '\'', '?', '#']).next().unwrap_or_default());
            // A password need not be escaped as a URL asks.
            let authority = after_scheme.split(['/', ' ']).next().unwrap_or_default();
            if let Some((login, _)) = authority.rsplit_once('@') {
                self.url_login(login);
            }
        }
    }

    /// A hosted MCP server's address often has its key in the path. Other URLs have ids there.
    fn url(&mut self, outer: Name, host_and_path: &str) {
        let is_server = host_and_path.split(['.', '/']).any(|part| matches!(part, "mcp" | "sse"));
        let name = match outer {
            _ if is_server => Name::Neutral,
            Name::Reference => Name::Reference,
            _ => Name::Missing,
        };
        for segment in host_and_path.split('/').skip(1) {
            self.judge(name, segment);
        }
    }

    fn url_login(&mut self, login: &str) {
        let Some((user, password)) = login.split_once(':') else {
            self.judge(Name::Suggestive, login);
            return;
        };
        // `postgres:postgres@` must not blank that word wherever it occurs.
        if !password.is_empty() && (password == user || !self.judge(Name::Secret, password)) {
            self.found.secrets.insert(format!("{login}@"));
        }
        // Some services take a token as the user's name.
        self.judge(Name::Missing, user);
    }

    fn basic_login(&mut self, encoded: &str) {
        if let Ok(Ok(login)) = BASE64_STANDARD.decode(encoded).map(String::from_utf8)
            && let Some((user, password)) = login.split_once(':')
        {
            self.insert(encoded);
            self.authorisation(password);
            self.judge(Name::Neutral, user);
        }
    }

    /// What is sent to prove who we are is a secret, however plain it looks.
    fn authorisation(&mut self, value: &str) {
        let value = value.trim();
        let token = match value.split_once(' ') {
            Some((_, token)) if !token.contains(' ') => token,
            _ => value,
        };
        if Look::of(token) != Look::Public {
            self.insert(token);
        }
    }

    /// Whether the value is from now on redacted wherever it occurs.
    fn judge(&mut self, name: Name, value: &str) -> bool {
        let value = value.trim();
        let (name, origin) =
            match self.substitutions.iter().find(|known| known.value.expose().trim() == value) {
                Some(known) => (name.or(Name::of(&known.name)), Origin::Guarded),
                None => (name, Origin::Literal),
            };
        if !is_secret(name, Look::of(value), origin) {
            return false;
        }
        if let Some((scheme, _)) = value.split_once(' ')
            && is_scheme(scheme)
        {
            self.authorisation(value);
        }
        self.insert(value)
    }

    fn insert(&mut self, secret: &str) -> bool {
        // A variable that the server expands itself is still a placeholder here.
        if secret.chars().count() < MIN_SECRET_CHARS || secret.starts_with("${") {
            return false;
        }
        self.found.secrets.insert(secret.to_owned());
        let decoded = percent_decode_str(secret).decode_utf8().unwrap_or_default();
        if decoded.chars().count() >= MIN_SECRET_CHARS {
            self.found.secrets.insert(decoded.into_owned());
        }
        true
    }
}

/// The word before the credential in an `Authorization` header.
fn is_scheme(word: &str) -> bool {
    name::is_among(word, "apikey basic bearer bot key token")
}
