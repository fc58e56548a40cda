//! Finds writes whose order may matter, in a script that has changed it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use heck::ToSnakeCase;
use serde_json::Value;

use super::recording::{Exchange, Recording};

/// The last words of the arguments that say which thing a write is about.
const NAMING_WORDS: &str = "branch destination email file filename hostname id key login name number path sku slug source \
    table uri url user username";
const MAX_NAME_BYTES: usize = 1000;

struct Write<'a> {
    call: &'a Exchange,
    recorded_at: usize,
    names: BTreeMap<&'a str, &'a Value>,
}

/// What two writes have in common if they may be about one thing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clue<'a> {
    Name(&'a Value),
    /// Any argument's, which counts between different tools if one is given nothing that the other is not.
    Text(&'a str),
    /// A path or URL that holds the one that is named.
    Parent(&'a str),
}

/// Two writes about the same thing that were recorded the other way round.
pub(super) fn swapped<'a>(calls: &'a [Exchange], recording: &Recording) -> Option<[&'a Exchange; 2]> {
    let mut positions = HashMap::<String, VecDeque<usize>>::new();
    for (position, write) in recording.writes().enumerate() {
        positions.entry(write.key()).or_default().push_back(position);
    }
    let writes: Vec<Write> = (calls.iter().filter(|call| call.is_effect()))
        .filter_map(|call| {
            Some(Write {
                call,
                recorded_at: positions.get_mut(&call.key())?.pop_front()?,
                names: names(call),
            })
        })
        .collect();
    let mut earlier = HashMap::<Clue, Vec<&Write>>::new();
    for write in &writes {
        let clues = write.clues();
        let holding = |clue: &Clue<'a>| match *clue {
            Clue::Text(text) => Some(Clue::Parent(text.trim_end_matches('/'))),
            Clue::Parent(text) => Some(Clue::Text(text)),
            Clue::Name(_) => None,
        };
        let swapped_by = |clue: Clue<'a>| {
            earlier.get(&clue).into_iter().flatten().filter(|other| other.recorded_at > write.recorded_at)
        };
        let alike = clues.iter().find_map(|&clue| match clue {
            Clue::Name(_) => swapped_by(clue).find(|other| !write.differs_from(other)),
            Clue::Text(_) => swapped_by(clue).find(|other| {
                other.call.tool != write.call.tool && (write.is_part_of(other) || other.is_part_of(write))
            }),
            Clue::Parent(_) => None,
        });
        if let Some(other) = alike.or_else(|| clues.iter().filter_map(holding).flat_map(swapped_by).next()) {
            return Some([other.call, write.call]);
        }
        clues.into_iter().for_each(|clue| earlier.entry(clue).or_default().push(write));
    }
    None
}

fn names(call: &Exchange) -> BTreeMap<&str, &Value> {
    let is_naming = |key: &str| {
        let key = key.to_snake_case();
        NAMING_WORDS.split(' ').any(|word| key.rsplit('_').next() == Some(word))
    };
    let arguments = call.arguments.as_object().into_iter().flatten();
    arguments.filter(|(key, _)| is_naming(key)).map(|(key, value)| (key.as_str(), value)).collect()
}

impl<'a> Write<'a> {
    fn clues(&self) -> Vec<Clue<'a>> {
        let short_text =
            |value: &'a Value| value.as_str().filter(|text| (1..MAX_NAME_BYTES).contains(&text.len()));
        let arguments = self.call.arguments.as_object().into_iter().flatten();
        let texts = arguments.filter_map(|(_, value)| short_text(value)).map(Clue::Text);
        let parents = (self.names.values().copied().filter_map(short_text)).flat_map(|path| {
            path.trim_end_matches('/').match_indices('/').map(|(end, _)| Clue::Parent(&path[..end]))
        });
        self.names.values().map(|name| Clue::Name(name)).chain(texts).chain(parents).collect()
    }

    fn is_part_of(&self, other: &Self) -> bool {
        self.call
            .arguments
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, value)| other.call.arguments[key] == *value)
    }

    /// As two issues of one project do. A name that is the source of one and the destination of the other links them.
    fn differs_from(&self, other: &Self) -> bool {
        let is_linked = |(key, name): (&&str, &&Value)| {
            !name.is_number()
                && other.names.iter().any(|(other_key, other_name)| other_key != key && other_name == name)
        };
        self.names.iter().any(|(key, name)| other.names.get(key).is_some_and(|other| other != name))
            && !self.names.iter().any(is_linked)
    }
}
