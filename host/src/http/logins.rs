//! Logging in to an upstream server from the dashboard.
//!
//! Invariant: the provider's answer comes back with the token of whoever sits at the browser, and reaches
//! only a login that the same user began.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;
use wasm_exec::{Browser, Executor, Mail};

use super::problem::read_json;
use super::sign_in::CALLBACK;
use super::{App, Problem};
use crate::util::sync::lock;

const MAX_EXCHANGE_WAIT: Duration = Duration::from_secs(30);

struct Dashboard {
    callback: String,
    mail: Mail,
    page: Mutex<Option<oneshot::Sender<Result<String, String>>>>,
    state: Mutex<String>,
}

#[async_trait]
impl Browser for Dashboard {
    async fn visit(&self, page: &str) -> Option<HashMap<String, String>> {
        let state =
            url::Url::parse(page).ok()?.query_pairs().find(|(name, _)| name == "state")?.1.into_owned();
        self.mail.post(&format!("login {state} begun"), Vec::new()).await.ok()?;
        lock(&self.state).clone_from(&state);
        lock(&self.page).take()?.send(Ok(page.to_owned())).ok()?;
        serde_json::from_slice(&self.mail.receive(&format!("login {state}")).await).ok()
    }

    fn callback(&self) -> Option<String> {
        Some(self.callback.clone())
    }
}

/// Gives the page to send the browser to.
pub(super) async fn begin(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, Problem> {
    let (holder, place) = (holder_of_login(&app, &executor, &name)?, app.admission.admit_aside(&executor)?);
    let (sender, page) = oneshot::channel();
    let callback = format!("{}{CALLBACK}", app.site_for(&headers));
    let browser =
        Dashboard { callback, mail: executor.mail(), page: Some(sender).into(), state: Mutex::default() };
    tokio::spawn(async move {
        let (_place, outcome) =
            (place, holder.log_in(&name, &browser).await.map_err(|failure| failure.message));
        let (unsent, state) = (lock(&browser.page).take(), lock(&browser.state).clone());
        match unsent {
            Some(sender) => drop(sender.send(outcome.map(|_| String::new()))),
            None => {
                let outcome =
                    json!({"server": name, "tools": outcome.as_ref().ok(), "error": outcome.as_ref().err()});
                browser.mail.post(&format!("login {state} done"), outcome.to_string().into()).await.ok();
            }
        }
    });
    Ok(Json(json!({"url": page.await.map_err(Problem::internal)?.map_err(Problem::bad_request)?})))
}

/// Takes the query with which the provider sent the browser back.
pub(super) async fn finish(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    request: Request,
) -> Result<Json<Value>, Problem> {
    let (query, mail): (HashMap<String, String>, _) = (read_json(&app, request).await?, executor.mail());
    let address = format!("login {}", query.get("state").map_or("", String::as_str));
    let unknown = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            "you have begun no such login, or it has expired; start it again from the dashboard",
        )
    };
    mail.take(&format!("{address} begun")).await?.ok_or_else(unknown)?;
    mail.post(&address, json!(query).to_string().into()).await?;
    let outcome =
        timeout(MAX_EXCHANGE_WAIT, mail.receive(&format!("{address} done"))).await.map_err(|_| unknown())?;
    let outcome: Value = serde_json::from_slice(&outcome).map_err(Problem::internal)?;
    outcome["error"]
        .as_str()
        .map_or_else(|| Ok(Json(outcome.clone())), |error| Err(Problem::bad_request(error)))
}

pub(super) async fn log_out(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(name): Path<String>,
) -> Result<Json<Value>, Problem> {
    let holder = holder_of_login(&app, &executor, &name)?;
    let had_one = holder.log_out(&name).await.map_err(Problem::unavailable)?;
    Ok(Json(json!({"server": name, "had_login": had_one})))
}

/// A server that all share has one login, which is an admin's to change.
fn holder_of_login(app: &App, executor: &Executor, server: &str) -> Result<Executor, Problem> {
    match executor.is_per_user(server) {
        None => Err(Problem::new(StatusCode::NOT_FOUND, "there is no such server")),
        Some(true) => Ok(executor.clone()),
        Some(false) if executor.may_see(None) => Ok(app.service.executor()),
        Some(false) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "all users share that server's login, so only an admin can change it",
        )),
    }
}
