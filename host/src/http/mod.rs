//! Serves MCP, a plain API and the dashboard on one port.
//!
//! Invariant: every request passes [`guard`] first, and whatever runs a script or a tool holds a
//! [`Ticket`](admission::Ticket).

mod admission;
mod api;
mod approvals;
mod compare;
mod dashboard;
mod guard;
mod hang_up;
mod listener;
mod logins;
mod mcp;
mod metrics;
mod oidc;
mod problem;
mod recorded;
mod roaming;
mod routes;
mod runs;
mod sign_in;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum::serve::ListenerExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use wasm_exec::{Executor, Service, Toolbox, TraceContext};

use self::admission::Admission;
use self::guard::{Guard, Token};
use self::listener::DrainingListener;
use self::metrics::Metrics;
use self::problem::Problem;
use self::recorded::Recorded;
use crate::compare::{History, Model};
use crate::mcp::Server;

/// A request that is already on its way, on a connection that is open, arrives within this.
const LINGER: Duration = Duration::from_millis(300);
/// For the replies to runs that were cancelled when the drain ran out.
const LAST_WRITES: Duration = Duration::from_secs(2);

/// The flags of `serve` that only HTTP has.
#[derive(clap::Args)]
#[group(id = "http_options")]
#[command(next_help_heading = "HTTP")]
pub(crate) struct Options {
    /// Serve MCP, an API and a dashboard at this address, not on stdio. A port alone means 127.0.0.1
    #[arg(long = "http", value_name = "ADDR", value_parser = parse_address)]
    pub address: Option<SocketAddr>,

    /// Ask for no token, so that every user of this machine can run scripts as you. Only on loopback
    #[arg(long, requires = "address")]
    no_auth: bool,
    /// Also answer to this name in `Host` and `Origin`, such as a proxy's
    #[arg(long, value_name = "NAME", env = "WASM_EXEC_ALLOW_HOSTS", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// The address at which people reach this server, if that is a proxy's, for links and logins
    #[arg(long, value_name = "URL", env = "WASM_EXEC_PUBLIC_URL")]
    public_url: Option<url::Url>,
    /// Open no MCP sessions, so that any replica can answer any request. Clients that speak
    /// 2025-11-25 or older can then not be asked for approval
    #[arg(long)]
    stateless: bool,
    /// On a signal, wait this long for requests to finish, then cancel them
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = crate::util::units::parse_duration)]
    drain: Duration,
    #[command(flatten)]
    compare: crate::compare::Options,
}

/// What every route shares.
struct App {
    service: Service,
    guard: Guard,
    provider: oidc::Provider,
    public_url: Option<String>,
    admission: Admission,
    metrics: Arc<Metrics>,
    recorded: Recorded,
    mcp: mcp::Endpoint,
    /// Or why there is no model to compare.
    model: Result<Arc<Model>, String>,
    compare: crate::compare::Options,
    comparisons: Arc<History>,
    max_body_bytes: usize,
    /// No new connection is taken.
    draining: CancellationToken,
    /// The drain is over, and what still runs is cancelled.
    closing: CancellationToken,
}

/// Serves until a signal, then drains. A second signal cuts the drain short. `attend` runs beside it.
pub(crate) async fn serve<Signal: Future>(
    executor: Executor,
    address: SocketAddr,
    options: Options,
    next_signal: impl Fn() -> Signal,
    attend: impl AsyncFnOnce(&Service),
) -> anyhow::Result<Signal::Output> {
    let stop = next_signal();
    let token = Token::choose(address, options.no_auth, &executor)?;
    let public_url = options.public_url.map(|url| url.as_str().trim_end_matches('/').to_owned());
    let guard =
        Guard::new(address, &[options.allow_host, Vec::from_iter(public_url.clone())].concat(), &token)?;
    match executor.check_store().await {
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => return Err(error.into()),
        Err(error) => tracing::warn!("{error}; until it can, only runs that just read will work"),
        Ok(()) => {}
    }
    let (draining, closing) = (CancellationToken::new(), CancellationToken::new());
    let listener = DrainingListener::open(address, draining.clone())?;
    let address = listener.address();
    executor.warm_up();

    let metrics = Arc::new(Metrics::default());
    let (site, counted) =
        (public_url.clone().unwrap_or_else(|| format!("http://{address}")), metrics.clone());
    let service = Service::with_dashboard(executor.clone(), site, move |language, report| {
        counted.count_run(language, report)
    });
    // Room for a script of the largest size, after JSON has escaped it.
    let max_body_bytes = executor.limits().max_script_bytes.saturating_mul(2).saturating_add(64 * 1024);
    let server = Server::new(executor.clone());
    let sessions = match (options.stateless, executor.has_shared_store()) {
        (true, _) => mcp::Sessions::None,
        (false, true) => mcp::Sessions::Roaming,
        (false, false) => mcp::Sessions::Local,
    };
    let app = Arc::new(App {
        provider: oidc::Provider::default(),
        admission: Admission::new(executor.limit_settings()),
        recorded: Recorded::default(),
        mcp: mcp::Endpoint::new(&server, sessions, max_body_bytes),
        model: Model::from_environment().map(Arc::new).map_err(|error| format!("{error:#}")),
        compare: options.compare,
        comparisons: Arc::default(),
        service,
        guard,
        public_url,
        metrics,
        max_body_bytes,
        draining,
        closing,
    });

    let router = routes::router(app.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, router).with_graceful_shutdown(app.closing.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());
    let greeting = format!(
        "Listening on http://{address} (dashboard at /, MCP at /mcp)\n{}",
        token.instructions(address)
    );
    eprint!("{greeting}");

    let stopped = tokio::select! {
        stopped = stop => stopped,
        never = async { (attend(&app.service).await, std::future::pending().await).1 } => never,
    };
    let hurry = next_signal();
    app.draining.cancel();
    tokio::select! {
        _ = timeout(options.drain + LINGER, async { tokio::join!(app.service.drain(), async { (sleep(LINGER).await, app.admission.emptied().await) }) }) => {}
        _ = hurry => {}
    }
    app.closing.cancel();
    server.close().await;
    timeout(LAST_WRITES, app.admission.emptied()).await.ok();
    app.mcp.close();
    timeout(LAST_WRITES, serving).await.ok();
    app.service.shutdown().await;
    Ok(stopped)
}

impl App {
    /// Counts the scripts that it runs.
    fn toolbox(&self, executor: &Executor) -> Toolbox {
        let metrics = self.metrics.clone();
        Toolbox::new(executor.clone()).on_run(move |language, report| metrics.count_run(language, report))
    }

    /// Our own address as a request's sender knows it. The guard has checked `Host`.
    fn site_for(&self, headers: &HeaderMap) -> String {
        self.public_url.clone().unwrap_or_else(|| {
            let scheme = if headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https") {
                "https"
            } else {
                "http"
            };
            format!(
                "{scheme}://{}",
                headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
            )
        })
    }
}

fn trace_context(headers: &HeaderMap) -> Option<TraceContext> {
    let text = |name| headers.get(name)?.to_str().ok();
    TraceContext::parse(text("traceparent")?, text("tracestate"))
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix(':').unwrap_or(text).parse::<u16>();
    // `localhost` has two addresses, and more clients try the older kind.
    let resolve = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).ok().or_else(resolve);
    address.ok_or_else(|| "write a host and a port, such as `127.0.0.1:8080`".to_owned())
}
