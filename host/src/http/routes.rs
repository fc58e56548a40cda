//! Every route, and who may use it. The router and `/openapi.json` are both made from this list.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Router, middleware};
use serde::Serialize;

use super::{App, Problem, api, approvals, compare, dashboard, guard, logins, mcp, metrics, runs, sign_in};

pub(super) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub access: Access,
    handler: MethodRouter<Arc<App>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Access {
    /// It holds nothing of anyone's. A probe or a browser's address bar sends no token.
    Public,
    /// Its handler gets the executor of whoever asks, which has only what they may see.
    User,
    Admin,
}

pub(super) fn all() -> Vec<Route> {
    use Access::{Admin, Public, User};
    let mut routes = vec![
        route("post", "/mcp", User, mcp::handle),
        route("get", "/mcp", User, mcp::handle),
        route("delete", "/mcp", User, mcp::handle),
        route("post", "/execute", User, api::execute),
        route("get", "/tools/search", User, api::search),
        route("get", "/servers", User, api::servers),
        route("post", "/servers/{name}/login", User, logins::begin),
        route("delete", "/servers/{name}/login", User, logins::log_out),
        route("post", "/logins", User, logins::finish),
        route("get", "/me", User, api::me),
        route("get", "/runs", User, runs::list),
        route("get", "/runs/{id}", User, runs::show),
        route("delete", "/runs/{id}", User, runs::cancel),
        route("get", "/runs/{id}/calls/{number}", User, runs::call),
        route("get", "/runs/{id}/trace", User, runs::trace),
        route("get", "/runs/{id}/files/{*name}", User, runs::file),
        route("post", "/runs/{id}/approval", User, approvals::answer),
        route("get", "/approvals", User, approvals::list),
        route("post", "/traditional-mcp", User, compare::traditional),
        route("post", "/code-execution-mcp", User, compare::code_execution),
        route("get", "/compare", User, compare::latest),
        route("get", "/compare/history", User, compare::history),
        route("get", "/compare/history.csv", User, compare::csv),
        route("get", "/metrics", Admin, metrics::scrape),
        route("get", "/health", Public, api::health),
        route("get", "/ready", Public, api::ready),
        route("get", "/openapi.json", Public, api::openapi),
        route("get", "/sign-in", Public, sign_in::options),
        route("post", "/sign-in", Public, sign_in::exchange),
        route("get", "/.well-known/oauth-protected-resource", Public, sign_in::metadata),
        route("get", "/.well-known/oauth-protected-resource/mcp", Public, sign_in::metadata),
    ];
    routes.extend(
        dashboard::FILES.iter().map(|file| route("get", file.path, Public, async || file.response())),
    );
    routes
}

fn route<T: 'static>(
    method: &'static str,
    path: &'static str,
    access: Access,
    handler: impl Handler<T, Arc<App>>,
) -> Route {
    let filter = match method {
        "post" => MethodFilter::POST,
        "delete" => MethodFilter::DELETE,
        _ => MethodFilter::GET,
    };
    Route { method, path, access, handler: on(filter, handler) }
}

pub(super) fn router(app: Arc<App>) -> Router {
    let add = |router: Router<Arc<App>>, Route { path, access, handler, .. }| match access {
        Access::Public => router.route(path, handler),
        _ => router.route(
            path,
            handler.route_layer(middleware::from_fn_with_state((app.clone(), access), guard::let_in)),
        ),
    };
    all()
        .into_iter()
        .fold(Router::new(), add)
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "no such route; /openapi.json lists them"))
        .layer(DefaultBodyLimit::max(app.max_body_bytes))
        .layer(middleware::from_fn_with_state(app.clone(), guard::every_request))
        .with_state(app)
}
