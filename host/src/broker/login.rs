//! Logging in to a server: on request, or when a user's call finds that they have not yet.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{Access, Broker, Server};
use crate::discovery::resolve_server;
use crate::store::owner_id;
use crate::tool::{Browser, Failure, FailureKind};
use crate::world::Call;

const MAX_LOGIN_WAIT: Duration = Duration::from_mins(5);
const LOGIN_POLL: Duration = Duration::from_secs(1);

impl Broker {
    /// Gives the number of tools that the login leads to.
    pub async fn log_in(&self, name: &str, browser: &dyn Browser) -> Result<usize, Failure> {
        let server = self.server_named(name)?;
        let explain = |context: &str, failure: Failure| Failure {
            message: self.redact(&format!("{context}: {failure}")),
            ..failure
        };
        server
            .source
            .log_in(browser)
            .await
            .map_err(|failure| explain(&format!("cannot log in to `{name}`"), failure))?;
        let tools = server.live_tools().await;
        Ok(tools.map_err(|failure| explain("the login is saved, but using it failed", failure))?.len())
    }

    pub fn server_named(&self, name: &str) -> Result<&Arc<Server>, Failure> {
        let message = || format!("the config has no server `{name}`; `wasm-exec doctor` lists them");
        self.servers
            .iter()
            .find(|server| server.name() == name)
            .ok_or_else(|| Failure::new(FailureKind::UnknownTool, message()))
    }
}

impl Access {
    /// Sends the person to the dashboard, which knows who they are. A link to the provider itself could be
    /// passed on, and would then tie another person's account to this user.
    pub(super) async fn offer_login(&self, call: &Call) {
        let (servers, Some(site), Some(_)) =
            (&self.broker.servers, self.broker.site.get(), &self.broker.user)
        else {
            return;
        };
        let names: Vec<&str> = servers.iter().map(|server| server.name()).collect();
        let Some(server) = resolve_server(&call.server, &names)
            .ok()
            .map(|position| &servers[position])
            .filter(|server| server.is_per_user())
        else {
            return;
        };
        let is_needed = async || server.source.check_login().await.is_err_and(|failure| failure.needs_login);
        if !is_needed().await
            || !crate::util::sync::lock(&self.offered_logins).insert(server.name().to_owned())
        {
            return;
        }
        let url = format!(
            "{site}/#/tools?login={}",
            percent_encoding::utf8_percent_encode(server.name(), percent_encoding::NON_ALPHANUMERIC)
        );
        let message = format!("Log in to `{}` with your own account.", server.name());
        let asking = self.caller.elicit(json!({"mode": "url", "message": message, "url": url, "elicitationId": owner_id(self.run_id.clone() + &url)}));
        if asking.await.is_some_and(|answer| answer["action"] == "accept") {
            let waiting = async {
                while is_needed().await {
                    tokio::time::sleep(LOGIN_POLL).await;
                }
            };
            tokio::time::timeout(MAX_LOGIN_WAIT, waiting).await.ok();
        }
    }
}
