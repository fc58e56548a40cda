//! `wasm-exec compare` and its routes, against a scripted model.

pub mod endpoint;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use self::endpoint::{Endpoint, KEY, Turn, analyst};
use crate::http::assert_documented;
use crate::http::site::Site;
use crate::serve::scene::{Scene, assert_all, stdout_of};
use crate::support::repo;

const QUESTION: &str = "What is the total revenue in sales.csv?";
const SIDES: [&str; 2] = ["traditional_mcp", "code_execution_mcp"];

/// The exit code and the comparison.
fn compare(scene: &Scene, model: &Endpoint, flags: &[&str]) -> (i32, Value) {
    let output = scene
        .wasm_exec(&["compare", QUESTION, "--json"])
        .args(flags)
        .envs(model.environment())
        .output()
        .unwrap();
    let comparison = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), comparison)
}

fn site(scene: &Scene, model: &Endpoint) -> Site {
    let mut serve = scene.server();
    serve.envs(model.environment());
    Site::open(serve)
}

#[test]
fn both_ways_total_the_revenue_and_the_history_keeps_them() {
    let scene = Scene::new(json!({}));
    let Some(fs) = scene.filesystem() else { return };
    scene.set_config(json!({"fs": fs}), json!({}));
    let model = analyst(scene.path("data"));

    let site = site(&scene, &model);
    assert_eq!(site.get("/compare").json()["query"], Value::Null);
    let attempts = ["/traditional-mcp", "/code-execution-mcp"]
        .map(|path| site.post(path, json!({"query": QUESTION})).json());
    let mut reported = Vec::new();
    for (attempt, side) in attempts.iter().zip(SIDES) {
        assert_documented(&site, "Attempt", attempt);
        assert!(
            attempt["success"] == true && attempt["scripted"] == true && attempt["approach"] == side,
            "{attempt}"
        );
        let result = &attempt["result"];
        assert_eq!(result["final_output"], "Total revenue is 50005000.");
        let calls = result["llm_calls"].as_array().unwrap();
        let total: u64 = calls.iter().map(|call| call["tokens"]["total_tokens"].as_u64().unwrap()).sum();
        assert_eq!(result["total_tokens"]["total_tokens"], total);
        reported.extend(calls.iter().map(|call| call["tokens"].clone()));
    }
    assert_eq!(reported, *model.billed.lock().unwrap());
    drop(site);

    let printed = stdout_of(scene.wasm_exec(&["compare", "And again?"]).envs(model.environment()));
    assert_all(&printed, &["Winner: code execution", "scripted", "Total revenue is 50005000."]);
    let history = Site::open(scene.server()).get("/compare/history").json()["comparisons"].take();
    assert_eq!((&history[0]["query"], &history[1]["query"]), (&json!("And again?"), &json!(QUESTION)));
    assert_eq!((&history[1]["winner"], &history[1][SIDES[0]]), (&json!(SIDES[1]), &attempts[0]));
}

#[test]
fn nothing_is_written_unless_that_is_allowed() {
    let scene = Scene::new(json!({"expose": ["up.write"]}));
    let model = Endpoint::start(|seen| {
        let code = "await servers.up.write({record: 'script'})";
        match seen.results.len() {
            0 => Turn::Call(vec![
                ("up__write", json!({"record": "direct"})),
                ("execute_code", json!({"code": code, "allowedTools": ["*"]})),
            ]),
            _ => Turn::Say(format!("{:?}", seen.tools)),
        }
    });
    let (_, comparison) = compare(&scene, &model, &[]);
    assert_eq!(
        comparison[SIDES[0]]["result"]["final_output"].as_str().map(|tools| tools.contains("write")),
        Some(false)
    );
    let site = site(&scene, &model);
    for path in ["/traditional-mcp", "/code-execution-mcp"] {
        assert_eq!(site.post(path, json!({"query": QUESTION})).json()["success"], true);
    }
    assert!(scene.writes().is_empty());
    compare(&scene, &model, &["--allow-writes"]);
    assert_eq!(scene.writes(), ["direct", "script"]);
}

#[test]
fn a_busy_endpoint_is_retried_and_a_models_mistakes_go_back_to_it() {
    let requests = AtomicUsize::new(0);
    let model = Endpoint::start(move |seen| match requests.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => Turn::Fail(429, "slow down".into()),
        _ if seen.results.is_empty() => {
            Turn::Call(vec![("up__echo", json!("{not json")), ("nothing", json!(""))])
        }
        _ => Turn::Say(seen.results.join("\n")),
    });
    let (code, comparison) = compare(&Scene::new(json!({})), &model, &[]);
    for side in SIDES {
        let result = &comparison[side]["result"];
        assert_all(result["final_output"].as_str().unwrap(), &["not a JSON object", "no tool `nothing`"]);
        assert_eq!((code, result["llm_calls"].as_array().unwrap().len()), (0, 2));
    }
}

#[test]
fn a_failed_attempt_never_wins() {
    type Failure = fn() -> Turn;
    // A way that the provider never let begin has not lost either.
    let failures: [(Failure, &str, Option<&str>); 4] = [
        (|| Turn::Fail(401, format!("Incorrect API key: {KEY}")), "Incorrect API key: [redacted]", None),
        (|| Turn::Fail(429, "no quota".into()), "no quota", None),
        (|| Turn::Say(" ".into()), "empty", Some(SIDES[0])),
        (|| Turn::Call(vec![("list_mcp_tools", json!({}))]), "after 3 turns", Some(SIDES[0])),
    ];
    for (failure, expected, winner) in failures {
        let model = Endpoint::start(
            move |seen| if seen.has_scripts { failure() } else { Turn::Say("x".repeat(99_999)) },
        );
        let (code, comparison) = compare(&Scene::new(json!({})), &model, &["--max-turns", "3"]);
        assert_all(comparison[SIDES[1]]["result"]["error"].as_str().unwrap(), &[expected]);
        assert_eq!((code, &comparison["winner"]), (1, &json!(winner)));
        assert_eq!(comparison["note"].to_string().contains("could not be tried"), winner.is_none());
    }
}

#[test]
fn a_way_that_the_provider_cut_short_has_not_lost_but_one_that_outgrew_the_context_has() {
    for (status, winner) in [(429, None), (400, Some(SIDES[1]))] {
        let model = Endpoint::start(move |seen| match seen {
            _ if seen.has_scripts => Turn::Say(seen.query),
            _ if seen.results.is_empty() => Turn::Call(vec![("up__count", json!({}))]),
            _ => Turn::Fail(status, "too much".into()),
        });
        let (_, comparison) = compare(&Scene::new(json!({})), &model, &[]);
        assert_eq!(comparison["winner"], json!(winner));
        assert_eq!(comparison[SIDES[0]]["result"]["usage_complete"], winner.is_some());
    }
}

#[test]
fn a_reply_with_no_choice_is_counted_as_billed() {
    let model = Endpoint::start(|_| Turn::Nothing);
    let (_, comparison) = compare(&Scene::new(json!({})), &model, &[]);
    assert_eq!(comparison[SIDES[0]]["result"]["total_tokens"], model.billed.lock().unwrap()[0]);
}

#[test]
fn an_attempt_without_an_id_joins_no_pair_that_has_one() {
    let (scene, model) = (Scene::new(json!({})), Endpoint::start(|seen| Turn::Say(seen.query)));
    let mut serve = scene.server();
    serve.envs(model.environment());
    let site = Site::open(serve);
    site.post("/traditional-mcp", json!({"query": "hi", "comparison": "mine"})).json();
    assert_ne!(site.post("/code-execution-mcp", json!({"query": "hi"})).json()["comparison"], "mine");
}

#[test]
fn missing_usage_is_not_a_saving() {
    let model = Endpoint::start(|seen| {
        if seen.has_scripts { Turn::SayWithoutUsage(seen.query) } else { Turn::Say(seen.query) }
    });
    let (code, comparison) = compare(&Scene::new(json!({})), &model, &[]);
    let result = &comparison[SIDES[1]]["result"];
    assert_eq!((&result["usage_complete"], &result["llm_calls"][0]["tokens"]), (&json!(false), &Value::Null));
    assert_eq!((code, &comparison["winner"]), (0, &Value::Null));
}

#[test]
fn stored_history_of_the_first_format_is_read_and_exported_as_text() {
    let scene = Scene::new(json!({}));
    let folder = scene.path("home/data/compare");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(repo("fixtures/compare/attempt-v1.json"), folder.join("1.json")).unwrap();
    std::fs::write(folder.join("2.json"), "{").unwrap();
    let site = Site::open(scene.server());
    assert_documented(&site, "Comparison", &site.get("/compare").json());
    let csv = site.get("/compare/history.csv").body;
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(
        (rows.len(), &rows[0][1], &rows[0][11], &rows[0][12]),
        (1, "'=SUM(1, 2)", "120", "'+3 €\n\"three\"")
    );
}
