//! Text as search terms: identifiers split, case and accents folded, words stemmed.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The customary English stop list: articles, pronouns, auxiliaries, conjunctions and prepositions.
const FUNCTION_WORDS: &str = "\
    a about above after again against all am an and any are as at be because been before being below \
    between both but by can could did do does doing down during each few for from further had has have \
    having he her here hers herself him himself his how i if in into is it its itself just me more most \
    my myself no nor not now of off on once only or other our ourselves out over own s same she should \
    so some such t than that the their theirs them themselves then there these they this those through \
    to too under until up us very was we were what when where which while who whom why will with would \
    you your yours yourself";

/// Calls `each` with every word of `text`, in lower case.
///
/// `getPullRequest` gives its parts and also itself, so that `GitHub` meets `github`. Scripts that
/// are written without spaces give each character and each pair.
pub(super) fn for_each_word(text: &str, each: &mut dyn FnMut(&str)) {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let normalized: String =
        if text.is_ascii() { text.to_owned() } else { text.nfkd().filter(|c| !is_accent(c)).nfc().collect() };
    let mut word = String::new();
    let mut emit = |characters: &[char]| {
        word.clear();
        word.extend(characters.iter().flat_map(|c| c.to_lowercase()));
        each(&word);
    };
    let characters: Vec<char> = normalized.chars().collect();
    let runs = characters.split(|&c| !c.is_alphanumeric() && !is_combining_mark(c));
    for run in runs.flat_map(|run| run.chunk_by(|&a, &b| is_unspaced(a) == is_unspaced(b))) {
        if is_unspaced(run[0]) {
            run.windows(1).chain(run.windows(2)).for_each(&mut emit);
            continue;
        }
        let mut start = 0;
        for at in (1..run.len()).filter(|&at| starts_a_part(run, at)) {
            emit(&run[start..at]);
            start = at;
        }
        if start > 0 {
            emit(&run[start..]);
        }
        emit(run);
    }
}

pub(super) fn stem(word: &str) -> String {
    let is_cyrillic = word.starts_with(|c| ('\u{400}'..='\u{4ff}').contains(&c));
    Stemmer::create(if is_cyrillic { Algorithm::Russian } else { Algorithm::English }).stem(word).into_owned()
}

pub(super) fn is_function_word(word: &str) -> bool {
    FUNCTION_WORDS.split(' ').any(|listed| listed == word)
}

/// True at the `R` of `pullRequest` and of `HTTPRequest`, but nowhere in `URLs`.
fn starts_a_part(run: &[char], at: usize) -> bool {
    let begins_word = matches!(run[at + 1..], [a, b, ..] if a.is_lowercase() && b.is_lowercase());
    run[at].is_uppercase() && (!run[at - 1].is_uppercase() || begins_word)
}

/// Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles join their words.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x30ff | 0x3400..=0x9fff
        | 0xac00..=0xd7af | 0x20000..=0x323af)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_identifiers_and_scripts() {
        for (text, expected) in [
            ("read_text-file.v2", "read text file v2"),
            ("getHTTPRequest URLs", "get http request gethttprequest urls"),
            ("Cre\u{301}er ＦＩＬＥ créer", "creer file creer"),
            ("读取PDF文件", "读 取 读取 pdf 文 件 文件"),
        ] {
            let mut words = Vec::new();
            for_each_word(text, &mut |word| words.push(word.to_owned()));
            assert_eq!(words.join(" "), expected);
        }
    }
}
