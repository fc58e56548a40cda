//! What passes between an upstream and the client beside calls: progress and questions, made safe, and roots.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Access, Broker};
use crate::privacy::Vault;
use crate::tool::{Caller, Roots};
use crate::util::sync::lock;
use crate::util::text::{clip, escape_controls};

struct Relay {
    broker: Arc<Broker>,
    server: String,
    caller: Arc<dyn Caller>,
}

impl Broker {
    pub fn set_roots(&self, roots: &Roots) {
        self.servers.iter().for_each(|server| server.source.set_roots(roots));
    }
}

impl Relay {
    /// Asks the person to open a page. We never fetch it.
    async fn show_page(&self, mut params: Value) -> Option<Value> {
        // A client hands it to the desktop, which would open a file or a program as readily.
        let url = Url::parse(params["url"].as_str()?)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let as_form = json!({
            "message": format!("{}\nOpen {url} in your browser, then accept.", params["message"].as_str()?),
            "requestedSchema": {"type": "object", "properties": {}},
        });
        params["url"] = url.as_str().into();
        // A client of 2025-11-25 needs one, and a later server gives none.
        if !params["elicitationId"].is_string() {
            params["elicitationId"] = hex::encode(Sha256::digest(url.as_str())).into();
        }
        let answer = match self.caller.elicit(params).await {
            Some(answer) => answer,
            // The server was told that pages can be shown, before it was known which client would call.
            None => self.caller.elicit(as_form).await?,
        };
        Some(json!({"action": answer["action"]}))
    }
}

impl Access {
    /// The same one for each call of a run, by which an upstream knows that they have one caller.
    pub(super) fn guarded_caller(&self, server: &str) -> Arc<dyn Caller> {
        let relay =
            || Relay { broker: self.broker.clone(), server: server.to_owned(), caller: self.caller.clone() };
        lock(&self.relays).entry(server.to_owned()).or_insert_with(|| Arc::new(relay())).clone()
    }
}

#[async_trait]
impl Caller for Relay {
    async fn elicit(&self, mut params: Value) -> Option<Value> {
        self.broker.redactor().redact(&mut params);
        // Named, so that an upstream's question cannot pass for one of our own approvals.
        let message = params.get_mut("message")?;
        *message = format!("{} asks: {}", self.server, escape_controls(message.as_str()?)).into();
        // It names a task or a progress token of the upstream's, which the client would take for one of ours.
        params.as_object_mut()?.shift_remove("_meta");
        if params["mode"] == "url" { self.show_page(params).await } else { self.caller.elicit(params).await }
    }

    fn progress(&self, message: &str) {
        // A client may show progress to the model.
        let masked =
            self.broker.masker.mask_text(&self.broker.redact(message), &self.server, &Vault::new(None));
        self.caller.progress(&escape_controls(&clip(&masked.unwrap_or_default(), 1000)));
    }

    fn request_id(&self) -> Option<u64> {
        self.caller.request_id()
    }
}
