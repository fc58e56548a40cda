//! A document's tools, as lines of JSON that are also their cache: a summary, and one line for each
//! operation. Only the summary is parsed until an operation is used.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operation::{self, Context as Surroundings};
use super::plan::Operation;
use super::swagger;
use crate::config::{Remote, ServerConfig};
use crate::source::oauth::Endpoints;
use crate::tool::{Tool, Tools};
use crate::util::text::clip;
use crate::util::units::{self, MIB};

/// The conversion changes with the program, and so does this.
const MADE_BY: &str = concat!(env!("CARGO_PKG_VERSION"), "/3");
const METHODS: [&str; 7] = ["get", "head", "post", "put", "patch", "delete", "options"];
/// References let a small document describe many large operations.
const MAX_BYTES: usize = 256 * MIB;
const MAX_OPERATIONS: usize = 20_000;
const MAX_SKIPPED_NOTES: usize = 20;
const MAX_BRIEF_DESCRIPTION_BYTES: usize = 300;

pub(super) struct Catalog {
    pub summary: Summary,
    pub is_from_cache: bool,
    pub load_time: Duration,
    lines: Vec<u8>,
    operations: HashMap<String, Line>,
}

struct Line {
    place: Range<usize>,
    parsed: OnceLock<Option<Arc<Operation>>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    made_by: String,
    pub made_from: Option<(SystemTime, u64)>,
    /// Such as `OpenAPI 3.1.0`.
    pub format: String,
    pub server: Option<String>,
    pub oauth: Endpoints,
    pub skipped: Vec<String>,
    /// With what search needs, in the order of the lines that follow.
    pub tools: Tools,
}

impl Catalog {
    pub fn parse(lines: Vec<u8>, is_from_cache: bool) -> Option<Self> {
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', &lines).collect();
        let summary: Summary = serde_json::from_slice(&lines[..*ends.first()?]).ok()?;
        let places =
            ends.windows(2).map(|ends| Line { place: ends[0] + 1..ends[1], parsed: OnceLock::new() });
        let operations = summary.tools.iter().map(|tool| tool.name.clone()).zip(places).collect();
        let is_whole = summary.made_by == MADE_BY && ends.len() == summary.tools.len() + 1;
        is_whole.then_some(Self { summary, is_from_cache, load_time: Duration::ZERO, lines, operations })
    }

    pub fn operation(&self, name: &str) -> Option<Arc<Operation>> {
        let Line { place, parsed } = self.operations.get(name)?;
        parsed.get_or_init(|| serde_json::from_slice(&self.lines[place.clone()]).ok()).clone()
    }

    pub fn write(
        document: &Value,
        config: &ServerConfig,
        remote: &Remote,
        made_from: Option<(SystemTime, u64)>,
    ) -> anyhow::Result<String> {
        let format = format_of(document)?;
        let surroundings = Surroundings { document, remote, is_swagger: document.get("swagger").is_some() };
        let (mut lines, mut tools, mut skipped) = (String::new(), Vec::new(), Vec::new());
        let found = operations_of(document, &mut skipped)?;
        // An operation keeps its own id, even if a name that is made up for an earlier one is the same.
        let ids: HashSet<&str> = found.iter().filter_map(|(_, _, _, operation)| id_of(operation)).collect();
        let mut taken = HashSet::new();
        for (path, method, item, operation) in found {
            let is_free = |name: &String| !ids.contains(name.as_str()) && !taken.contains(name);
            let name = match id_of(operation) {
                Some(id) if !taken.contains(id) => id.to_owned(),
                _ => made_up_names(method, path).find(is_free).unwrap_or_default(),
            };
            taken.insert(name.clone());
            if !config.offers(&name) {
                continue;
            }
            match operation::convert(&surroundings, &name, path, method, item, operation) {
                Ok(operation) => {
                    tools.push(Arc::new(brief(&operation.tool)));
                    lines += &(serde_json::to_string(&operation)? + "\n");
                }
                Err(why) => skipped.push(format!("`{name}`: {why:#}")),
            }
            ensure!(
                lines.len() <= MAX_BYTES,
                "its operations are too large; choose some with `includeTools`"
            );
        }
        if skipped.len() > MAX_SKIPPED_NOTES {
            let more = skipped.split_off(MAX_SKIPPED_NOTES).len();
            skipped.push(format!("and {}", units::count(more, "more operation")));
        }
        let summary = Summary {
            made_by: MADE_BY.into(),
            made_from,
            format,
            server: if surroundings.is_swagger {
                swagger::server(document)
            } else {
                operation::server(document)
            },
            oauth: oauth_endpoints(document),
            skipped: skipped.iter().map(|note| clip(note, 400).into_owned()).collect(),
            tools: tools.into(),
        };
        lines.insert_str(0, &(serde_json::to_string(&summary)? + "\n"));
        Ok(lines)
    }
}

fn format_of(document: &Value) -> anyhow::Result<String> {
    // YAML reads an unquoted 3.0 as a number.
    let version = |key| {
        document.get(key).map(|version: &Value| clip(version.to_string().trim_matches('"'), 20).into_owned())
    };
    match (version("openapi"), version("swagger")) {
        (Some(version), _) if version.starts_with('3') => Ok(format!("OpenAPI {version}")),
        (_, Some(version)) if version.starts_with('2') => Ok("Swagger 2.0".into()),
        _ => bail!("its document has neither `openapi: 3.x` nor `swagger: 2.0`"),
    }
}

/// Each with its path, its method and its path item.
type Found<'a> = (&'a str, &'static str, &'a Value, &'a Value);

fn operations_of<'a>(document: &'a Value, skipped: &mut Vec<String>) -> anyhow::Result<Vec<Found<'a>>> {
    let mut found = Vec::new();
    let paths = document["paths"].as_object().context("its document has no `paths`")?;
    for (path, item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        match operation::follow(document, item) {
            Ok(item) => found.extend(
                METHODS.iter().filter_map(|method| Some((path.as_str(), *method, item, item.get(method)?))),
            ),
            Err(why) => skipped.push(format!("`{path}`: {why}")),
        }
        ensure!(found.len() <= MAX_OPERATIONS, "its document has over {MAX_OPERATIONS} operations");
    }
    Ok(found)
}

fn id_of(operation: &Value) -> Option<&str> {
    let id = operation["operationId"].as_str()?.trim();
    (!id.is_empty() && id.len() <= 200 && !id.contains(char::is_control)).then_some(id)
}

/// `get_pets_by_id`, and then the same with numbers.
fn made_up_names(method: &str, path: &str) -> impl Iterator<Item = String> {
    let path = clip(path, 150).replace('{', " by ");
    let words: Vec<&str> = [method]
        .into_iter()
        .chain(path.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("_");
    (1..).map(move |number| if number == 1 { name.clone() } else { format!("{name}_{number}") })
}

/// The names of its parameters, and of its body's, in place of their schemas.
fn brief(tool: &Tool) -> Tool {
    let schema = &tool.input_schema;
    let body = &schema["properties"]["body"];
    let body = body["$ref"].as_str().and_then(|reference| schema.pointer(&reference[1..])).unwrap_or(body);
    let names = [schema, body].into_iter().filter_map(|schema| schema["properties"].as_object()).flatten();
    let names: serde_json::Map<_, _> = names.take(40).map(|(name, _)| (name.clone(), true.into())).collect();
    let description = clip(tool.description.as_deref().unwrap_or_default(), MAX_BRIEF_DESCRIPTION_BYTES);
    Tool {
        annotations: tool.annotations.clone(),
        ..Tool::new(&tool.name, description, json!({"properties": names}))
    }
}

fn oauth_endpoints(document: &Value) -> Endpoints {
    let schemes = [&document["components"]["securitySchemes"], &document["securityDefinitions"]];
    let schemes: Vec<&Value> =
        schemes.into_iter().filter_map(Value::as_object).flat_map(|schemes| schemes.values()).collect();
    let flow = |name: &str, swagger_name: &str| {
        schemes.iter().find_map(|scheme| {
            scheme["flows"].get(name).or((scheme["flow"] == swagger_name).then_some(scheme))
        })
    };
    let text = |flow: Option<&Value>, key: &str| Some(flow?[key].as_str()?.to_owned());
    let by_code = flow("authorizationCode", "accessCode");
    Endpoints {
        authorization: text(by_code, "authorizationUrl"),
        token: text(by_code, "tokenUrl"),
        client_token: text(flow("clientCredentials", "application"), "tokenUrl"),
    }
}
