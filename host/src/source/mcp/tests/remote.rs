//! What only HTTP has: statuses, sessions, headers and logins.

use std::os::unix::fs::PermissionsExt;

use futures::future::join_all;

use super::*;
use crate::tool::FailureKind;
use crate::util::tls::install_tls;

#[tokio::test]
async fn a_status_says_whether_the_call_may_have_run() {
    let rig = Rig::http("");
    for (order, kind, unknown, words) in [
        (json!(429), FailureKind::RateLimited, false, "try again in 7 s"),
        (json!(413), FailureKind::TooLarge, false, "HTTP 413"),
        (json!(301), FailureKind::Unavailable, false, "redirects"),
        (json!(302), FailureKind::Unavailable, true, "redirects"),
        (json!(502), FailureKind::Unavailable, true, "HTTP 502"),
        (json!("drop"), FailureKind::Unavailable, true, "did not answer"),
    ] {
        let failure = rig.failure("count", json!({"http": order})).await;
        assert_eq!((failure.kind, failure.outcome_unknown), (kind, unknown), "{order}");
        assert_says(&failure, words);
    }
    assert_eq!(rig.value("count", json!({})).await["count"], 2, "the dropped call ran, once");
}

#[tokio::test]
async fn an_ended_session_is_replaced() {
    let rig = Rig::http("");
    rig.call("echo", json!({"http": "forget"})).await.unwrap();
    join_all((0..8).map(|_| rig.value("count", json!({})))).await;
    assert_eq!(rig.value("count", json!({})).await["count"], 9);
    rig.call("echo", json!({"http": "forget"})).await.unwrap();
    rig.server().list_resources().await.unwrap();
}

#[tokio::test]
async fn a_server_that_is_down_is_named_without_its_credentials() {
    let mut rig = Rig::http("");
    rig.entry["url"] = format!("{}?key=hunter2", rig.entry["url"].as_str().unwrap()).into();
    rig.remote = None;
    let failure = rig.twin().failure("echo", json!({})).await;
    assert_says(&failure, "cannot be reached at http://127.0.0.1:");
    assert!(!failure.outcome_unknown && !failure.message.contains("hunter2"));
}

#[tokio::test]
async fn headers_are_sent() {
    let with = |flags, token: &str| {
        Rig::http_with(flags, json!({"headers": {"Authorization": format!("Bearer {token}")}}))
    };
    with("--token right", "right").call("echo", json!({})).await.unwrap();
    with("--token right --sse", "right").call("echo", json!({})).await.unwrap();
    assert_says(&with("--token right", "wrong").failure("echo", json!({})).await, "refused the credentials");
}

/// Plays the browser, after a page that does not know the state has had a try.
async fn log_in(rig: &Rig) {
    install_tls();
    let (sender, mut pages) = tokio::sync::mpsc::unbounded_channel::<url::Url>();
    let visit = |page: &str| sender.send(page.parse().unwrap()).unwrap();
    let browser = async {
        let (page, browser) =
            (pages.recv().await.unwrap(), reqwest::Client::builder().tls_certs_only([]).build().unwrap());
        let (_, callback) = page.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap();
        assert_eq!(browser.get(format!("{callback}?code=1&state=2")).send().await.unwrap().status(), 400);
        assert_eq!(browser.get(page).send().await.unwrap().status(), 200);
    };
    let (outcome, ()) = tokio::join!(rig.server().log_in(&visit), browser);
    outcome.unwrap();
}

async fn token(rig: &Rig) -> String {
    let header = rig.value("echo", json!({"http": "authorization"})).await;
    header.as_str().unwrap().strip_prefix("Bearer ").unwrap().to_owned()
}

#[tokio::test]
async fn a_login_is_kept_renewed_and_shared() {
    let rig = Rig::http("--oauth 3600");
    assert_says(&rig.failure("echo", json!({})).await, "run `wasm-exec login test`");
    log_in(&rig).await;
    for file in std::fs::read_dir(rig.home.path().join("data/logins")).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let (twin, first) = (rig.twin(), token(&rig).await);
    assert_eq!(token(&twin).await, first);

    // The server voids a login whose refresh token is used twice.
    rig.call("echo", json!({"http": "expire"})).await.unwrap();
    let renewed = join_all([&rig, &twin, &rig, &twin].map(token)).await;
    assert!(renewed.iter().all(|token| *token == renewed[0] && *token != first));
    assert!(
        [&first, &renewed[0]].iter().all(|token| rig.source.credentials().contains(&token.as_str().into()))
    );

    rig.call("echo", json!({"http": "revoke"})).await.unwrap();
    let refused = rig.failure("count", json!({})).await;
    assert_says(&refused, "run `wasm-exec login test`");
    assert!(!refused.outcome_unknown);
    log_in(&twin).await;
    assert_eq!(rig.value("count", json!({})).await["count"], 1, "a running process picks up a new login");
}

#[tokio::test]
async fn a_token_is_renewed_before_it_is_refused() {
    let rig = Rig::http("--oauth 0");
    log_in(&rig).await;
    assert_ne!(token(&rig).await, token(&rig).await);
}

#[tokio::test]
async fn a_login_that_would_not_be_used_is_refused() {
    let with_header = Rig::http_with("--oauth 60", json!({"headers": {"authorization": "Bearer x"}}));
    for (rig, cause) in
        [(Rig::stdio(""), "local program"), (Rig::http(""), "not asked"), (with_header, "header")]
    {
        let error = rig.server().log_in(&|_: &str| panic!("no page is opened")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error:#}");
    }
}
