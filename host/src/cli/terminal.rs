//! Talking to the person at the terminal. What a script or a server wrote cannot drive it.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use wasm_exec::{Approval, ApprovalRequest, Caller, Channel, Report};

use crate::util::text::{escape_controls, escape_json_controls};

/// A pipe or a file gets the exact bytes.
pub(crate) fn write(channel: Channel, text: &str) -> io::Result<()> {
    static IS_TERMINAL: LazyLock<[bool; 2]> =
        LazyLock::new(|| [io::stdout().is_terminal(), io::stderr().is_terminal()]);
    let text = if IS_TERMINAL[channel as usize] { escape_controls(text) } else { text.into() };
    match channel {
        Channel::Stdout => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
        Channel::Stderr => io::stderr().write_all(text.as_bytes()),
    }
}

/// Unlike `print!`, does not panic when the reader has gone.
pub(crate) fn print(text: &str) {
    write(Channel::Stdout, text).ok();
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&format!("{}\n", escape_json_controls(&serde_json::to_string(value)?)));
    Ok(())
}

pub(crate) fn complain(label: &str, message: &str) {
    say(&format!("{label}: {message}\n"));
}

/// What follows a script's own output: the value of its `return`, then any error and notes.
pub(crate) fn print_ending(report: &Report) {
    if report.returned
        && let Some(value) = &report.shown_value
    {
        print(&format!("{value}\n"));
    }
    for block in &report.content {
        match block["text"].as_str() {
            Some(text) => print(&format!("{text}\n")),
            None => say(&format!(
                "[{} block; `--json` has its data]\n",
                block["type"].as_str().unwrap_or_default()
            )),
        }
    }
    let epilogue = report.epilogue();
    if !epilogue.is_empty() {
        say(&format!("{epilogue}\n"));
    }
}

fn say(text: &str) {
    write(Channel::Stderr, &escape_controls(text)).ok();
}

/// The person who typed the command, if they are there.
pub(crate) struct Person;

#[async_trait]
impl Caller for Person {
    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        let answer =
            ask(&format!("{}\n[y] once, [a] for the rest of the run, [N] no: ", asked.question)).await?;
        Some(match answer.to_lowercase().as_str() {
            "y" | "yes" => Approval::Once,
            "a" | "always" => Approval::ForRun,
            _ => Approval::Refused,
        })
    }

    async fn elicit(&self, params: Value) -> Option<Value> {
        let url = params["url"].as_str().map(|url| format!("\n{url}")).unwrap_or_default();
        let answer = ask(&format!("{}{url}\nGo on? [y/N] ", params["message"].as_str()?)).await?;
        if !answer.to_lowercase().starts_with('y') {
            return Some(json!({"action": "decline"}));
        }
        let mut content = Map::new();
        for (name, schema) in params["requestedSchema"]["properties"].as_object().into_iter().flatten() {
            let hint = schema.get("enum").unwrap_or(&schema["type"]);
            let typed = ask(&format!("  {name} ({hint}): ")).await?;
            let parsed = if schema["type"] == "string" { None } else { serde_json::from_str(&typed).ok() };
            if !typed.is_empty() {
                content.insert(name.clone(), parsed.unwrap_or(Value::String(typed)));
            }
        }
        Some(json!({"action": "accept", "content": content}))
    }
}

/// `None` unless both ends are a terminal: piped input must never answer for a person.
async fn ask(prompt: &str) -> Option<String> {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return None;
    }
    let _turn = ONE_AT_A_TIME.lock().await;
    say(prompt);
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await.ok()?;
    Some(line.and_then(Result::ok).unwrap_or_default().trim().to_owned())
}
