//! Finds writes whose order may matter, in a script that has changed it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use heck::ToSnakeCase;
use serde_json::Value;

use super::recording::{Exchange, Recording};

/// The last words of the arguments that say which thing a write is about.
const NAMING_WORDS: [&str; 12] = [
    "destination",
    "file",
    "filename",
    "id",
    "key",
    "name",
    "number",
    "path",
    "source",
    "table",
    "uri",
    "url",
];

struct Write<'a> {
    call: &'a Exchange,
    recorded_at: usize,
    names: BTreeMap<&'a str, &'a Value>,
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
    let mut by_name = HashMap::<&Value, Vec<&Write>>::new();
    for write in &writes {
        for name in write.names.values() {
            let earlier = by_name.entry(name).or_default();
            let is_swapped =
                |other: &&&Write| other.recorded_at > write.recorded_at && !write.differs_from(other);
            if let Some(other) = earlier.iter().find(is_swapped) {
                return Some([other.call, write.call]);
            }
            earlier.push(write);
        }
    }
    None
}

fn names(call: &Exchange) -> BTreeMap<&str, &Value> {
    let is_naming =
        |key: &str| NAMING_WORDS.contains(&key.to_snake_case().rsplit('_').next().unwrap_or_default());
    let arguments = call.arguments.as_object().into_iter().flatten();
    arguments.filter(|(key, _)| is_naming(key)).map(|(key, value)| (key.as_str(), value)).collect()
}

impl Write<'_> {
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
