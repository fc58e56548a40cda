//! Checks a call's arguments against the tool's schema, to explain a mistake before it is sent.
//!
//! This is a service to the script and not a defence of the server, which checks for itself. So
//! whatever cannot be checked, or not cheaply, is let through.

mod cost;
mod near_miss;
mod problems;

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::schema;
use super::types::{Model, Object};
use crate::tool::Tool;
use problems::Problems;

/// Limits on compiled patterns, each with the steps that matching one byte is then taken to cost.
const PATTERN_SIZES: [(usize, usize); 2] = [(16 << 10, 1), (1 << 20, 64)];
/// The validator builds all its errors at once, at most about one a step.
const MAX_EXPLAINED_STEPS: usize = 200_000;

pub(crate) struct ArgumentChecker {
    types: Model<Object>,
    compiled: Option<Compiled>,
}

struct Compiled {
    schema: Value,
    validator: Validator,
    steps_per_matched_byte: usize,
}

impl ArgumentChecker {
    pub fn new(tool: &Tool) -> Self {
        Self { types: schema::arguments(tool), compiled: Compiled::new(&tool.input_schema) }
    }

    /// Fails with one line for each problem. A string is quoted whole or not at all, so that
    /// whoever masks the message can still recognise private data in it.
    pub fn check(&self, arguments: &Value) -> Result<(), String> {
        let mut problems = Problems::new(arguments, &self.types);
        near_miss::find(&self.types, arguments, &mut problems);
        if let Some(compiled) = &self.compiled {
            compiled.check(arguments, &mut problems);
        }
        problems.into_result()
    }
}

impl Compiled {
    fn new(schema: &Value) -> Option<Self> {
        if !cost::is_cheap_to_compile(schema) {
            return None;
        }
        let build = |schema: &Value| {
            PATTERN_SIZES.iter().find_map(|&(max_bytes, steps_per_matched_byte)| {
                let validator = compile(schema, max_bytes)?;
                Some(Self { schema: schema.clone(), validator, steps_per_matched_byte })
            })
        };
        build(schema).or_else(|| {
            let mut schema = schema.clone();
            drop_unsupported_patterns(&mut schema).then(|| build(&schema))?
        })
    }

    fn check(&self, arguments: &Value, problems: &mut Problems) {
        let Some(cost) = cost::estimate(&self.schema, arguments, self.steps_per_matched_byte) else { return };
        if self.validator.is_valid(arguments) {
            return;
        }
        if cost.steps <= MAX_EXPLAINED_STEPS {
            self.validator.iter_errors(arguments).for_each(|error| problems.add_error(&error));
        } else if cost.steps_in_unions > MAX_EXPLAINED_STEPS {
            problems.add_remark("the arguments do not fit the schema; send fewer items to be told where");
        } else if let Err(error) = self.validator.validate(arguments) {
            problems.add_error(&error);
            problems.add_remark("there may be more problems: the arguments are too large to list them");
        }
    }
}

fn compile(schema: &Value, max_pattern_bytes: usize) -> Option<Validator> {
    jsonschema::options()
        .offline()
        // Servers disagree with the standard about formats, and with each other.
        .should_validate_formats(false)
        .with_pattern_options(PatternOptions::regex().size_limit(max_pattern_bytes))
        .build(schema)
        .ok()
}

/// A linear-time engine has no lookaround, which Zod's pattern for an email uses. Without such
/// patterns the rest can still be checked. False if the schema might then refuse valid arguments.
fn drop_unsupported_patterns(schema: &mut Value) -> bool {
    match schema {
        Value::Array(items) => items.iter_mut().all(drop_unsupported_patterns),
        Value::Object(keywords) => {
            let is_unsupported = |pattern: &Value| {
                pattern.is_string()
                    && compile(&serde_json::json!({"pattern": pattern}), PATTERN_SIZES[1].0).is_none()
            };
            if keywords.get("pattern").is_some_and(is_unsupported) {
                keywords.remove("pattern");
            }
            keywords.iter_mut().all(|(keyword, value)| match &**keyword {
                "not" | "oneOf" | "if" | "maxContains" => false,
                "const" | "enum" => true,
                _ => drop_unsupported_patterns(value),
            })
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests;
