//! A client for the chat completions API that OpenAI and many others serve.
//!
//! Invariant: the API key is in no error message.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use reqwest::{Client, Response, StatusCode, redirect};
use serde_json::{Value, json};
use url::Url;
use wasm_exec::{Secret, Tool};

use super::attempt::Tokens;
use crate::util::http_client;
use crate::util::retry_after::retry_after;
use crate::util::text::clip;

const DEFAULT_BASE_URL: &str = "https://api.openai.com/v1";
const DEFAULT_MODEL: &str = "gpt-4o-mini";
const MAX_RETRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// An endpoint that asks for a longer wait is out of quota, not busy.
const MAX_BACKOFF: Duration = Duration::from_mins(1);
const REQUEST_TIMEOUT: Duration = Duration::from_mins(5);
/// An endpoint that streams without end would otherwise fill our memory.
const MAX_RESPONSE_BYTES: usize = 16 << 20;

pub(crate) struct Model {
    client: Client,
    endpoint: Url,
    key: Option<Secret>,
    name: String,
    /// Sent with every request, as a reasoning model's settings are.
    settings: Value,
}

pub(super) struct Completion {
    /// As it came, because some providers need fields of their own sent back.
    pub message: Value,
    pub calls: Vec<ToolCall>,
    pub tokens: Option<Tokens>,
    pub latency: Duration,
    finish_reason: Value,
}

pub(super) struct ToolCall {
    pub id: Value,
    pub name: String,
    /// JSON, if the model wrote it well.
    pub arguments: String,
}

impl Model {
    pub fn from_environment() -> anyhow::Result<Self> {
        let variable =
            |name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let (base, key) = (variable("OPENAI_BASE_URL"), variable("OPENAI_API_KEY"));
        if base.is_none() && key.is_none() {
            bail!("no model is configured; set `OPENAI_API_KEY`, or `OPENAI_BASE_URL` for another provider");
        }
        let not_a_url = "`OPENAI_BASE_URL` is not an HTTP URL; write one such as `http://localhost:11434/v1`";
        let mut endpoint = Url::parse(base.as_deref().unwrap_or(DEFAULT_BASE_URL)).context(not_a_url)?;
        ensure!(matches!(endpoint.scheme(), "http" | "https"), not_a_url);
        endpoint.set_path(&format!("{}/chat/completions", endpoint.path().trim_end_matches('/')));

        let client =
            http_client::builder_for(&endpoint).timeout(REQUEST_TIMEOUT).redirect(redirect::Policy::none());
        let name = variable("OPENAI_MODEL").unwrap_or_else(|| DEFAULT_MODEL.to_owned());
        let settings =
            crate::util::json::parse(variable("OPENAI_EXTRA_BODY").as_deref().unwrap_or("{}").as_bytes())
                .ok();
        let settings = settings
            .filter(Value::is_object)
            .context(r#"`OPENAI_EXTRA_BODY` must be a JSON object, such as {"reasoning_effort": "low"}"#)?;
        Ok(Self { client: client.build()?, endpoint, key: key.map(Secret::from), name, settings })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn complete(
        &self,
        messages: &[Value],
        tools: &[Value],
    ) -> Result<Completion, NoCompletion> {
        let mut body = self.settings.clone();
        (body["model"], body["messages"]) = (json!(self.name), messages.into());
        if !tools.is_empty() {
            body["tools"] = tools.into();
        }
        self.send(&body).await.map_err(|error| {
            let mut message = format!("{error:#}");
            if let Some(key) = self.key.as_ref().map(Secret::expose).filter(|key| key.len() >= 8) {
                message = message.replace(key, "[redacted]");
            }
            NoCompletion {
                message: clip(&message, 1000).into_owned(),
                provider_failed: !error.is::<Unacceptable>(),
            }
        })
    }

    async fn send(&self, body: &Value) -> anyhow::Result<Completion> {
        let mut retries = 0;
        loop {
            let mut request = self.client.post(self.endpoint.clone()).json(body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key.expose());
            }
            let started = Instant::now();
            let response = request.send().await.map_err(reqwest::Error::without_url);
            let response = response.context("cannot reach the model's endpoint (`OPENAI_BASE_URL`)")?;
            let (status, wait) = (response.status(), retry_after(response.headers()));
            let wait = wait.unwrap_or(FIRST_BACKOFF * 2u32.pow(retries));
            let is_busy = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            if is_busy && retries < MAX_RETRIES && wait <= MAX_BACKOFF {
                retries += 1;
                tokio::time::sleep(wait).await;
                continue;
            }
            let bytes = read_bounded(response).await?;
            let reply: Value = crate::util::json::parse(&bytes).unwrap_or_default();
            // Usage without a message has been billed all the same.
            if status.is_success()
                && (reply["choices"][0]["message"].is_object() || reply["usage"].is_object())
            {
                return Ok(Completion::new(&reply, started.elapsed()));
            }
            let text = String::from_utf8_lossy(&bytes);
            let cause = reply["error"]["message"].as_str().unwrap_or(&text);
            let message = format!("the model's endpoint answered {status} with no completion: {cause}");
            ensure!(!matches!(status.as_u16(), 400 | 413 | 422), Unacceptable(message));
            bail!(message);
        }
    }
}

pub(super) struct NoCompletion {
    pub message: String,
    pub provider_failed: bool,
}

/// The request itself was at fault, as when it outgrows the context window.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unacceptable(String);

async fn read_bounded(mut response: Response) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        bytes.extend(chunk);
        ensure!(bytes.len() <= MAX_RESPONSE_BYTES, "the model's endpoint sent more than 16 MiB");
    }
    Ok(bytes)
}

impl Completion {
    fn new(reply: &Value, latency: Duration) -> Self {
        let choice = &reply["choices"][0];
        let calls = choice["message"]["tool_calls"].as_array().into_iter().flatten().map(|call| ToolCall {
            id: call["id"].clone(),
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: match &call["function"]["arguments"] {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                parsed => parsed.to_string(),
            },
        });
        let usage = &reply["usage"];
        let tokens = usage["prompt_tokens"]
            .as_u64()
            .filter(|&count| count > 0)
            .zip(usage["completion_tokens"].as_u64());
        Self {
            message: choice["message"].clone(),
            calls: calls.collect(),
            tokens: tokens.map(|(prompt_tokens, completion_tokens)| Tokens {
                prompt_tokens,
                completion_tokens,
                total_tokens: usage["total_tokens"]
                    .as_u64()
                    .filter(|&count| count > 0)
                    .unwrap_or(prompt_tokens.saturating_add(completion_tokens)),
            }),
            latency,
            finish_reason: choice["finish_reason"].clone(),
        }
    }

    /// The text of a turn that called no tool.
    pub fn answer(&self) -> Result<String, String> {
        let text: String = match &self.message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        match (
            self.message["refusal"].as_str().filter(|refusal| !refusal.is_empty()),
            self.finish_reason.as_str(),
        ) {
            (Some(refusal), _) => Err(format!("the model refused: {}", clip(refusal, 1000))),
            (_, Some(reason @ ("length" | "content_filter"))) => {
                Err(format!("the answer was cut off ({reason})"))
            }
            _ if text.trim().is_empty() => Err("the model's answer was empty".to_owned()),
            _ => Ok(text),
        }
    }
}

pub(super) fn to_function(tool: &Tool) -> Value {
    let description = tool.description.as_deref().unwrap_or_default();
    json!({"type": "function", "function": {"name": tool.name, "description": description, "parameters": tool.input_schema}})
}
