//! A scripted stand-in for a chat completions endpoint. It refuses what the published API refuses.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

pub const KEY: &str = "sk-test-0123456789";

pub enum Turn {
    Call(Vec<(&'static str, Value)>),
    Say(String),
    SayWithoutUsage(String),
    /// Billed, with no choice.
    Nothing,
    Fail(u16, String),
}

/// What the model has to go on.
pub struct Seen {
    pub query: String,
    pub has_scripts: bool,
    pub tools: Vec<String>,
    pub results: Vec<String>,
}

pub struct Endpoint {
    url: String,
    /// The usage of each answer.
    pub billed: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Endpoint {
    pub fn start(script: impl Fn(Seen) -> Turn + Send + Sync + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
        let (script, billed) = (Arc::new(script), Arc::new(Mutex::new(Vec::new())));
        let bill = billed.clone();
        let complete =
            async move |headers: HeaderMap, Json(request): Json<Value>| match read(&headers, &request) {
                Ok(seen) => answer(script(seen), &request, &bill),
                Err(problem) => answer(Turn::Fail(400, problem.into()), &request, &bill),
            };
        runtime.spawn(
            axum::serve(listener, Router::new().route("/v1/chat/completions", post(complete))).into_future(),
        );
        Self { url, billed, _runtime: runtime }
    }

    pub fn environment(&self) -> [(&str, &str); 3] {
        [("OPENAI_BASE_URL", &self.url), ("OPENAI_API_KEY", KEY), ("OPENAI_MODEL", "scripted-analyst")]
    }
}

fn read(headers: &HeaderMap, request: &Value) -> Result<Seen, &'static str> {
    if headers["authorization"] != format!("Bearer {KEY}") || request["model"] != "scripted-analyst" {
        return Err("wrong key or model");
    }
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let string = |value: &Value| value.as_str().map(str::to_owned).ok_or("expected a string");
    let tools = list(&request["tools"])
        .iter()
        .map(|tool| string(&tool["function"]["name"]))
        .collect::<Result<Vec<_>, _>>()?;
    let valid_name = regex::Regex::new("^[a-zA-Z0-9_-]{1,64}$").unwrap();
    if request["tools"] == json!([]) || !tools.iter().all(|name| valid_name.is_match(name)) {
        return Err("invalid `tools`");
    }
    let (mut unanswered, mut results) = (Vec::new(), Vec::new());
    for message in list(&request["messages"]) {
        if message["role"] == "tool" {
            unanswered.remove(
                unanswered.iter().position(|id| *id == message["tool_call_id"]).ok_or("no such call")?,
            );
            results.push(string(&message["content"])?);
        }
        unanswered.extend(list(&message["tool_calls"]).iter().map(|call| call["id"].clone()));
    }
    if !unanswered.is_empty() {
        return Err("each tool call needs a result");
    }
    let has_scripts = tools.iter().any(|name| name == "execute_code");
    Ok(Seen { query: string(&request["messages"][1]["content"])?, has_scripts, tools, results })
}

fn answer(turn: Turn, request: &Value, billed: &Mutex<Vec<Value>>) -> Response {
    let (message, finish_reason) = match &turn {
        Turn::Fail(status, message) => {
            let body = Json(json!({"error": {"message": message, "type": "error"}}));
            return (StatusCode::from_u16(*status).unwrap(), [("retry-after", "0")], body).into_response();
        }
        Turn::Say(text) | Turn::SayWithoutUsage(text) => {
            (json!({"role": "assistant", "content": text}), "stop")
        }
        Turn::Nothing => (Value::Null, ""),
        Turn::Call(calls) => {
            let turn = request["messages"].as_array().unwrap().len();
            let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
                let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
                json!({"id": format!("call_{turn}_{index}"), "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            (
                json!({"role": "assistant", "content": null, "tool_calls": calls.collect::<Value>()}),
                "tool_calls",
            )
        }
    };
    let (prompt, completion) = (request.to_string().len() / 4, message.to_string().len() / 4);
    let choices = Vec::from_iter(
        message.is_object().then(|| json!({"index": 0, "message": message, "finish_reason": finish_reason})),
    );
    let mut reply = json!({"object": "chat.completion", "model": request["model"], "choices": choices});
    if !matches!(turn, Turn::SayWithoutUsage(_)) {
        reply["usage"] = json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion});
        billed.lock().unwrap().push(reply["usage"].clone());
    }
    Json(reply).into_response()
}

/// Totals the revenue in `sales.csv` from what the tools really return.
pub fn analyst(folder: std::path::PathBuf) -> Endpoint {
    let sales = folder.join("sales.csv");
    Endpoint::start(move |seen| match (seen.has_scripts, seen.results.as_slice()) {
        (false, []) => Turn::Call(vec![
            ("fs__list_directory", json!({"path": folder})),
            ("fs__read_text_file", json!({"path": sales})),
        ]),
        (false, [_, csv]) => {
            let total: u64 = csv.lines().filter_map(|row| row.rsplit(',').next()?.parse::<u64>().ok()).sum();
            Turn::Say(format!("Total revenue is {total}."))
        }
        (true, []) => Turn::Call(vec![(
            "search_tools",
            json!({"query": "read a text file", "detail": "full", "limit": 1}),
        )]),
        (true, [_signature]) => {
            let code = format!(
                "const csv = await servers.fs.read_text_file({{ path: {} }});\n\
                 const rows = csv.trim().split(\"\\n\").slice(1);\n\
                 return rows.reduce((sum, row) => sum + Number(row.split(\",\")[2]), 0);",
                json!(sales)
            );
            Turn::Call(vec![("execute_code", json!({"code": code}))])
        }
        (_, results) => Turn::Say(format!("Total revenue is {}.", results.last().unwrap().trim())),
    })
}
