//! Ranked search: BM25F over each tool's names, description and parameters.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use super::names::fold_name;
use super::schema;
use super::words::{for_each_word, is_function_word, stem};
use crate::text::clip;
use crate::tool::Tool;

/// What a word counts for in each field: tool name, server name, title and description, parameters.
const FIELD_WEIGHTS: [f32; 4] = [3.0, 2.0, 1.0, 0.4];
/// BM25's customary `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// What `directory` counts for when the query says `dir`.
const PREFIX_WEIGHT: f32 = 0.4;
const MIN_PREFIX_CHARS: usize = 3;
const MAX_PREFIX_TERMS: usize = 16;
/// Text beyond these is ignored, so that neither a server nor a script sets the cost of a search.
const MAX_FIELD_BYTES: usize = 8 << 10;
const MAX_QUERY_BYTES: usize = 512;

/// A tool and the server that has it.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub server: Arc<str>,
    pub tool: Arc<Tool>,
}

pub(crate) struct Index {
    entries: Vec<Entry>,
    /// For each stem, the entries that hold it and its score in each.
    postings: BTreeMap<String, Vec<(usize, f32)>>,
    /// Entries by their folded `tool` and `server.tool`.
    by_name: HashMap<String, Vec<usize>>,
}

impl Index {
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (position, Entry { server, tool }) in entries.iter().enumerate() {
            let name = fold_name(&tool.name);
            by_name.entry(fold_name(server) + &name).or_default().push(position);
            by_name.entry(name).or_default().push(position);
        }
        Self { postings: postings(&entries), entries, by_name }
    }

    /// Every match that `keep` accepts, best first. An empty query gives all entries, in order.
    pub fn search(&self, query: &str, keep: &dyn Fn(&Entry) -> bool) -> Vec<&Entry> {
        let query = clip(query.trim(), MAX_QUERY_BYTES);
        if matches!(&*query, "" | "*") {
            return self.entries.iter().filter(|entry| keep(entry)).collect();
        }
        let mut scores = vec![0.0; self.entries.len()];
        for term in query_terms(&query) {
            self.add_scores(&term, &mut scores);
        }
        let name = query.strip_prefix("mcp__").unwrap_or(&query);
        for &position in self.by_name.get(&fold_name(name)).into_iter().flatten() {
            let Entry { server, tool } = &self.entries[position];
            let unqualified = name.strip_prefix(&**server).map(|rest| rest.trim_start_matches(['.', '_']));
            let is_exact = name == tool.name || unqualified == Some(&tool.name);
            scores[position] += if is_exact { 2e4 } else { 1e4 };
        }
        let mut matches: Vec<_> = scores
            .into_iter()
            .zip(&self.entries)
            .filter(|(score, entry)| *score > 0.0 && keep(entry))
            .collect();
        matches.sort_by(|a, b| b.0.total_cmp(&a.0));
        matches.into_iter().map(|(_, entry)| entry).collect()
    }

    /// An entry scores once for a term: by the term itself or by its best completion.
    fn add_scores(&self, term: &str, scores: &mut [f32]) {
        let most = if term.chars().count() >= MIN_PREFIX_CHARS { MAX_PREFIX_TERMS } else { 0 };
        let following = self.postings.range::<str, _>((Bound::Excluded(term), Bound::Unbounded));
        let completions = following.take_while(|(stem, _)| stem.starts_with(term)).take(most);
        let exact = self.postings.get(term).map(|postings| (1.0, postings));
        let mut best = vec![0.0_f32; scores.len()];
        for (weight, postings) in completions.map(|(_, postings)| (PREFIX_WEIGHT, postings)).chain(exact) {
            for &(position, score) in postings {
                best[position] = best[position].max(weight * score);
            }
        }
        scores.iter_mut().zip(best).for_each(|(score, best)| *score += best);
    }
}

fn query_terms(query: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_word(query, &mut |word| words.push(word.to_owned()));
    if !words.iter().all(|word| is_function_word(word)) {
        words.retain(|word| !is_function_word(word));
    }
    let mut terms: Vec<_> = words.iter().map(|word| stem(word)).collect();
    terms.sort();
    terms.dedup();
    terms
}

fn postings(entries: &[Entry]) -> BTreeMap<String, Vec<(usize, f32)>> {
    let mut vocabulary = Vocabulary::default();
    let documents: Vec<[Vec<usize>; 4]> =
        entries.iter().map(|entry| field_texts(entry).map(|text| vocabulary.terms_of(&text))).collect();
    let count = entries.len() as f32;
    let mean_lengths: [f32; 4] = std::array::from_fn(|field| {
        documents.iter().map(|fields| fields[field].len()).sum::<usize>() as f32 / count
    });

    let mut frequencies: Vec<Vec<(usize, f32)>> = vec![Vec::new(); vocabulary.by_stem.len()];
    for (position, fields) in documents.iter().enumerate() {
        for (field, terms) in fields.iter().enumerate() {
            let relative_length = terms.len() as f32 / mean_lengths[field];
            let weight = FIELD_WEIGHTS[field] / (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length);
            for &term in terms {
                match frequencies[term].last_mut() {
                    Some((last, frequency)) if *last == position => *frequency += weight,
                    _ => frequencies[term].push((position, weight)),
                }
            }
        }
    }

    let scored = |(stem, term): (String, usize)| {
        let mut postings = std::mem::take(&mut frequencies[term]);
        let holders = postings.len() as f32;
        let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
        postings.iter_mut().for_each(|(_, score)| *score = rarity * *score / (SATURATION + *score));
        (stem, postings)
    };
    vocabulary.by_stem.into_iter().map(scored).collect()
}

fn field_texts(Entry { server, tool }: &Entry) -> [String; 4] {
    let prose =
        [&tool.title, &tool.description].map(|text| clip(text.as_deref().unwrap_or(""), MAX_FIELD_BYTES));
    let mut parameters = String::new();
    schema::arguments(tool).for_each_text(&mut |text| parameters.extend([text, " "]));
    [tool.name.clone(), server.to_string(), prose.join(" "), parameters]
}

/// Numbers the stems, and stems each distinct word only once.
#[derive(Default)]
struct Vocabulary {
    by_word: HashMap<String, usize>,
    by_stem: HashMap<String, usize>,
}

impl Vocabulary {
    fn terms_of(&mut self, text: &str) -> Vec<usize> {
        let mut terms = Vec::new();
        for_each_word(&clip(text, MAX_FIELD_BYTES), &mut |word| {
            terms.push(self.by_word.get(word).copied().unwrap_or_else(|| {
                let next = self.by_stem.len();
                let term = *self.by_stem.entry(stem(word)).or_insert(next);
                self.by_word.insert(word.to_owned(), term);
                term
            }));
        });
        terms
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::discovery::testing::{optional_input, tool};

    fn entry(server: &str, name: &str, description: &str, schema: Value) -> Entry {
        let tool = Tool { description: Some(description.to_owned()), ..tool(name, schema) };
        Entry { server: server.into(), tool: Arc::new(tool) }
    }

    fn index() -> Index {
        let nested =
            json!({"properties": {"filter": {"properties": {"assigneeLogin": {"enum": ["nobody"]}}}}});
        Index::new(vec![
            entry("fs", "read_file_fast", "Read file. Read file. Read file.", json!({})),
            entry("fs", "read-file", "Gives the text", json!({})),
            entry("fs", "read_file", "Gives the text at a path, and a good deal more", json!({})),
            entry("fs", "mkdir", "Creates directories", json!({})),
            entry("tracker", "listIssues", "", nested),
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
            ("issue", "listIssues"),
            ("assignee", "listIssues"),
            ("nobody", "listIssues"),
            ("tracker", "listIssues"),
            ("документы", "t1"),
            ("天气", "t2"),
        ] {
            assert_eq!(index.search(query, &|_| true)[0].tool.name, name, "{query}");
        }
    }

    #[test]
    fn gives_only_matches_that_are_kept() {
        let index = index();
        assert!(index.search("the zebra", &|_| true).is_empty());
        assert!(index.search("read_file", &|entry| &*entry.server != "fs").is_empty());
        assert_eq!(index.search(" ", &|entry| &*entry.server == "fs").len(), 4);
        assert!(Index::new(Vec::new()).search("read", &|_| true).is_empty());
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
            let found = index.search(&text(query, "query"), &|_| true);
            let top: Vec<_> = found.iter().take(5).map(|e| format!("{}:{}", e.server, e.tool.name)).collect();
            let relevant = query["labels"].as_array().unwrap().iter().filter(|label| label["relevance"] != 0);
            let hits = relevant.clone().filter(|label| top.contains(&text(label, "tool_id")));
            hits.count() as f64 / relevant.count() as f64
        };
        let recall = queries.iter().map(recall_of).sum::<f64>() / queries.len() as f64;
        println!("recall@5 {recall:.3}");
        assert!(recall >= 0.78, "{recall}");
    }
}
