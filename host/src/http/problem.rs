//! A request that was not carried out.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::App;
use crate::util::text::clip;
use crate::util::units::show_size;

pub(super) struct Problem {
    status: StatusCode,
    message: String,
    /// For `WWW-Authenticate`.
    challenge: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), challenge: None }
    }

    pub fn with_challenge(self, challenge: String) -> Self {
        Self { challenge: Some(challenge), ..self }
    }

    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{cause:#}"))
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{cause:#}"))
    }
}

/// The only I/O that a handler does is with the store.
impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        // Shaped like a failed report, so that a client reads both in one way.
        let error = json!({"kind": "request", "message": clip(&self.message, 2000)});
        let mut response =
            (self.status, Json(json!({"ok": false, "success": false, "error": error}))).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => {
                (header::WWW_AUTHENTICATE, self.challenge.as_deref().unwrap_or("Bearer"))
            }
            _ => return response,
        };
        response.headers_mut().extend(HeaderValue::try_from(value).map(|value| (name, value)));
        response
    }
}

pub(super) async fn read_body(app: &App, request: Request) -> Result<axum::body::Bytes, Problem> {
    axum::body::Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
            status,
            format!("the body is over {}, which is twice `limits.maxScript`", show_size(app.max_body_bytes)),
        ),
        status => Problem::new(status, rejection.body_text()),
    })
}

/// Needs no `Content-Type`: the check on `Origin` is what keeps out other sites' forms.
pub(super) async fn read_json<T: DeserializeOwned>(app: &App, request: Request) -> Result<T, Problem> {
    let text = crate::util::text::decode(&read_body(app, request).await?);
    let parsed = text.and_then(|text| Ok(crate::util::json::parse(text.as_bytes())?));
    parsed.map_err(|error| {
        Problem::bad_request(format!("the body is not the JSON object that was expected: {error}"))
    })
}
