//! From one operation of a document to its tool and its plan.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::media::{self, Content, content_of, has_structure, media_types, successes};
use super::plan::{ACCEPT, BODY, CONTENT_TYPE, Format, Medium, Operation, Parameter, Place, Plan, Style};
use super::schema::{Purpose, Schemas, target};
use super::{effects, swagger};
use crate::config::Remote;
use crate::source::http::body::file_schema;
use crate::source::http::{headers, is_read};
use crate::tool::Tool;
use crate::util::text::clip;

const MAX_PARAMETERS: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 8 << 10;
const MAX_REFERENCE_CHAIN: usize = 16;

pub(super) struct Context<'a> {
    pub document: &'a Value,
    /// What the entry adds to each request is not a parameter.
    pub remote: &'a Remote,
    pub is_swagger: bool,
}

pub(super) fn convert(
    context: &Context,
    name: &str,
    path: &str,
    method: &str,
    item: &Value,
    operation: &Value,
) -> anyhow::Result<Operation> {
    ensure!(operation.is_object(), "it is not an object");
    let (document, method) = (context.document, method.to_ascii_uppercase());
    let mut declared = declared_parameters(document, item, operation)?;
    let only_reads = effects::only_reads(&method, operation["operationId"].as_str().unwrap_or_default());
    let upgraded = context.is_swagger.then(|| swagger::upgrade(document, operation, &declared));
    let operation = match &upgraded {
        Some(upgraded) => {
            declared = list(&upgraded["parameters"]).iter().collect();
            upgraded
        }
        None => operation,
    };
    // Some documents tell operations on one path apart by a fragment.
    let path = path.split('#').next().unwrap_or(path);
    let request_body = follow(document, &operation["requestBody"])?;
    let (bodies, responses) = (media::bodies(document, request_body), successes(document, operation));
    let bodies = if is_read(&method) && request_body["required"] != true { Vec::new() } else { bodies };
    let accepts = media_types(responses.iter().flatten());

    let mut input = Input {
        schemas: Schemas::new(document, Purpose::Input),
        properties: Map::new(),
        required: Vec::new(),
    };
    let own_names =
        [(BODY, !bodies.is_empty()), (CONTENT_TYPE, bodies.len() > 1), (ACCEPT, accepts.len() > 1)];
    let reserved: Vec<&str> =
        own_names.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect();
    let parameters = input.add_parameters(context, path, &declared, &reserved)?;
    let content_types = media_types(&bodies);
    input.add_body(request_body, &bodies);
    for (argument, choices) in [(CONTENT_TYPE, &content_types), (ACCEPT, &accepts)] {
        if choices.len() > 1 {
            let mut schema = json!({"enum": choices});
            // A body's type follows from what it holds.
            if argument == ACCEPT {
                schema["default"] = choices[0].as_str().into();
            }
            input.properties.insert(argument.into(), schema);
        }
    }

    let mut tool = Tool::new(name, describe(operation, &method, path), input.finish());
    tool.output_schema = Some(output_schema(document, &responses, &method));
    let plan = Plan {
        path: path.to_owned(),
        server: server(operation).or_else(|| server(item)),
        parameters,
        encodings: media::encodings(document, &bodies),
        expects_json: !accepts.is_empty()
            && accepts.iter().all(|media_type| media_type.contains("json"))
            && responses.iter().flatten().all(|(_, media)| has_structure(document, &media["schema"])),
        content_types,
        accepts,
        method,
    };
    Ok(Operation { tool: Arc::new(if only_reads { tool.read_only() } else { tool }), plan })
}

/// What a reference stands for, or the value itself if it is none.
pub(super) fn follow<'a>(document: &'a Value, mut value: &'a Value) -> anyhow::Result<&'a Value> {
    for _ in 0..MAX_REFERENCE_CHAIN {
        let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
        let shown = clip(reference, 200);
        ensure!(
            reference.starts_with('#'),
            "it refers to `{shown}`, outside the document; bundle the document into one file"
        );
        value = target(document, reference)
            .with_context(|| format!("it refers to `{shown}`, which is not there"))?;
    }
    anyhow::bail!("its references go round in a circle")
}

/// The first of an object's `servers`, with its variables' defaults.
pub(super) fn server(owner: &Value) -> Option<String> {
    let server = owner["servers"].get(0)?;
    let variables = server["variables"].as_object().into_iter().flatten().take(20);
    Some(variables.fold(clip(server["url"].as_str()?, 2000).into_owned(), |url, (name, variable)| {
        let default = match &variable["default"] {
            Value::String(text) => text.clone(),
            Value::Number(whole) if whole.is_u64() => whole.to_string(),
            // Unquoted in YAML, `1.10` has become another number.
            _ => return url,
        };
        clip(&url.replace(&format!("{{{name}}}"), &clip(&default, 200)), 2000).into_owned()
    }))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The operation's own, and those of its path that it does not replace.
fn declared_parameters<'a>(
    document: &'a Value,
    item: &'a Value,
    operation: &'a Value,
) -> anyhow::Result<Vec<&'a Value>> {
    let (shared, own) = (list(&item["parameters"]), list(&operation["parameters"]));
    ensure!(shared.len() + own.len() <= MAX_PARAMETERS, "it has over {MAX_PARAMETERS} parameters");
    let mut declared: Vec<&Value> = Vec::new();
    for parameter in shared.iter().chain(own) {
        let parameter = follow(document, parameter)?;
        match declared
            .iter_mut()
            .find(|other| (&other["name"], &other["in"]) == (&parameter["name"], &parameter["in"]))
        {
            Some(replaced) => *replaced = parameter,
            None => declared.push(parameter),
        }
    }
    Ok(declared)
}

struct Input<'a> {
    schemas: Schemas<'a>,
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Input<'_> {
    fn add_parameters(
        &mut self,
        context: &Context,
        path: &str,
        declared: &[&Value],
        reserved: &[&str],
    ) -> anyhow::Result<Vec<Parameter>> {
        let in_path: Vec<&str> =
            path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
        ensure!(in_path.len() <= MAX_PARAMETERS, "it has over {MAX_PARAMETERS} parameters");
        let mut described: Vec<(Place, &str, Cow<Value>)> = Vec::new();
        for &parameter in declared {
            match (Place::deserialize(&parameter["in"]), parameter["name"].as_str()) {
                (Ok(Place::Path), Some(name)) if !in_path.contains(&name) => {}
                (Ok(place), Some(name)) if is_ours(context.remote, place, name) => {}
                (Ok(place), Some(name)) => described.push((place, name, Cow::Borrowed(parameter))),
                _ => ensure!(
                    parameter["required"] != true,
                    "a required parameter has no name, or no known `in`"
                ),
            }
        }
        for name in in_path {
            if !described.iter().any(|(place, known, _)| (*place, *known) == (Place::Path, name)) {
                described.push((
                    Place::Path,
                    name,
                    Cow::Owned(json!({"schema": {"type": ["string", "number"]}})),
                ));
            }
        }
        described.sort_by_key(|(place, ..)| *place);
        described
            .iter()
            .map(|(place, name, parameter)| self.add_parameter(*place, name, parameter, reserved))
            .collect()
    }

    fn add_parameter(
        &mut self,
        place: Place,
        name: &str,
        parameter: &Value,
        reserved: &[&str],
    ) -> anyhow::Result<Parameter> {
        let mut argument = name.to_owned();
        while reserved.contains(&argument.as_str()) || self.properties.contains_key(&argument) {
            argument = format!("{argument}_{}", place.name());
        }
        let usual = if matches!(place, Place::Path | Place::Header) { Style::Simple } else { Style::Form };
        let mut format =
            Format::of(parameter, usual).with_context(|| format!("`{name}` has an unknown `style`"))?;
        let mut schema = &parameter["schema"];
        if let Some((media_type, media)) = content_of(parameter).first() {
            schema = &media["schema"];
            format.style = if Medium::of(media_type) == Medium::Json { Style::Json } else { usual };
        }
        let is_required = place == Place::Path || parameter["required"] == true;
        let mut copy = self.schemas.described(schema, &parameter["description"]);
        // A variable that was undefined by mistake must not turn a call on another thing.
        if place == Place::Path
            && list(&copy["enum"]).len() != 1
            && let Some(keywords) = copy.as_object_mut()
        {
            keywords.shift_remove("default");
        }
        let default = copy.get("default").filter(|_| is_required).cloned();
        self.insert(&argument, copy, is_required);
        Ok(Parameter { argument, name: name.to_owned(), place, format, is_required, default })
    }

    fn add_body(&mut self, request_body: &Value, bodies: &Content) {
        let mut choices = Vec::new();
        for (media_type, media) in bodies {
            let schema = match Medium::of(media_type) {
                Medium::Json | Medium::Form => self.schemas.copy(&media["schema"]),
                Medium::Multipart => self.schemas.with_files(&media["schema"]),
                Medium::Text => json!({"type": "string"}),
                Medium::Binary => file_schema(),
            };
            if !choices.contains(&schema) {
                choices.push(schema);
            }
        }
        let schema = match choices.len() {
            0 => return,
            1 => choices.remove(0),
            _ => json!({"anyOf": choices}),
        };
        self.insert(BODY, schema, request_body["required"] == true);
    }

    fn insert(&mut self, argument: &str, schema: Value, is_required: bool) {
        self.properties.insert(argument.to_owned(), schema);
        self.required.extend(is_required.then(|| argument.to_owned()));
    }

    fn finish(self) -> Value {
        let root = json!({"type": "object", "required": self.required, "additionalProperties": false});
        self.schemas.finish(root, self.properties)
    }
}

/// The specification has three headers ignored, and the entry's credentials are not a script's to give.
fn is_ours(remote: &Remote, place: Place, name: &str) -> bool {
    let is_named = |ours: &str| headers::fold(ours) == headers::fold(name);
    match place {
        Place::Header => {
            let ours = remote.headers.keys().map(String::as_str);
            headers::is_reserved(name)
                || ours.chain(["accept", "content-type", "authorization"]).any(is_named)
        }
        Place::Query => remote.query.keys().any(|ours| ours.eq_ignore_ascii_case(name)),
        Place::Cookie => remote.headers.keys().any(|ours| ours.eq_ignore_ascii_case("cookie")),
        Place::Path => false,
    }
}

fn output_schema(document: &Value, responses: &[Content], method: &str) -> Value {
    let (mut schemas, mut choices) = (Schemas::new(document, Purpose::Output), Vec::new());
    for content in responses {
        let schema = match content.first() {
            _ if method == "HEAD" => json!({"type": "null"}),
            // A response that is not described often has a body all the same.
            None if responses.len() == 1 => json!({}),
            None => json!({"type": "null"}),
            Some((media_type, media)) => match Medium::of(media_type) {
                Medium::Json if media["schema"]["format"] == "binary" => json!({}),
                Medium::Json => schemas.copy(&media["schema"]),
                Medium::Text | Medium::Form => json!({"type": "string"}),
                Medium::Multipart | Medium::Binary => {
                    let text = json!({"type": "string"});
                    json!({"type": "object", "properties": {"mimeType": text, "base64": text}, "required": ["mimeType", "base64"]})
                }
            },
        };
        if !choices.contains(&schema) {
            choices.push(schema);
        }
    }
    let result =
        if choices.len() > 1 { json!({"anyOf": choices}) } else { choices.pop().unwrap_or(json!({})) };
    schemas.finish(
        json!({"type": "object", "required": ["result"]}),
        Map::from_iter([("result".into(), result)]),
    )
}

fn describe(operation: &Value, method: &str, path: &str) -> String {
    let text = |key: &str| clip(operation[key].as_str().unwrap_or_default().trim(), MAX_DESCRIPTION_BYTES);
    let (summary, description) = (text("summary"), text("description"));
    let route =
        format!("{method} {path}{}", if operation["deprecated"] == true { " (deprecated)" } else { "" });
    let mut parts =
        if summary.is_empty() { vec![&*description, &route] } else { vec![&*summary, &route, &description] };
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
