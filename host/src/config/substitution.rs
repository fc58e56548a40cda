//! The values that an entry takes from variables and files. That the user keeps one out of the config
//! is a sign that it is a credential.

use std::collections::BTreeMap;
use std::path::Path;

use super::entry::Entry;
use super::variables::{Environment, is_never};
use crate::tool::Secret;

#[derive(Clone, PartialEq)]
pub(crate) struct Substitution {
    /// The variable's name, or the file's without its extension.
    pub name: String,
    pub value: Secret,
}

/// `from_file` is what the entry's `envFile` holds, and `environment` includes it.
pub(super) fn find(
    entry: &Entry,
    from_file: &BTreeMap<String, String>,
    environment: &Environment,
) -> Vec<Substitution> {
    let templates =
        entry.args.iter().chain(entry.env.values()).chain(entry.headers.values()).chain(&entry.url);
    let templates =
        templates.chain(entry.query.values()).chain(&entry.openapi).chain(entry.fetch.iter().flatten());
    let references = templates.flat_map(|template| template.split("${").skip(1)).filter_map(|rest| {
        let inner = rest.split('}').next()?;
        inner.split(":-").next()
    });
    let look_up = |reference: &str| {
        let value = environment.expand(&format!("${{{reference}}}"), is_never).ok()?;
        let name = match reference.strip_prefix("file:") {
            Some(path) => Path::new(path).file_stem()?.to_str()?,
            None => reference,
        };
        Some(Substitution { name: name.to_owned(), value: value.into() })
    };
    let mut found: Vec<_> =
        references.chain(entry.env_vars.iter().map(String::as_str)).filter_map(look_up).collect();
    found.extend(
        from_file
            .iter()
            .map(|(name, value)| Substitution { name: name.clone(), value: value.clone().into() }),
    );
    found
}
