//! Reaching the database: its address and TLS, its migrations, and statements that block their caller.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use deadpool_postgres::{Manager, Object, Pool};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, oneshot};
use tokio_postgres::Row;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::cipher::Cipher;
use crate::util::sync::lock;

const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];
const MAX_CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);
/// After a timeout, statements fail at once for this long, so that requests do not pile up behind it.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_secs(1);
const KEY_CHECK: &str = "key check";

pub(super) type Parameters = Vec<Box<dyn ToSql + Send + Sync>>;

/// Its work is done on a thread of its own, which a busy script cannot keep from renewing leases.
pub(super) struct Connection {
    pool: Pool,
    pub cipher: Cipher,
    pub runtime: Handle,
    migrated: OnceCell<()>,
    timed_out_at: Mutex<Option<Instant>>,
    _stop: oneshot::Sender<()>,
}

pub(super) struct Address {
    config: tokio_postgres::Config,
    root_certificates: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        const FORM: &str =
            "`wasmExec.store` must be an address such as `postgres://user:password@host/database`";
        let mut url =
            Url::parse(text).ok().filter(|url| url.scheme().starts_with("postgres")).context(FORM)?;
        let mut options: HashMap<String, String> = url.query_pairs().into_owned().collect();
        let (mode, root_certificates) = (options.remove("sslmode"), options.remove("sslrootcert"));
        if let Some(option) = options.keys().find(|option| option.starts_with("ssl")) {
            anyhow::bail!(
                "`wasmExec.store` has `{option}`, and only `sslmode` and `sslrootcert` are supported"
            );
        }
        ensure!(
            mode.as_deref().is_none_or(|mode| [
                "disable",
                "allow",
                "prefer",
                "require",
                "verify-ca",
                "verify-full"
            ]
            .contains(&mode)),
            "the `sslmode` of `wasmExec.store` must be `disable` or `verify-full`"
        );
        let others: Vec<&str> = url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty() && !pair.starts_with("ssl"))
            .collect();
        let others = others.join("&");
        url.set_query((!others.is_empty()).then_some(&others));
        let mut address = Self { config: url.as_str().parse().ok().context(FORM)?, root_certificates };
        let is_plain =
            mode.map_or(address.is_local() && address.root_certificates.is_none(), |mode| mode == "disable");
        address.config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
        address.config.connect_timeout(CONNECT_TIMEOUT).application_name("wasm-exec");
        Ok(address)
    }

    pub fn is_local(&self) -> bool {
        self.config.get_hosts().iter().all(|host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
            }
            #[cfg(unix)]
            Host::Unix(_) => true,
        })
    }

    /// The server's certificate and name are always verified.
    fn tls(&self) -> anyhow::Result<MakeRustlsConnect> {
        crate::util::tls::install_tls();
        let mut roots = rustls::RootCertStore::empty();
        match self.root_certificates.as_deref() {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {}
            None | Some("system") => {
                let found = MakeRustlsConnect::with_native_certs().ok();
                return Ok(found
                    .context(
                        "this machine has no root certificates; add `sslrootcert=FILE` to `wasmExec.store`",
                    )?
                    .0);
            }
            Some(path) => {
                let certificates =
                    CertificateDer::pem_file_iter(path).with_context(|| format!("cannot read `{path}`"))?;
                let (added, _) = roots.add_parsable_certificates(certificates.flatten());
                ensure!(added > 0, "`{path}` holds no certificate");
            }
        }
        let builder = rustls::ClientConfig::builder_with_provider(crate::util::tls::provider().into());
        let config = builder
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(MakeRustlsConnect::new(config))
    }
}

impl Connection {
    pub fn new(address: Address, cipher: Cipher) -> anyhow::Result<Arc<Self>> {
        let pool = Pool::builder(Manager::new(address.config.clone(), address.tls()?))
            .max_size(MAX_CONNECTIONS)
            .build()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new().name("store".into()).spawn(move || runtime.block_on(stopped))?;
        Ok(Arc::new(Self {
            pool,
            cipher,
            runtime: handle,
            migrated: OnceCell::new(),
            timed_out_at: Mutex::default(),
            _stop: stop,
        }))
    }

    pub fn query(self: &Arc<Self>, statement: &'static str, parameters: Parameters) -> io::Result<Vec<Row>> {
        let (connection, (sender, outcome)) = (self.clone(), std::sync::mpsc::channel());
        self.runtime.spawn(async move { sender.send(connection.run(statement, parameters).await) });
        outcome.recv().map_err(io::Error::other)?
    }

    pub async fn run(&self, statement: &'static str, parameters: Parameters) -> io::Result<Vec<Row>> {
        let late = || io::Error::new(io::ErrorKind::TimedOut, "the store does not answer");
        if lock(&self.timed_out_at).is_some_and(|time| time.elapsed() < PAUSE_AFTER_TIMEOUT) {
            return Err(late());
        }
        let mut held = None;
        let running = async {
            let client = held.insert(self.pool.get().await.map_err(unreachable)?);
            self.migrated.get_or_try_init(|| self.migrate(client)).await?;
            let parameters: Vec<&(dyn ToSql + Sync)> = parameters.iter().map(|value| &**value as _).collect();
            let prepared = client.prepare_cached(statement).await.map_err(unreachable)?;
            client.query(&prepared, &parameters).await.map_err(unreachable)
        };
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, running).await;
        outcome.unwrap_or_else(|_| {
            // Whatever used it next would wait behind this statement.
            drop(held.map(Object::take));
            *lock(&self.timed_out_at) = Some(Instant::now());
            Err(late())
        })
    }

    async fn migrate(&self, client: &mut Object) -> io::Result<()> {
        let transaction = client.transaction().await.map_err(unreachable)?;
        let prepare = "SELECT pg_advisory_xact_lock(hashtextextended('wasm-exec migrations', 0));
            CREATE TABLE IF NOT EXISTS wasm_exec_migrations (version integer PRIMARY KEY, key_check bytea NOT NULL)";
        transaction.batch_execute(prepare).await.map_err(unreachable)?;
        let applied = transaction
            .query("SELECT key_check FROM wasm_exec_migrations", &[])
            .await
            .map_err(unreachable)?;
        if applied.len() > MIGRATIONS.len() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "a newer wasm-exec has migrated the store; upgrade this one",
            ));
        }
        applied.iter().try_for_each(|row| self.cipher.open(KEY_CHECK, row.get(0)).map(drop))?;
        for (version, migration) in (1_i32..).zip(MIGRATIONS).skip(applied.len()) {
            transaction.batch_execute(migration).await.map_err(unreachable)?;
            let (record, check) =
                ("INSERT INTO wasm_exec_migrations VALUES ($1, $2)", self.cipher.seal(KEY_CHECK, b""));
            transaction.execute(record, &[&version, &check]).await.map_err(unreachable)?;
        }
        transaction.commit().await.map_err(unreachable)
    }
}

fn unreachable(error: impl std::error::Error + 'static) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let hints = [
        ("not valid for name", "; use a host name that its certificate has"),
        (
            "CaUsedAsEndEntity",
            "; give it a certificate that is signed by an authority, and is not itself one",
        ),
        ("certificate", "; name its authority's certificate with `sslrootcert=FILE` in its address"),
        ("TLS", "; turn on its TLS, or on a trusted network add `sslmode=disable` to its address"),
    ];
    let hint = hints.into_iter().find(|(sign, _)| cause.contains(sign)).unwrap_or_default().1;
    io::Error::other(format!("the store cannot be reached: {cause}{hint}"))
}
