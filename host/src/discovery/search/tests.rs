use serde_json::{Value, json};

use super::*;
use crate::discovery::testing::{optional_input, tool};

fn entry(server: &str, name: &str, description: &str, schema: Value) -> Entry {
    let tool = Tool { description: Some(description.to_owned()), ..tool(name, schema) };
    Entry { server: server.into(), tool: Arc::new(tool) }
}

fn index() -> Index {
    let nested = json!({"properties": {"filter": {"properties": {"assigneeLogin": {"enum": ["nobody"]}}}}});
    Index::new(vec![
        entry("fs", "read_file_fast", "Read file. Read file. Read file.", json!({})),
        entry("fs", "read-file", "Gives the text", json!({})),
        entry("fs", "read_file", "Gives the text at a path, and a good deal more", json!({})),
        entry("fs", "mkdir", "Creates directories", json!({})),
        entry("tracker", "listIssues", "", nested),
        entry("ui", "scroll_down", "", json!({})),
        entry("ui", "scroll_up", "Within a repo", json!({})),
        entry("ru", "t1", "Поиск документов по названию", json!({})),
        entry("zh", "t2", "查询城市的天气预报", json!({})),
    ])
}

#[test]
fn finds_the_tool_first() {
    let index = index();
    for (query, name) in [
        ("read_file", "read_file"),
        ("read-file", "read-file"),
        ("mcp__fs__read_file", "read_file"),
        ("creating a directory", "mkdir"),
        ("dir", "mkdir"),
        ("scrolling up", "scroll_up"),
        ("repositories", "scroll_up"),
        ("issue", "listIssues"),
        ("assignee", "listIssues"),
        ("nobody", "listIssues"),
        ("tracker", "listIssues"),
        ("file a bug", "listIssues"),
        ("make a new folder", "mkdir"),
        ("документы", "t1"),
        ("天气", "t2"),
    ] {
        assert_eq!(index.search(query, &|_| true).entries[0].tool.name, name, "{query}");
    }
}

#[test]
fn every_name_in_a_list_comes_first() {
    let index = index();
    for query in
        ["mkdir read_file t1", "select:fs.mkdir,mcp__fs__read_file,t1", "`mkdir` or read_file | t1 nope"]
    {
        let mut first: Vec<_> =
            index.search(query, &|_| true).entries[..3].iter().map(|entry| &entry.tool.name).collect();
        first.sort();
        assert_eq!(first, ["mkdir", "read_file", "t1"], "{query}");
    }
    assert_eq!(index.count_named("mkdir t1 t2", &|entry| &*entry.server != "zh"), 2);
    assert_eq!(index.count_named("run mkdir inside a repo", &|_| true), 0);
}

#[test]
fn gives_only_matches_that_are_kept() {
    let index = index();
    assert!(index.search("the zebra", &|_| true).entries.is_empty());
    assert!(index.search("read_file", &|entry| &*entry.server != "fs").entries.is_empty());
    assert_eq!(index.search(" ", &|entry| &*entry.server == "fs").entries.len(), 4);
    assert!(Index::new(Vec::new()).search("read", &|_| true).entries.is_empty());
}

#[test]
fn knows_when_every_match_is_weak() {
    let index = index();
    for (query, is_weak) in [
        ("the zebra", true),
        ("translate French text aloud", true),
        ("make a folder", false),
        ("zebra t1 t2", false),
    ] {
        assert_eq!(index.search(query, &|_| true).are_weak, is_weak, "{query}");
    }
}

#[test]
fn recalls_graded_queries() {
    let Some(folder) = optional_input("search") else { return };
    let read = |name: &str, key: &str| -> Vec<Value> {
        let file: Value = serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap();
        file[key].as_array().unwrap().clone()
    };
    let text = |value: &Value, key: &str| value[key].as_str().unwrap().to_owned();
    let as_entry =
        |t: &Value| entry(&text(t, "server"), &text(t, "tool"), &text(t, "description"), json!({}));
    let index = Index::new(read("corpus_v1.tools.json", "tools").iter().map(as_entry).collect());
    let queries = read("retrieval_golden_v1.json", "queries");
    let recall_of = |query: &Value| {
        let found = index.search(&text(query, "query"), &|_| true).entries;
        let top: Vec<_> = found.iter().take(5).map(|e| format!("{}:{}", e.server, e.tool.name)).collect();
        let relevant = query["labels"].as_array().unwrap().iter().filter(|label| label["relevance"] != 0);
        let hits = relevant.clone().filter(|label| top.contains(&text(label, "tool_id")));
        hits.count() as f64 / relevant.count() as f64
    };
    let recall = queries.iter().map(recall_of).sum::<f64>() / queries.len() as f64;
    println!("recall@5 {recall:.3}");
    assert!(recall >= 0.85, "{recall}");
}
