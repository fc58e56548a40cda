//! What validation would cost, worked out beforehand because the validator cannot be interrupted.

use serde_json::{Map, Value};

use crate::discovery::schema::follow;

const MAX_SCHEMA_STEPS: usize = 30_000;
const MAX_SCHEMA_KEY_BYTES: usize = 256;
const MAX_PATTERNS: usize = 100;
/// The validator recurses as deeply as this walk does, on the caller's stack.
const MAX_DEPTH: usize = 100;
/// Any call may take this many steps, and a large one more in proportion.
const BASE_STEPS: usize = 1_000_000;
const STEPS_PER_ARGUMENT_STEP: usize = 16;
const BYTES_PER_STEP: usize = 64;
/// Numbers are compared exactly, so `1e999999999` would become a billion digits.
const MAX_DIGITS: usize = 400;

#[derive(Default)]
pub(super) struct Cost {
    pub steps: usize,
    /// Spent under `anyOf` and `oneOf`, where even the first error holds all those below it.
    pub steps_in_unions: usize,
}

pub(super) fn is_cheap_to_compile(schema: &Value) -> bool {
    let mut patterns = 0;
    size(schema, 0).is_some_and(|steps| steps <= MAX_SCHEMA_STEPS)
        && is_followable(schema, true, &mut patterns)
        && patterns <= MAX_PATTERNS
}

/// An upper bound that assumes every branch is tried. `None` if it is out of proportion.
pub(super) fn estimate(schema: &Value, arguments: &Value, steps_per_matched_byte: usize) -> Option<Cost> {
    let max_steps = BASE_STEPS + STEPS_PER_ARGUMENT_STEP * size(arguments, 0)?;
    let mut walk = Walk { document: schema, steps_per_matched_byte, max_steps, cost: Cost::default() };
    walk.apply(schema, arguments, Place { depth: 0, path_bytes: 0, repeats: 1, is_in_union: false })?;
    Some(walk.cost)
}

/// Whether the walk below sees the same references as the validator does.
fn is_followable(value: &Value, is_root: bool, patterns: &mut usize) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_followable(item, false, patterns)),
        Value::Object(keywords) => keywords.iter().all(|(key, value)| {
            match (&**key, value) {
                ("$dynamicRef" | "$recursiveRef", Value::String(_)) => return false,
                ("$id", Value::String(_)) if !is_root => return false,
                // Draft 4's `$id`, unless it is merely part of an example.
                ("id", Value::String(_)) if !is_root && keywords.contains_key("definitions") => return false,
                ("pattern", Value::String(_)) => *patterns += 1,
                ("patternProperties", Value::Object(each)) => *patterns += each.len(),
                _ => {}
            }
            key.len() <= MAX_SCHEMA_KEY_BYTES && is_followable(value, false, patterns)
        }),
        _ => true,
    }
}

/// The steps that reading a value takes. `None` if it is too deep or holds an enormous number.
fn size(value: &Value, depth: usize) -> Option<usize> {
    let inner = match value {
        _ if depth > MAX_DEPTH => return None,
        Value::Number(number) => {
            let (digits, exponent) = number.as_str().split_once(['e', 'E']).unwrap_or((number.as_str(), "0"));
            let exponent = usize::from(exponent.parse::<i16>().ok()?.unsigned_abs());
            Some(digits.len() + exponent).filter(|digits| *digits <= MAX_DIGITS)? / 16
        }
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Array(items) => items.iter().map(|item| size(item, depth + 1)).sum::<Option<_>>()?,
        Value::Object(object) => {
            let entry =
                |(key, value): (&String, &Value)| Some(key.len() / BYTES_PER_STEP + size(value, depth + 1)?);
            object.iter().map(entry).sum::<Option<_>>()?
        }
        Value::Null | Value::Bool(_) => 0,
    };
    Some(1 + inner)
}

struct Walk<'a> {
    document: &'a Value,
    steps_per_matched_byte: usize,
    max_steps: usize,
    cost: Cost,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// Each error holds a copy of its path.
    path_bytes: usize,
    /// How often the validator may come here for each time that the walk does.
    repeats: usize,
    is_in_union: bool,
}

impl Walk<'_> {
    fn apply(&mut self, schema: &Value, value: &Value, mut place: Place) -> Option<()> {
        place.depth = Some(place.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let text_bytes = value.as_str().map_or(0, str::len);
        self.spend(1 + (place.path_bytes + text_bytes) / BYTES_PER_STEP, place)?;
        let Some(keywords) = schema.as_object() else { return Some(()) };
        self.spend(keywords.len() / 8, place)?;
        if keywords.contains_key("unevaluatedProperties") || keywords.contains_key("unevaluatedItems") {
            place.repeats = place.repeats.checked_mul(3)?;
        }
        for (keyword, argument) in keywords {
            match &**keyword {
                "$ref" => self.apply(follow(self.document, argument.as_str()?)?, value, place)?,
                "anyOf" | "oneOf" => {
                    let place = Place { is_in_union: true, ..place };
                    // The errors of each branch copy the value.
                    let copy = size(value, 0)?;
                    for choice in one_or_many(argument) {
                        self.spend(copy, place)?;
                        self.apply(choice, value, place)?;
                    }
                }
                "allOf" | "if" | "then" | "else" => {
                    one_or_many(argument).iter().try_for_each(|part| self.apply(part, value, place))?;
                }
                "not" => {
                    self.spend(size(argument, 0)?, place)?;
                    self.apply(argument, value, place)?;
                }
                "dependencies" | "dependentSchemas" => {
                    self.spend(size(argument, 0)?, place)?;
                    argument.as_object()?.values().try_for_each(|part| self.apply(part, value, place))?;
                }
                "enum" | "const" | "required" | "dependentRequired" => {
                    self.spend(size(argument, 0)?, place)?
                }
                "pattern" => {
                    self.spend(size(argument, 0)? + text_bytes * self.steps_per_matched_byte, place)?
                }
                // Items whose hashes collide are compared in pairs.
                "uniqueItems" => self.spend(
                    size(value, 0)?.checked_mul(1 + value.as_array().map_or(0, Vec::len) / 16)?,
                    place,
                )?,
                _ => {}
            }
        }
        match value {
            Value::Array(items) => self.apply_to_items(keywords, items, place),
            Value::Object(members) => self.apply_to_members(keywords, members, place),
            _ => Some(()),
        }
    }

    fn apply_to_items(&mut self, keywords: &Map<String, Value>, items: &[Value], place: Place) -> Option<()> {
        let applying = ["prefixItems", "items", "additionalItems", "unevaluatedItems", "contains"];
        for argument in applying.iter().filter_map(|keyword| keywords.get(*keyword)) {
            match argument {
                Value::Array(each) => {
                    each.iter().zip(items).try_for_each(|(one, item)| self.apply(one, item, place))?
                }
                _ => items.iter().try_for_each(|item| self.apply(argument, item, place))?,
            }
        }
        Some(())
    }

    fn apply_to_members(
        &mut self,
        keywords: &Map<String, Value>,
        members: &Map<String, Value>,
        place: Place,
    ) -> Option<()> {
        let [declared, patterns, additional, unevaluated, names] = [
            "properties",
            "patternProperties",
            "additionalProperties",
            "unevaluatedProperties",
            "propertyNames",
        ]
        .map(|keyword| keywords.get(keyword));
        for (key, member) in members {
            let place = Place { path_bytes: place.path_bytes + key.len(), ..place };
            self.spend(key.len() / BYTES_PER_STEP + 1, place)?;
            for schema in
                declared.and_then(|declared| declared.get(key)).or(additional).into_iter().chain(unevaluated)
            {
                self.apply(schema, member, place)?;
            }
            for schema in patterns.and_then(Value::as_object).into_iter().flat_map(Map::values) {
                self.spend(key.len() * self.steps_per_matched_byte, place)?;
                self.apply(schema, member, place)?;
            }
            if let Some(schema) = names {
                self.apply(schema, &key.as_str().into(), place)?;
            }
        }
        Some(())
    }

    fn spend(&mut self, steps: usize, place: Place) -> Option<()> {
        let steps = steps.checked_mul(place.repeats)?;
        self.cost.steps = self.cost.steps.checked_add(steps).filter(|total| *total <= self.max_steps)?;
        if place.is_in_union {
            self.cost.steps_in_unions += steps;
        }
        Some(())
    }
}

fn one_or_many(schemas: &Value) -> &[Value] {
    schemas.as_array().map_or(std::slice::from_ref(schemas), Vec::as_slice)
}
