//! Swagger 2.0, restated as OpenAPI 3. Its schemas stay where they are.

use serde_json::{Map, Value, json};

use super::operation::{follow, list};

/// Relative, where the document leaves its host to the place that it was fetched from.
pub(super) fn server(document: &Value) -> Option<String> {
    let base = document["basePath"].as_str().unwrap_or("/");
    let Some(host) = document["host"].as_str() else { return Some(base.to_owned()) };
    let schemes = list(&document["schemes"]);
    let scheme =
        if schemes.contains(&json!("http")) && !schemes.contains(&json!("https")) { "http" } else { "https" };
    Some(format!("{scheme}://{host}{base}"))
}

pub(super) fn upgrade(document: &Value, operation: &Value, parameters: &[&Value]) -> Value {
    let media_types = |key: &str| -> Vec<&str> {
        let listed =
            list(operation.get(key).unwrap_or(&document[key])).iter().take(16).filter_map(Value::as_str);
        listed.collect()
    };
    let (consumes, produces) = (media_types("consumes"), media_types("produces"));
    let mut upgraded = json!({});
    for key in ["summary", "description", "deprecated"] {
        upgraded[key] = operation[key].clone();
    }
    let those_in =
        |place: &'static str| parameters.iter().copied().filter(move |parameter| parameter["in"] == place);
    upgraded["parameters"] =
        ["path", "query", "header"].into_iter().flat_map(those_in).map(parameter).collect();
    let fields: Vec<&Value> = those_in("formData").collect();
    if let Some(body) = those_in("body").next() {
        upgraded["requestBody"] =
            json!({"required": body["required"], "content": content(&consumes, &body["schema"])});
    } else if !fields.is_empty() {
        upgraded["requestBody"] = form(&fields, &consumes);
    }
    for (status, response) in operation["responses"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(status, _)| !status.starts_with(['3', '4', '5']))
        .take(16)
    {
        let schema = follow(document, response).ok().and_then(|response| response.get("schema"));
        upgraded["responses"][status] = match schema {
            Some(schema) if schema["type"] == "file" => json!({"content": {"*/*": {}}}),
            Some(schema) => json!({"content": content(&produces, schema)}),
            None => json!({}),
        };
    }
    upgraded
}

/// One list of types stands for all of a document's operations, so JSON, where it is there, is what is meant.
fn content(media_types: &[&str], schema: &Value) -> Value {
    let only_json = media_types.is_empty() || media_types.contains(&"application/json");
    let media_types = if only_json { &["application/json"] } else { media_types };
    media_types.iter().map(|media_type| (*media_type, json!({"schema": schema}))).collect()
}

fn parameter(old: &Value) -> Value {
    let mut new = style(old);
    for key in ["name", "in", "required", "description"] {
        new[key] = old[key].clone();
    }
    new["schema"] = schema(old);
    new
}

fn style(old: &Value) -> Value {
    match old["collectionFormat"].as_str() {
        Some("multi") => json!({"explode": true}),
        Some("ssv") => json!({"style": "spaceDelimited"}),
        Some("pipes") => json!({"style": "pipeDelimited"}),
        Some("tsv") => json!({"style": "tabDelimited"}),
        _ => json!({"explode": false}),
    }
}

/// A parameter is its own schema, but for `required`.
fn schema(old: &Value) -> Value {
    if old["type"] == "file" {
        return json!({"type": "string", "format": "binary"});
    }
    let keywords = old.as_object().into_iter().flatten().filter(|(key, _)| *key != "required");
    keywords.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn form(fields: &[&Value], consumes: &[&str]) -> Value {
    const URL_ENCODED: &str = "application/x-www-form-urlencoded";
    const MULTIPART: &str = "multipart/form-data";
    let has_file = fields.iter().any(|field| field["type"] == "file");
    let is_multipart = has_file || consumes.contains(&MULTIPART) && !consumes.contains(&URL_ENCODED);
    let by_name = |describe: fn(&Value) -> Value| -> Map<String, Value> {
        fields
            .iter()
            .filter_map(|field| Some((field["name"].as_str()?.to_owned(), describe(field))))
            .collect()
    };
    let required: Vec<&Value> =
        fields.iter().filter(|field| field["required"] == true).map(|field| &field["name"]).collect();
    let media = json!({
        "schema": {"type": "object", "properties": by_name(schema), "required": required},
        "encoding": by_name(style),
    });
    json!({"required": !required.is_empty(), "content": {if is_multipart { MULTIPART } else { URL_ENCODED }: media}})
}
