//! Ranked search: BM25F over each tool's names, description and parameters.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use super::names::fold_name;
use super::schema;
use super::thesaurus::{Concept, concepts};
use super::words::{for_each_word, is_function_word, stem};
use crate::tool::Tool;
use crate::util::text::clip;

/// What a word counts for in each field: tool name, server name, title and description, parameters.
const FIELD_WEIGHTS: [f32; 4] = [3.0, 2.0, 1.0, 0.4];
const NAME: usize = 0;
const SERVER: usize = 1;
const PARAMETERS: usize = 3;
/// BM25's customary `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// What `directory` counts for when the query says `dir`, and `repo` when it says `repository`.
const PREFIX_WEIGHT: f32 = 0.4;
const MIN_PREFIX_CHARS: usize = 3;
const MAX_PREFIX_TERMS: usize = 16;
/// Enough to tell `scroll_up` from `scroll_down`. Such words are indexed only in names.
const FUNCTION_WORD_WEIGHT: f32 = 0.2;
/// What a word counts for when it is part of a phrase that means something else, as in `file a bug`.
const PHRASE_WORD_WEIGHT: f32 = 0.5;
/// What a synonym counts for outside a tool's name.
const PROSE_SYNONYM_WEIGHT: f32 = 0.4;
/// A concept's synonyms are together as common as one word, so `show` gains little from a rare `view`.
const MAX_SYNONYM_RARITY: f32 = 0.8;
/// What the lesser counts for, of a word and its synonym that both match.
const SECOND_MATCH_WEIGHT: f32 = 0.3;
/// A match is weak if it has less than this share of a query's concepts. One outside its name counts half.
const MIN_STRONG_SHARE: f32 = 0.4;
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
    /// For each stem, the entries that hold it.
    postings: BTreeMap<String, Vec<Posting>>,
    /// Entries by their folded `tool` and `server.tool`.
    by_name: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    position: usize,
    score: f32,
    is_in_name: bool,
}

/// Best first.
pub(crate) struct Matches<'a> {
    pub entries: Vec<&'a Entry>,
    /// None has much of what the query asks for.
    pub are_weak: bool,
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

    /// Every match that `keep` accepts. An empty query gives all entries, in order.
    pub fn search(&self, query: &str, keep: &dyn Fn(&Entry) -> bool) -> Matches<'_> {
        let listed = self.listed_in(query);
        let query = clip(query.trim(), MAX_QUERY_BYTES);
        if matches!(&*query, "" | "*") {
            return Matches {
                entries: self.entries.iter().filter(|entry| keep(entry)).collect(),
                are_weak: false,
            };
        }
        let (mut scores, mut shares) = (vec![0.0; self.entries.len()], vec![0.0; self.entries.len()]);
        let concepts = concepts(&query);
        let meaningful = concepts.iter().filter(|concept| !concept.terms.is_empty()).count();
        for concept in &concepts {
            for (position, (own, synonym)) in
                self.by_own_words(concept).into_iter().zip(self.by_synonyms(concept)).enumerate()
            {
                let score = own.score.max(synonym.score) + SECOND_MATCH_WEIGHT * own.score.min(synonym.score);
                scores[position] += score;
                if score > 0.0 && !concept.terms.is_empty() {
                    shares[position] +=
                        if own.is_in_name || synonym.is_in_name { 1.0 } else { 0.5 } / meaningful as f32;
                }
            }
        }
        for posting in
            concepts.iter().flat_map(|concept| &concept.function_words).flat_map(|word| self.holders(word))
        {
            if scores[posting.position] > 0.0 || meaningful == 0 {
                scores[posting.position] += FUNCTION_WORD_WEIGHT * posting.score;
            }
        }
        let named =
            self.named(&query).map(|(position, is_exact)| (position, if is_exact { 2e4 } else { 1e4 }));
        for (position, bonus) in named.chain(
            listed.into_iter().map(|(position, is_exact)| (position, if is_exact { 2e3 } else { 1e3 })),
        ) {
            (scores[position], shares[position]) = (scores[position] + bonus, 1.0);
        }
        let mut found: Vec<usize> = (0..scores.len())
            .filter(|&position| scores[position] > 0.0 && keep(&self.entries[position]))
            .collect();
        found.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        Matches {
            are_weak: found.iter().all(|&position| shares[position] < MIN_STRONG_SHARE),
            entries: found.into_iter().map(|position| &self.entries[position]).collect(),
        }
    }

    /// How many of the first matches the query asks for by name.
    pub fn count_named(&self, query: &str, keep: &dyn Fn(&Entry) -> bool) -> usize {
        self.listed_in(query).keys().filter(|&&position| keep(&self.entries[position])).count()
    }

    /// The entries that a query names among other names or words, each with whether it is spelt exactly.
    fn listed_in(&self, query: &str) -> BTreeMap<usize, bool> {
        let words = query.split(|c: char| c.is_whitespace() || ",;:|\"'`()[]".contains(c));
        let words: BTreeSet<_> =
            words.filter(|word| !word.is_empty() && !is_function_word(&word.to_lowercase())).collect();
        let names = words.iter().filter(|word| self.named(word).next().is_some());
        let is_list = 2 * names.clone().count() > words.len();
        // In a sentence, `search` is a word even if a tool has that name.
        let is_identifier = |word: &str| {
            word.trim_end_matches('.').contains(['_', '-', '.'])
                || word.chars().skip(1).any(char::is_uppercase)
        };
        let mut listed = BTreeMap::new();
        for (position, is_exact) in
            names.filter(|word| is_list || is_identifier(word)).flat_map(|word| self.named(word))
        {
            *listed.entry(position).or_default() |= is_exact;
        }
        listed
    }

    /// The entries that have this name, with or without their server's, each with whether it is spelt exactly.
    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (usize, bool)> + 'a {
        let name = name.strip_prefix("mcp__").or(name.strip_prefix("servers.")).unwrap_or(name);
        self.by_name.get(&fold_name(name)).into_iter().flatten().map(move |&position| {
            let Entry { server, tool } = &self.entries[position];
            let unqualified = name.strip_prefix(&**server).map(|rest| rest.trim_start_matches(['.', '_']));
            (position, name == tool.name || unqualified == Some(&tool.name))
        })
    }

    fn holders(&self, term: &str) -> &[Posting] {
        self.postings.get(term).map_or(&[], Vec::as_slice)
    }

    /// For each entry. It scores once for a term: by the term itself or by the best longer or shorter one.
    fn by_own_words(&self, concept: &Concept) -> Vec<Posting> {
        let mut totals = vec![Posting::default(); self.entries.len()];
        for term in concept.terms.iter().map(String::as_str) {
            let most = if term.chars().count() >= MIN_PREFIX_CHARS { MAX_PREFIX_TERMS } else { 0 };
            let following = self.postings.range::<str, _>((Bound::Excluded(term), Bound::Unbounded));
            let longer = following
                .take_while(|(stem, _)| stem.starts_with(term))
                .take(most)
                .flat_map(|(_, postings)| postings);
            let ends = term.char_indices().skip(MIN_PREFIX_CHARS + 1).take(MAX_PREFIX_TERMS);
            let shorter = ends.flat_map(|(end, _)| self.holders(&term[..end]));
            let mut best = vec![0.0_f32; totals.len()];
            for posting in longer.chain(shorter) {
                best[posting.position] = best[posting.position].max(PREFIX_WEIGHT * posting.score);
            }
            for posting in self.holders(term) {
                best[posting.position] = best[posting.position].max(posting.score);
                totals[posting.position].is_in_name |= posting.is_in_name;
            }
            let weight = if concept.is_phrase() { PHRASE_WORD_WEIGHT } else { 1.0 };
            totals.iter_mut().zip(best).for_each(|(total, best)| total.score += weight * best);
        }
        totals
    }

    /// For each entry, by the best of the synonyms whose words it all has.
    fn by_synonyms(&self, concept: &Concept) -> Vec<Posting> {
        let mut best = vec![(Posting::default(), 0); self.entries.len()];
        let weighted =
            |posting: &Posting| posting.score * if posting.is_in_name { 1.0 } else { PROSE_SYNONYM_WEIGHT };
        for (last, others) in concept.synonyms.iter().filter_map(|terms| terms.split_last()) {
            for posting in self.holders(last) {
                let score_of = |term: &String| {
                    let holders = self.holders(term);
                    Some(weighted(
                        &holders
                            [holders.binary_search_by_key(&posting.position, |other| other.position).ok()?],
                    ))
                };
                if let Some(rest) = others.iter().map(score_of).sum::<Option<f32>>() {
                    let (found, words) = &mut best[posting.position];
                    found.score = found.score.max(weighted(posting) + rest);
                    found.is_in_name |= posting.is_in_name;
                    *words = (others.len() + 1).max(*words);
                }
            }
        }
        let most = MAX_SYNONYM_RARITY
            * rarity(best.iter().filter(|(found, _)| found.is_in_name).count(), best.len());
        best.into_iter()
            .map(|(found, words)| Posting { score: found.score.min(most * words as f32), ..found })
            .collect()
    }
}

fn rarity(holders: usize, entries: usize) -> f32 {
    (((entries - holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

fn postings(entries: &[Entry]) -> BTreeMap<String, Vec<Posting>> {
    let mut vocabulary = Vocabulary::default();
    let terms_of = |entry| {
        let texts = field_texts(entry);
        std::array::from_fn(|field| vocabulary.terms_of(&texts[field], field == NAME))
    };
    let documents: Vec<[Vec<usize>; 4]> = entries.iter().map(terms_of).collect();
    let count = entries.len() as f32;
    // Parameters have a length of their own, so that having many does not bury a tool's name.
    let length = |fields: &[Vec<usize>; 4], field: usize| match field {
        PARAMETERS => fields[PARAMETERS].len() as f32,
        _ => fields[..PARAMETERS].iter().map(Vec::len).sum::<usize>() as f32,
    };
    let mean_lengths: [f32; 4] = std::array::from_fn(|field| {
        documents.iter().map(|fields| length(fields, field)).sum::<f32>() / count
    });

    let mut frequencies: Vec<Vec<Posting>> = vec![Vec::new(); vocabulary.by_stem.len()];
    for (position, fields) in documents.iter().enumerate() {
        for (field, terms) in fields.iter().enumerate() {
            let relative_length = length(fields, field) / mean_lengths[field];
            let weight = FIELD_WEIGHTS[field] / (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length);
            for &term in terms {
                match frequencies[term].last_mut() {
                    Some(last) if last.position == position => last.score += weight,
                    _ => frequencies[term].push(Posting {
                        position,
                        score: weight,
                        is_in_name: field <= SERVER,
                    }),
                }
            }
        }
    }

    let scored = |(stem, term): (String, usize)| {
        let mut postings = std::mem::take(&mut frequencies[term]);
        let rarity = rarity(postings.len(), entries.len());
        postings
            .iter_mut()
            .for_each(|Posting { score, .. }| *score = rarity * *score / (SATURATION + *score));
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
    /// Each word's stem, and whether it is a function word.
    by_word: HashMap<String, (usize, bool)>,
    by_stem: HashMap<String, usize>,
}

impl Vocabulary {
    fn terms_of(&mut self, text: &str, keeps_function_words: bool) -> Vec<usize> {
        let mut terms = Vec::new();
        for_each_word(&clip(text, MAX_FIELD_BYTES), &mut |word| {
            let (term, is_function) = self.by_word.get(word).copied().unwrap_or_else(|| {
                let next = self.by_stem.len();
                let known = (*self.by_stem.entry(stem(word)).or_insert(next), is_function_word(word));
                self.by_word.insert(word.to_owned(), known);
                known
            });
            if keeps_function_words || !is_function {
                terms.push(term);
            }
        });
        terms
    }
}

#[cfg(test)]
mod tests;
