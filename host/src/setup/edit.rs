//! Changes the servers or the packages in a config file and leaves the rest, comments and layout included, as it was.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use crate::util::disk;
use crate::util::document::{Document, is_toml};

#[derive(Default)]
pub(super) struct Change<'a> {
    /// The keys that lead to the servers.
    pub section: &'a [&'a str],
    pub remove: Vec<String>,
    /// These replace entries of the same name.
    pub set: Vec<(String, Value)>,
    /// Entries as [`entry_text`] gave them.
    pub restore: Vec<(String, String)>,
}

impl Change<'_> {
    pub fn apply(&self, text: &str, path: &Path) -> anyhow::Result<String> {
        let edited = if is_toml(path) { self.apply_to_toml(text)? } else { self.apply_to_json(text)? };
        ensure!(self.shows_in(&edited, path), "`{}` cannot be edited safely", path.display());
        Ok(edited)
    }

    /// It does not if a key is written twice, and the one that counts is not the one that was edited.
    fn shows_in(&self, edited: &str, path: &Path) -> bool {
        let Ok(document) = Document::parse(edited, Some(path)) else { return false };
        let root = Value::Object(document.root);
        let servers = self.section.iter().fold(&root, |object, key| &object[key]);
        self.remove.iter().all(|name| servers.get(name).is_none())
            && self.set.iter().all(|(name, entry)| servers[name] == *entry)
            && self.restore.iter().all(|(name, _)| servers.get(name).is_some())
    }

    fn apply_to_json(&self, text: &str) -> anyhow::Result<String> {
        let root = CstRootNode::parse(text, &ParseOptions::default())?;
        let servers = json_section(&root, self.section);
        for (name, entry) in &self.set {
            match servers.get(name) {
                Some(property) => property.set_value(to_cst(entry)),
                None => drop(servers.append(name, to_cst(entry))),
            }
        }
        // The syntax tree takes no text, so a marker holds each entry's place.
        let marker = hex::encode(disk::random_bytes::<16>());
        for (index, (name, _)) in self.restore.iter().enumerate() {
            servers.append(name, CstInputValue::String(format!("{marker}{index}")));
        }
        for name in &self.remove {
            while let Some(property) = servers.get(name) {
                property.remove();
            }
        }
        let mut edited = root.to_string();
        for (index, (_, entry)) in self.restore.iter().enumerate() {
            edited = edited.replacen(&format!("\"{marker}{index}\""), entry, 1);
        }
        Ok(edited)
    }

    fn apply_to_toml(&self, text: &str) -> anyhow::Result<String> {
        let mut document: DocumentMut = text.parse()?;
        let mut new_section = Table::new();
        new_section.set_implicit(true);
        let section = document.entry(self.section[0]).or_insert(Item::Table(new_section));
        let servers = section.as_table_like_mut().context("the servers are not in a table")?;
        for (name, entry) in &self.set {
            let Some(toml_edit::Value::InlineTable(table)) = to_toml(entry) else {
                bail!("the entry of `{name}` cannot be written as TOML");
            };
            servers.insert(name, at_the_end(Item::Table(table.into_table())));
        }
        for (name, entry) in &self.restore {
            let mut alone: DocumentMut = entry.parse()?;
            servers.insert(name, at_the_end(alone.remove(name).context("a saved entry is damaged")?));
        }
        for name in &self.remove {
            let servers = document[self.section[0]].as_table_like_mut();
            if let Some(Item::Table(removed)) = servers.and_then(|servers| servers.remove(name)) {
                keep_comments_above(&removed, &mut document);
            }
        }
        Ok(with_line_ends_of(text, document.to_string()))
    }
}

/// Sets one registry's list under `wasmExec.packages`.
pub(super) fn set_packages(
    text: &str,
    path: &Path,
    registry: &str,
    specs: &[String],
) -> anyhow::Result<String> {
    let edited = if is_toml(path) {
        let mut document: DocumentMut = text.parse()?;
        let specs = toml_edit::value(toml_edit::Array::from_iter(specs));
        document.entry("wasmExec").or_insert(toml_edit::table())["packages"][registry] = specs;
        with_line_ends_of(text, document.to_string())
    } else {
        let root = CstRootNode::parse(text, &ParseOptions::default())?;
        let list = json_section(&root, &["wasmExec", "packages"]).array_value_or_set(registry);
        let mut new: Vec<&String> = specs.iter().collect();
        // One by one, so that the comments on those that stay are kept.
        for element in list.elements() {
            let spec = element.as_string_lit().and_then(|spec| spec.decoded_value().ok());
            match new.iter().position(|new| Some(*new) == spec.as_ref()) {
                Some(position) => drop(new.remove(position)),
                None => element.remove(),
            }
        }
        new.into_iter().for_each(|spec| drop(list.append(CstInputValue::String(spec.clone()))));
        root.to_string()
    };
    let root = Document::parse(&edited, Some(path)).map(|document| Value::Object(document.root));
    let shows = root.is_ok_and(|root| root["wasmExec"]["packages"][registry] == Value::from(specs));
    ensure!(shows, "`{}` cannot be edited safely", path.display());
    Ok(edited)
}

fn with_line_ends_of(original: &str, edited: String) -> String {
    if original.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited }
}

/// One entry as the file has it, with the comments inside it.
pub(super) fn entry_text(text: &str, path: &Path, section: &[&str], name: &str) -> anyhow::Result<String> {
    let missing = || format!("`{}` cannot be edited safely", path.display());
    if is_toml(path) {
        let document: DocumentMut = text.parse()?;
        let mut entry =
            document.get(section[0]).and_then(|servers| servers.get(name)).with_context(missing)?.clone();
        if let Some(table) = entry.as_table_mut() {
            table.decor_mut().set_prefix("\n");
        }
        let mut alone = DocumentMut::new();
        alone.insert(name, entry);
        return Ok(alone.to_string());
    }
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    let properties = json_section(&root, section).properties();
    let last = properties.iter().rfind(|property| {
        property.name().is_some_and(|key| key.decoded_value().is_ok_and(|key| key == name))
    });
    Ok(last.and_then(|property| property.value()).with_context(missing)?.to_string())
}

fn json_section(root: &CstRootNode, section: &[&str]) -> CstObject {
    section.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key))
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), to_cst(field))).collect())
        }
    }
}

/// Not by way of serde, which would write each of `serde_json`'s exact numbers as a table.
fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some((*flag).into()),
        Value::Number(number) => number.as_str().parse().ok(),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| Some((key.as_str(), to_toml(field)?))).collect()
        }
    }
}

fn each_table(item: &mut Item, visit: &mut impl FnMut(&mut Table)) {
    let tables: Vec<&mut Table> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        Item::None | Item::Value(_) => Vec::new(),
    };
    for table in tables {
        visit(table);
        table.iter_mut().for_each(|(_, child)| each_table(child, visit));
    }
}

/// A table remembers its place in the document that it came from.
fn at_the_end(mut item: Item) -> Item {
    each_table(&mut item, &mut |table| table.set_position(Some(isize::MAX)));
    item
}

/// The comments above a table are a part of it, though they may be about the whole file.
fn keep_comments_above(removed: &Table, document: &mut DocumentMut) {
    let above =
        |table: &Table| table.decor().prefix().and_then(|text| text.as_str()).unwrap_or_default().to_owned();
    let comments = above(removed);
    if !comments.contains('#') {
        return;
    }
    let is_later = |table: &Table| !table.is_implicit() && table.position() > removed.position();
    let mut later = Vec::new();
    each_table(document.as_item_mut(), &mut |table| {
        if is_later(table) {
            later.push(table.position());
        }
    });
    let Some(next) = later.into_iter().min() else {
        let trailing = format!("{comments}{}", document.trailing().as_str().unwrap_or_default());
        return document.set_trailing(trailing);
    };
    let mut comments = Some(comments);
    each_table(document.as_item_mut(), &mut |table| {
        if is_later(table)
            && table.position() == next
            && let Some(comments) = comments.take()
        {
            let prefix = comments + &above(table);
            table.decor_mut().set_prefix(prefix);
        }
    });
}
