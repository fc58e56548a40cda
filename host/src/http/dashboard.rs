//! The dashboard's files, built into the binary.

use axum::http::header;
use axum::response::IntoResponse;

const PAGE: &str = "text/html; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        asset!($name, $kind, concat!("/dashboard/", $name))
    };
    ($name:literal, $kind:expr, $path:expr) => {
        File { path: $path, kind: $kind, text: include_str!(concat!("dashboard/", $name)) }
    };
}

pub(super) struct File {
    pub path: &'static str,
    kind: &'static str,
    text: &'static str,
}

pub(super) const FILES: &[File] = &[
    asset!("index.html", PAGE, "/"),
    asset!("callback.html", PAGE, super::sign_in::CALLBACK),
    asset!("icon.svg", "image/svg+xml"),
    asset!("page.css", STYLE),
    asset!("parts.css", STYLE),
    asset!("views.css", STYLE),
    asset!("account.js", SCRIPT),
    asset!("address.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("approvals.js", SCRIPT),
    asset!("callback.js", SCRIPT),
    asset!("calls.js", SCRIPT),
    asset!("compare.js", SCRIPT),
    asset!("comparison.js", SCRIPT),
    asset!("content.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("playground.js", SCRIPT),
    asset!("run.js", SCRIPT),
    asset!("runs.js", SCRIPT),
    asset!("servers.js", SCRIPT),
    asset!("source.js", SCRIPT),
    asset!("tools.js", SCRIPT),
];

impl File {
    pub fn response(&self) -> impl IntoResponse + use<> {
        ([(header::CONTENT_TYPE, self.kind)], self.text)
    }
}
