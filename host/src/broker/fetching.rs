//! What `fetch()` and `urllib.request` need: the server whose grant covers a URL, and privacy in encoded text.

use base64::prelude::*;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde_json::Value;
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

    pub(super) fn urls_of(&self, server: &super::Server) -> Vec<String> {
        server.url_grant().iter().flat_map(|grant| grant.urls()).map(|url| self.broker.redact(&url)).collect()
    }

    /// A body that is text may come as base64, for its encoding or its type, and nothing would be found in that.
    pub(super) fn scrub_encoded_text(&self, result: &mut Value, server: &str) -> Result<(), Failure> {
        let decode = |(charset, blob): (&str, &'static str)| {
            let encoding = Encoding::for_label(result.pointer(charset)?.as_str()?.as_bytes())?;
            let bytes = BASE64_STANDARD.decode(result.pointer(blob)?.as_str()?).ok()?;
            Some((blob, encoding, encoding.decode_without_bom_handling(&bytes).0.into_owned()))
        };
        let places = [
            ("/content/0/resource/charset", "/content/0/resource/blob"),
            ("/charset", "/structuredContent/result/base64"),
        ];
        let Some((blob, encoding, text)) = places.into_iter().find_map(decode) else { return Ok(()) };
        let scrubbed =
            self.broker.masker.mask_text(&self.broker.redactor().redact_text(&text), server, &self.vault)?;
        if scrubbed != text
            && let Some(blob) = result.pointer_mut(blob)
        {
            let bytes: Vec<u8> = match encoding {
                _ if encoding == UTF_16LE => scrubbed.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ if encoding == UTF_16BE => scrubbed.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                _ => encoding.encode(&scrubbed).0.into_owned(),
            };
            *blob = BASE64_STANDARD.encode(bytes).into();
        }
        Ok(())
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

/// Of the arguments of a fetch: its URL, and its body if that is a form.
pub(super) fn percent_encoded_parts(arguments: &mut Value) -> impl Iterator<Item = &mut Value> {
    let is_form = |(name, value): (&String, &Value)| {
        name.eq_ignore_ascii_case("content-type")
            && value.as_str().is_some_and(|value| value.contains("urlencoded"))
    };
    let has_form = arguments["headers"].as_object().into_iter().flatten().any(is_form);
    let fields = arguments.as_object_mut().into_iter().flatten();
    fields.filter(move |(key, _)| *key == "url" || *key == "body" && has_form).map(|(_, value)| value)
}
