use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::json;

use super::*;
use crate::broker::{Broker, Requester, Server};
use crate::config::Config;
use crate::script::Language;
use crate::source::ToolSource;
use crate::tool::{Caller, Failure, Tools};
use crate::util::sync::lock;
use crate::world::Question;

enum Listing {
    Gives(Tools),
    Fails,
    Hangs,
}

struct Source {
    cached: Option<Tools>,
    live: Listing,
    listings: Mutex<usize>,
}

#[async_trait]
impl ToolSource for Source {
    async fn tools(&self) -> Result<Tools, Failure> {
        *lock(&self.listings) += 1;
        match &self.live {
            Listing::Gives(tools) => Ok(tools.clone()),
            Listing::Fails => Err(Failure::new(FailureKind::Unavailable, "it did not start")),
            Listing::Hangs => std::future::pending().await,
        }
    }

    async fn call(&self, _: &str, _: Map<String, Value>, _: &Arc<dyn Caller>) -> Result<Value, Failure> {
        Ok(json!({"content": [{"type": "text", "text": "ada@example.com"}]}))
    }

    fn cached_tools(&self) -> Option<Tools> {
        self.cached.clone()
    }
}

fn source(cached: Option<Tools>, live: Listing) -> Arc<Source> {
    Arc::new(Source { cached, live, listings: Mutex::default() })
}

fn tools() -> Tools {
    let history = json!({"required": ["repo"], "properties": {"repo": {"type": "string"}, "max_count": {"type": "integer"}}});
    let send = json!({"properties": {"to": {"pattern": "@"}}, "additionalProperties": false});
    let tools = [("history", history.clone()), ("send", send), ("erase_all", history)];
    tools.map(|(name, schema)| Arc::new(Tool::new(name, "", schema))).into()
}

/// With `source` as the server `up`.
fn access_within(source: Arc<Source>, language: Language, timeout: Duration) -> Arc<Access> {
    let policy = r#"{"wasmExec": {"policy": {"deny": ["up.erase_all"], "mask": ["email"]}}}"#;
    let settings = Config::from_json(policy).unwrap().settings;
    let hosting = crate::broker::Hosting::new(None, crate::store::Store::embedded(None, false));
    let broker =
        Broker::new(&[], &[Server::new("up".into(), source, None)], &settings, &hosting, None).unwrap();
    Arc::new(broker).access(
        Requester { language, ..Requester::default() },
        "run".into(),
        Instant::now() + timeout,
    )
}

fn access(source: Arc<Source>, language: Language) -> Arc<Access> {
    access_within(source, language, Duration::from_hours(1))
}

fn listed(language: Language) -> Arc<Access> {
    access(source(None, Listing::Gives(tools())), language)
}

fn planned(line: u32, name: &str, literals: &Value) -> Value {
    let (server, tool) = name.split_once('.').unwrap_or(("", name));
    json!({"line": line, "server": server, "tool": tool, "literals": literals, "computed": [], "has_more": false})
}

async fn verdict(access: &Access, calls: impl IntoIterator<Item = Value>) -> Value {
    access.answer(Question::Check, json!({"calls": calls.into_iter().collect::<Value>()})).await.unwrap()
}

#[tokio::test]
async fn gives_every_problem_with_its_line_and_each_signature_once() {
    let mut computed = planned(9, "up.history", &json!({}));
    computed["computed"] = json!(["repo", "maxCount"]);
    let calls = [
        planned(1, "up.send", &json!({})),
        computed,
        planned(3, "mcp__up__histroy", &json!({})),
        planned(12, "upp.send", &json!({})),
        planned(7, "Up.history", &json!({"max_count": "ten"})),
    ];
    let verdict = verdict(&listed(Language::Python), calls).await;
    assert_eq!(verdict["line"], 3);
    assert_eq!(
        verdict["message"].as_str().unwrap(),
        r#"the script was not run, because these calls would fail:
line 3: server `up` has no tool `histroy`; did you mean `history`?
line 7: invalid arguments for `up.history`:
- `repo`: required, but missing; expected string
- `max_count`: expected integer, received string "ten"
line 9: invalid arguments for `up.history`:
- `maxCount`: unknown key; did you mean `max_count`?
line 12: there is no server `upp`; did you mean `up`?
If an earlier call adds a tool, call that tool inside `try`.

await servers.up.history(repo="")
args: {repo: str, max_count?: int}"#
    );
}

#[tokio::test]
async fn refuses_a_literal_call_exactly_when_making_it_would() {
    for language in [Language::JavaScript, Language::Python] {
        let access = listed(language);
        let token = access.call_tool("up", "send", json!({})).await.unwrap()["content"][0]["text"].take();
        for (tool, arguments) in [
            ("history", json!({"repo": "r", "other": 1})),
            ("history", json!({"repo": "r", "max_count": null})),
            ("history", json!({"repo": null})),
            ("history", json!({"repo": "r", "max_cuont": 1})),
            ("send", json!({"other": 1})),
            ("send", json!({"to": "nobody"})),
            ("send", json!({"to": token})),
            ("sned", json!({})),
        ] {
            let verdict = verdict(&access, [planned(1, &format!("up.{tool}"), &arguments)]).await;
            match access.call_tool("up", tool, arguments.clone()).await {
                Ok(_) => assert_eq!(verdict, Value::Null, "{arguments}"),
                Err(failure) => {
                    assert!(verdict["message"].as_str().unwrap().ends_with(&failure.message), "{verdict}")
                }
            }
        }
    }
}

#[tokio::test]
async fn says_nothing_of_a_denied_tool() {
    let access = listed(Language::Python);
    assert_eq!(verdict(&access, [planned(1, "up.eraseAll", &json!({"repo": 1}))]).await, Value::Null);
    for name in ["up.erase_al", "up.zzz"] {
        let verdict = verdict(&access, [planned(1, name, &json!({}))]).await.to_string();
        assert!(verdict.contains("has no tool") && !verdict.contains("erase_all"), "{verdict}");
    }
}

#[tokio::test]
async fn a_cached_list_can_pass_a_call_and_cannot_refuse_one() {
    let stale: Tools = [Arc::new(Tool::new("history", "", json!({"required": ["path"]})))].into();
    let changed = source(Some(stale.clone()), Listing::Gives(tools()));
    let access_to_changed = access(changed.clone(), Language::Python);
    assert_eq!(
        verdict(&access_to_changed, [planned(1, "up.history", &json!({"path": ""}))]).await,
        Value::Null
    );
    assert_eq!(*lock(&changed.listings), 0);

    let calls = || [planned(1, "up.history", &json!({"repo": ""})), planned(2, "up.send", &json!({}))];
    assert_eq!(verdict(&access_to_changed, calls()).await, Value::Null);
    assert_eq!(
        verdict(&access(source(Some(stale), Listing::Fails), Language::Python), calls()).await,
        Value::Null
    );
}

#[tokio::test]
async fn a_server_that_cannot_be_listed_is_asked_once_and_not_judged() {
    for listing in [Listing::Fails, Listing::Hangs] {
        let source = source(None, listing);
        let access = access_within(source.clone(), Language::Python, Duration::from_millis(100));
        let calls = (1..=5).map(|line| planned(line, if line == 4 { "other.x" } else { "up.x" }, &json!({})));
        let verdict = verdict(&access, calls).await;
        assert_eq!((&verdict["line"], verdict["message"].as_str().unwrap().lines().count()), (&json!(4), 2));
        assert_eq!(*lock(&source.listings), 1);
    }
}

#[tokio::test]
async fn the_message_is_bounded() {
    let unknown: Value = (0..50).map(|n| (format!("{n:x>90}"), n)).collect();
    let calls = (1..=1000).map(|line| planned(line, "up.send", &unknown));
    let verdict = verdict(&listed(Language::Python), calls).await;
    let message = verdict["message"].as_str().unwrap();
    assert!(
        message.len() < 8192 && message.contains("\nline 10: ") && message.contains("\nand more\n"),
        "{message}"
    );
}
