//! Finding the server whose grant covers a URL, for `fetch()` and `urllib.request`.

use url::Url;

use super::Access;
use crate::tool::{Failure, FailureKind};
use crate::util::text::clip;

impl Access {
    /// Each grant with the methods that the policy leaves it, as a model is told of them.
    pub fn url_grants(&self) -> Vec<String> {
        let describe = |server: &std::sync::Arc<super::Server>| {
            let (grant, tools) = (server.url_grant()?, server.known_tools()?);
            let allowed = tools.iter().filter(|tool| self.sees(server.name(), tool));
            let methods: Vec<String> = allowed.map(|tool| tool.name.to_ascii_uppercase()).collect();
            (!methods.is_empty()).then(|| format!("{} ({})", grant.urls().join(" "), methods.join(",")))
        };
        self.broker.servers.iter().filter_map(describe).map(|grant| self.broker.redact(&grant)).collect()
    }

    /// The closest fit. The server checks the request again when it is called.
    pub(super) fn server_granting(&self, method: &str, url: &str) -> Result<String, Failure> {
        let (method, shown) = (method.to_ascii_uppercase(), clip(url, 200));
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.ok_or_else(|| {
            Failure::new(FailureKind::InvalidArguments, format!("`{shown}` is not an http or https URL"))
        })?;
        let covering = self.broker.servers.iter().filter_map(|server| {
            let grant = server.url_grant()?;
            Some((grant.allows(&method), grant.cover(&parsed)?, server.name()))
        });
        let fix = match covering.max_by_key(|(allows, cover, _)| (*allows, *cover)) {
            Some((true, _, server)) => return Ok(server.to_owned()),
            Some((false, _, server)) => {
                format!("add \"{}\" to the `methods` of the server `{server}`", clip(&method, 20))
            }
            None => {
                let methods = if matches!(&*method, "GET" | "HEAD") {
                    String::new()
                } else {
                    format!(", \"methods\": [\"GET\", \"{}\"]", clip(&method, 20))
                };
                format!(
                    "add \"web\": {{\"fetch\": \"{}/\"{methods}}} under `mcpServers`",
                    parsed.origin().ascii_serialization()
                )
            }
        };
        let granted = match self.url_grants().join(", ") {
            granted if granted.is_empty() => "scripts have no network".to_owned(),
            granted => format!("only {} may be fetched", clip(&granted, 1000)),
        };
        let message = format!(
            "{} {shown} is not granted: {granted}. To grant it, ask the user to {fix} in the config",
            clip(&method, 20)
        );
        Err(Failure::new(FailureKind::Denied, message))
    }
}
