//! Putting a broker together: for a config, and then for each of its users. What has not changed
//! since an earlier broker is taken over from it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::audit::Audit;
use super::knowledge::Knowledge;
use super::policy::Policy;
use super::rate::RateLimits;
use super::{Broker, Server};
use crate::config::{ServerConfig, Settings, User};
use crate::privacy::{Masker, Redactor, Vault};
use crate::skills::Skills;
use crate::store::outputs::Outputs;
use crate::store::{Home, Store};
use crate::tool::Secret;
use crate::util::sync::lock;

/// Where a broker keeps things, and where its users can log in.
#[derive(Clone)]
pub(crate) struct Hosting {
    pub home: Option<Home>,
    pub store: Store,
    /// The address of the dashboard, if there is one.
    pub site: Arc<OnceLock<String>>,
    /// They outlast a user's broker, which is given up when idle.
    users_rates: Arc<Mutex<HashMap<String, Arc<RateLimits>>>>,
}

impl Hosting {
    pub fn new(home: Option<Home>, store: Store) -> Self {
        Self { home, store, site: Arc::default(), users_rates: Arc::default() }
    }

    pub fn of(&self, owner: &str) -> Self {
        Self {
            home: self.home.as_ref().map(|home| home.of(owner)),
            store: self.store.of(owner),
            ..self.clone()
        }
    }
}

impl Broker {
    pub fn new(
        configured: &[ServerConfig],
        embedded: &[Arc<Server>],
        settings: &Settings,
        hosting: &Hosting,
        earlier: Option<&Self>,
    ) -> anyhow::Result<Self> {
        let (policy, redactor) = (&settings.policy, Arc::new(Redactor::new(configured)));
        let open = |config| open_server(config, &redactor, settings, hosting, earlier);
        let mut servers: Vec<_> = configured.iter().map(open).collect::<anyhow::Result<_>>()?;
        for server in embedded {
            let is_free = servers.iter().all(|other| other.name() != server.name());
            anyhow::ensure!(is_free, "two servers are named `{}`; rename one", server.name());
            servers.push(server.clone());
        }
        let rates: Vec<_> = policy.rate_limit.clone().into_iter().collect();
        let audit = policy.audit.as_deref().map(|path| Audit::open(path, policy.audit_arguments));
        Ok(Self {
            policy: Policy::new(settings, None),
            rate_limits: vec![RateLimits::new(
                rates,
                &hosting.store,
                earlier.map(|earlier| &earlier.rate_limits[0]),
            )],
            audit: audit.transpose()?.map(Arc::new),
            masker: Masker::new(&policy.mask, &hosting.store)?,
            vault: earlier.map_or_else(|| Arc::new(Vault::new(None)), |earlier| earlier.vault.clone()),
            knowledge: Knowledge::default(),
            skills: Skills::locate(settings, hosting.home.as_ref(), &hosting.store),
            call_timeout: settings.limits.call_timeout,
            outputs: Outputs::new(&hosting.store),
            user: None,
            hides_logs: false,
            site: hosting.site.clone(),
            redactor,
            servers,
        })
    }

    /// `settings` are the user's, and `own` their versions of the entries that are for each user.
    pub fn for_user(
        &self,
        user: &User,
        own: &[ServerConfig],
        settings: &Settings,
        hosting: &Hosting,
        earlier: Option<&Self>,
    ) -> anyhow::Result<Self> {
        // With one redactor for all, a user could test a guess at another's credential.
        let redactor = if own.is_empty() { self.redactor.clone() } else { Arc::new(self.redactor.with(own)) };
        let choose = |shared: &Arc<Server>| match own.iter().find(|config| config.name == shared.name()) {
            Some(config) => open_server(config, &redactor, settings, hosting, earlier),
            None => Ok(shared.clone()),
        };
        let own_rates = {
            let (mut known, rates) = (lock(&hosting.users_rates), &settings.policy.rates_for_user);
            let own = RateLimits::new(rates.clone(), &hosting.store, known.get(user.name()));
            if !rates.is_empty() {
                known.insert(user.name().to_owned(), own.clone());
            }
            own
        };
        Ok(Self {
            servers: self.servers.iter().map(choose).collect::<anyhow::Result<_>>()?,
            policy: Policy::new(settings, Some(user)),
            rate_limits: vec![self.rate_limits[0].clone(), own_rates],
            audit: self.audit.clone(),
            masker: Masker::new(&settings.policy.mask, &hosting.store)?,
            vault: earlier.map_or_else(|| Arc::new(Vault::new(None)), |earlier| earlier.vault.clone()),
            knowledge: if own.is_empty() {
                self.knowledge.with_the_same_tools()
            } else {
                Knowledge::default()
            },
            skills: Skills::locate(settings, hosting.home.as_ref(), &hosting.store),
            call_timeout: self.call_timeout,
            outputs: Outputs::new(&hosting.store),
            user: Some(user.name().to_owned()),
            hides_logs: !user.is_admin(),
            site: self.site.clone(),
            redactor,
        })
    }

    /// Has these taken out of all that scripts see.
    pub fn keep_secret(&self, secrets: Vec<Secret>) {
        self.redactor.learn(secrets);
    }

    /// Stops the servers that none of the `later` brokers has taken over.
    pub async fn retire(&self, later: &[&Self]) {
        let is_kept = |server: &&Arc<Server>| {
            later.iter().flat_map(|broker| &broker.servers).any(|kept| Arc::ptr_eq(kept, server))
        };
        futures::future::join_all(
            self.servers.iter().filter(|server| !is_kept(server)).map(|server| server.source.shutdown()),
        )
        .await;
    }
}

#[cfg(feature = "mcp")]
fn open_server(
    config: &ServerConfig,
    redactor: &Arc<Redactor>,
    settings: &Settings,
    hosting: &Hosting,
    earlier: Option<&Broker>,
) -> anyhow::Result<Arc<Server>> {
    if let Some(same) = earlier
        .into_iter()
        .flat_map(|earlier| &earlier.servers)
        .find(|server| server.config.as_ref() == Some(config))
    {
        return Ok(same.clone());
    }
    let max_message_bytes = crate::script::Limits::default().replaced_by(&settings.limits).max_message_bytes;
    let source = crate::source::open(config, &upstream_options(redactor, hosting, max_message_bytes));
    Ok(Server::new(config.name.clone(), source, Some(config)))
}

#[cfg(not(feature = "mcp"))]
fn open_server(
    _: &ServerConfig,
    _: &Arc<Redactor>,
    _: &Settings,
    _: &Hosting,
    _: Option<&Broker>,
) -> anyhow::Result<Arc<Server>> {
    anyhow::bail!("the config has servers; turn on the `mcp` feature of `wasm-exec`")
}

#[cfg(feature = "mcp")]
pub(crate) fn upstream_options(
    redactor: &Arc<Redactor>,
    hosting: &Hosting,
    max_message_bytes: usize,
) -> crate::source::UpstreamOptions {
    let (redactor, Hosting { home, store, site, .. }) = (redactor.clone(), hosting.clone());
    let holds_credential = Arc::new(move |text: &str, tokens| {
        redactor.learn(tokens);
        redactor.redact_text(text) != text
    });
    crate::source::UpstreamOptions { home, store, site, max_message_bytes, holds_credential }
}
