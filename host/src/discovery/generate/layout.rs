//! Chooses the name of each folder, file and function.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use heck::{ToLowerCamelCase, ToSnakeCase};

use crate::discovery::names::{fold_name, meanings};
use crate::discovery::syntax::is_identifier;
use crate::tool::Tool;

const MAX_NAME_BYTES: usize = 128;

/// What a language allows. Every name offered to it is ASCII letters, digits, `_` and `-`.
pub(super) struct Naming {
    pub is_folder: fn(&str) -> bool,
    pub is_file: fn(&str) -> bool,
}

pub(super) struct Folder<'a> {
    pub server: &'a str,
    pub name: String,
    /// Whether an import of `name` reaches the server.
    pub is_importable: bool,
    /// The server's names that are identifiers.
    pub identifiers: Vec<String>,
    pub modules: Vec<Module<'a>>,
}

pub(super) struct Module<'a> {
    pub tool: &'a Tool,
    pub name: String,
    /// Whether an import of `name` reaches the tool. If not, the file holds only types.
    pub is_importable: bool,
    /// The tool's names that are identifiers, keywords included.
    pub identifiers: Vec<String>,
}

pub(super) fn plan<'a>(servers: &'a [(String, Vec<Arc<Tool>>)], naming: &Naming) -> Vec<Folder<'a>> {
    let names: Vec<_> = servers.iter().map(|(name, _)| name.as_str()).collect();
    let folder = |((server, tools), chosen): (&'a (String, Vec<Arc<Tool>>), Chosen)| {
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let module = |(tool, own): (&'a Arc<Tool>, Chosen)| Module {
            tool,
            name: own.path,
            is_importable: own.is_importable && chosen.is_importable,
            identifiers: own.identifiers,
        };
        let modules = tools.iter().zip(choose(&names, naming.is_file)).map(module).collect();
        Folder {
            server,
            name: chosen.path,
            is_importable: chosen.is_importable,
            identifiers: chosen.identifiers,
            modules,
        }
    };
    servers.iter().zip(choose(&names, naming.is_folder)).map(folder).collect()
}

struct Chosen {
    path: String,
    is_importable: bool,
    identifiers: Vec<String>,
}

fn choose(names: &[&str], is_allowed: fn(&str) -> bool) -> Vec<Chosen> {
    // Only names that fold alike compete for an alias.
    let mut rivals: HashMap<String, Vec<usize>> = HashMap::new();
    names
        .iter()
        .enumerate()
        .for_each(|(position, name)| rivals.entry(fold_name(name)).or_default().push(position));
    // In lower case, because some file systems ignore case.
    let mut taken = HashSet::new();
    let choose_one = |(position, name): (usize, &&str)| {
        let group = &rivals[&fold_name(name)];
        let mut aliases = spellings(name);
        aliases.retain(|alias| {
            matches!(meanings(alias, group.iter().map(|&rival| names[rival]))[..], [only] if group[only] == position)
        });
        let path =
            aliases.iter().find(|alias| is_allowed(alias) && taken.insert(alias.to_lowercase())).cloned();
        let is_importable = path.is_some();
        let path = path.unwrap_or_else(|| {
            let mut path = format!("unnamed{}", position + 1);
            while rivals.contains_key(&fold_name(&path)) {
                path.push('x');
            }
            path
        });
        // The form with a trailing underscore is clutter unless nothing else will do.
        let has_plain_form = aliases.iter().any(|alias| is_identifier(alias) && !alias.ends_with('_'));
        aliases.retain(|alias| {
            is_identifier(alias)
                && (alias == name || *alias == path || !alias.ends_with('_') || !has_plain_form)
        });
        Chosen { path, is_importable, identifiers: aliases }
    };
    names.iter().enumerate().map(choose_one).collect()
}

/// The forms of a name that are safe in a path, best first.
fn spellings(name: &str) -> Vec<String> {
    let guarded =
        |form: String| if form.starts_with(|c: char| c.is_ascii_digit()) { format!("_{form}") } else { form };
    let (snake, camel) = (guarded(name.to_snake_case()), guarded(name.to_lower_camel_case()));
    let mut forms = Vec::new();
    for form in [name.to_owned(), snake.clone(), camel, format!("{snake}_")] {
        let is_safe = form.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
            && !form.starts_with('-');
        if is_safe && (1..=MAX_NAME_BYTES).contains(&form.len()) && !forms.contains(&form) {
            forms.push(form);
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chosen_name_resolves_to_its_owner() {
        let pieces = ["a", "A", "b", "-", "_", ".", "2", "/", "é", "unnamed1"];
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut random_name =
                || (0..rng.u8(1..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
            let names: Vec<_> = (0..12).map(|_| random_name()).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let mut paths = HashSet::new();
            for (position, chosen) in choose(&names, |_| true).iter().enumerate() {
                let resolve = |name: &str| meanings(name, names.iter().copied());
                assert!(paths.insert(chosen.path.to_lowercase()), "{names:?}");
                assert_eq!(resolve(&chosen.path), Vec::from_iter(chosen.is_importable.then_some(position)));
                chosen.identifiers.iter().for_each(|name| assert_eq!(resolve(name), [position], "{names:?}"));
            }
        }
    }
}
