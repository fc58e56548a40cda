//! What an executor holds for one config and one user, on top of what lasts as long as the process.

use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio_util::task::TaskTracker;

use super::{Executor, Process, SetupError, Shared};
use crate::broker::Broker;
use crate::config::{Config, ServerConfig, Settings, User};
use crate::files::Grants;
use crate::packages::Runtimes;
use crate::resume::Resumes;
use crate::script::Limits;

impl Executor {
    pub(super) fn assemble(
        process: Arc<Process>,
        config: Config,
        earlier: Option<&Shared>,
    ) -> Result<Self, SetupError> {
        let runtimes = Runtimes::new(&config, process.sandbox.home.as_ref())?;
        let (settings, store) = (config.settings.clone(), process.hosting.store.clone());
        let grants = Arc::new(Grants::open(&settings.dirs)?);
        let broker = Broker::new(
            &config.servers,
            &process.sources,
            &settings,
            &process.hosting,
            earlier.map(|earlier| &*earlier.broker),
        )?;
        broker.keep_secret(config.tokens.iter().flat_map(|tokens| tokens.secrets.clone()).collect());
        let (for_sessions, for_resumes) = digests(&process, &config.servers, &broker, &settings, &grants);
        Ok(Self(Arc::new(Shared {
            limits: Limits::default().replaced_by(&settings.limits),
            runtimes: Arc::new(runtimes),
            broker: Arc::new(broker),
            resumes: Resumes::new(&store, for_resumes, earlier.map(|earlier| &*earlier.resumes)),
            turns: process.turns.clone(),
            config_digest: for_sessions,
            config: Arc::new(config),
            requests: TaskTracker::new(),
            user: None,
            process,
            settings,
            grants,
            store,
        })))
    }

    /// One for another config, which shares the engines, the sessions and the servers that have not changed.
    pub(crate) fn reconfigured(&self, config: Config) -> Result<Self, SetupError> {
        Self::assemble(self.0.process.clone(), config, Some(&self.0))
    }

    /// `earlier` is what the same user had before their groups or the config changed.
    pub(crate) fn for_user(&self, user: &User, earlier: Option<&Self>) -> Result<Self, SetupError> {
        let (all, earlier) = (&self.0, earlier.map(|earlier| &earlier.0));
        let (settings, hosting) = (all.settings.narrowed_for(user), all.process.hosting.of(&user.owner_id()));
        let own = all.config.servers_of(user);
        let broker =
            all.broker.for_user(user, &own, &settings, &hosting, earlier.map(|earlier| &*earlier.broker))?;
        let choose =
            |shared: &ServerConfig| own.iter().find(|own| own.name == shared.name).unwrap_or(shared).clone();
        let servers: Vec<_> = all.config.servers.iter().map(choose).collect();
        let (for_sessions, for_resumes) = digests(&all.process, &servers, &broker, &settings, &all.grants);
        Ok(Self(Arc::new(Shared {
            process: all.process.clone(),
            config: all.config.clone(),
            limits: all.limits,
            runtimes: all.runtimes.clone(),
            grants: all.grants.clone(),
            requests: all.requests.clone(),
            broker: Arc::new(broker),
            resumes: Resumes::new(&hosting.store, for_resumes, earlier.map(|earlier| &*earlier.resumes)),
            turns: earlier.map_or_else(
                || all.turns.for_user(settings.limits.max_runs_per_user()),
                |earlier| earlier.turns.clone(),
            ),
            config_digest: for_sessions,
            user: Some(user.clone()),
            store: hosting.store,
            settings,
        })))
    }

    /// Waits for the requests that began under its config.
    pub(crate) async fn wait_for_requests(&self) {
        self.0.requests.close();
        self.0.requests.wait().await;
    }

    /// Stops its servers, but for those that the `later` executors have too.
    pub(crate) async fn retire(&self, later: &[Self]) {
        self.0.broker.retire(&later.iter().map(|executor| &*executor.0.broker).collect::<Vec<_>>()).await;
    }
}

/// What a session must have been made under, and what a run that is resumed must have been.
fn digests(
    process: &Process,
    servers: &[ServerConfig],
    broker: &Broker,
    settings: &Settings,
    grants: &Grants,
) -> (String, String) {
    // Credentials are left out, so that a rotated token ends no session and blocks no resume.
    let configured = servers.iter().map(|server| server.identity(|text| broker.redact(text.expose())));
    let servers: Vec<Value> =
        configured.chain(process.sources.iter().map(|source| json!(source.name()))).collect();
    let digest = |value: Value| hex::encode(&Sha256::digest(value.to_string())[..16]);
    (
        digest(json!([servers, settings.policy, grants.mounts(), grants.host_paths])),
        digest(json!([servers, settings.policy.mask])),
    )
}
