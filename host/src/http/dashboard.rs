//! The dashboard's files, built into the binary.

use axum::http::header;
use axum::response::IntoResponse;

const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        File {
            path: concat!("/dashboard/", $name),
            kind: $kind,
            text: include_str!(concat!("dashboard/", $name)),
        }
    };
}

pub(super) struct File {
    pub path: &'static str,
    kind: &'static str,
    text: &'static str,
}

const PAGE: File =
    File { path: "/", kind: "text/html; charset=utf-8", text: include_str!("dashboard/index.html") };

pub(super) const FILES: &[File] = &[
    PAGE,
    File { path: super::sign_in::CALLBACK, ..PAGE },
    asset!("page.css", STYLE),
    asset!("parts.css", STYLE),
    asset!("icon.svg", "image/svg+xml"),
    asset!("main.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("run.js", SCRIPT),
    asset!("runs.js", SCRIPT),
    asset!("tools.js", SCRIPT),
    asset!("compare.js", SCRIPT),
];

impl File {
    pub fn response(&self) -> impl IntoResponse + use<> {
        ([(header::CONTENT_TYPE, self.kind)], self.text)
    }
}
