//! A query as what it asks for: each word or known phrase, with the words that tools use for it.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::words::{for_each_word, is_function_word, stem};

const MAX_PHRASE_WORDS: usize = 5;

type Stems = Vec<String>;

static THESAURUS: LazyLock<HashMap<Stems, Vec<Stems>>> = LazyLock::new(|| {
    let stems = |phrase: &str| words(phrase).iter().map(|word| stem(word)).collect::<Stems>();
    let mut thesaurus = HashMap::<_, Vec<_>>::new();
    let lines = include_str!("thesaurus.txt").lines().filter(|line| !line.starts_with('#'));
    for (said, meant) in lines.filter_map(|line| line.split_once('>')) {
        for phrase in said.split(',') {
            thesaurus.entry(stems(phrase)).or_default().extend(meant.split(',').map(stems));
        }
    }
    thesaurus
});

#[derive(PartialEq)]
pub(super) struct Concept {
    /// The stems of its words, but for function words.
    pub terms: Stems,
    pub function_words: Stems,
    pub synonyms: &'static [Stems],
}

impl Concept {
    pub fn is_phrase(&self) -> bool {
        self.terms.len() + self.function_words.len() > 1
    }
}

pub(super) fn concepts(query: &str) -> Vec<Concept> {
    let words = words(query);
    let stems: Stems = words.iter().map(|word| stem(word)).collect();
    let (mut concepts, mut start) = (Vec::new(), 0);
    while start < words.len() {
        let known = |end| Some((end, THESAURUS.get(stems.get(start..end)?)?.as_slice()));
        let (end, synonyms) =
            (start + 1..=start + MAX_PHRASE_WORDS).rev().find_map(known).unwrap_or((start + 1, &[]));
        let mut concept = Concept { terms: Vec::new(), function_words: Vec::new(), synonyms };
        for (word, stem) in words[start..end].iter().zip(&stems[start..end]) {
            if is_function_word(word) { &mut concept.function_words } else { &mut concept.terms }
                .push(stem.clone());
        }
        if !concepts.contains(&concept) {
            concepts.push(concept);
        }
        start = end;
    }
    concepts
}

fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_word(text, &mut |word| words.push(word.to_owned()));
    words
}
