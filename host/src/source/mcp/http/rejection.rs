//! An HTTP answer that is not a success, and what it proves.

use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::{header, read_body};
use crate::tool::{Failure, FailureKind};
use crate::util::json;

const MAX_BODY_BYTES: usize = 64 << 10;

/// A longer body is left out, not cut: half a credential would get past redaction.
const MAX_QUOTED_BYTES: usize = 400;

/// Whether the same request may well succeed a little later.
pub(super) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
        || matches!(status.as_u16(), 408 | 409 | 429)
}

pub(super) struct Rejection {
    pub status: StatusCode,
    pub body: String,
    retry_after_seconds: Option<u64>,
}

impl Rejection {
    pub async fn read(response: Response) -> Self {
        let status = response.status();
        let retry_after_seconds =
            header(&response, RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
        let body = read_body(response, MAX_BODY_BYTES).await.ok().flatten().unwrap_or_default();
        Self { status, retry_after_seconds, body: String::from_utf8_lossy(&body).trim().to_owned() }
    }

    /// Whether it is worded like the 400 with which many servers answer for a session that they do not know.
    pub fn blames_session(&self) -> bool {
        let body = self.body.to_ascii_lowercase();
        self.status == StatusCode::BAD_REQUEST
            && (body.contains("session") || body.contains("not initialized"))
    }

    /// Apart from the id of the request that each answers.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let error =
            |body: &str| json::parse::<Value>(body.as_bytes()).ok()?.get_mut("error").map(Value::take);
        let has_same_error = error(&self.body).is_some_and(|ours| Some(ours) == error(&other.body));
        self.status == other.status && (self.body == other.body || has_same_error)
    }

    pub fn failure(&self) -> Failure {
        let mut message = format!("answered HTTP {}", self.status);
        if (1..=MAX_QUOTED_BYTES).contains(&self.body.len()) && !self.body.starts_with('<') {
            message += &format!(": {}", self.body);
        }
        if let Some(seconds) = self.retry_after_seconds {
            message += &format!("; try again in {seconds} s");
        }
        if self.status.is_redirection() {
            message += "; put the address that it redirects to in its entry";
        }
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => FailureKind::RateLimited,
            StatusCode::PAYLOAD_TOO_LARGE => FailureKind::TooLarge,
            _ => FailureKind::Unavailable,
        };
        Failure::new(kind, message)
    }
}
