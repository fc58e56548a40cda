//! A requirement, such as `openpyxl>=3.1` or `lodash@4`.
//!
//! It may name only a package of the registry. A path, a URL or a repository would have the
//! installer build it, which runs its code on the host.

use crate::script::Registry;
use crate::util::text::clip;

/// The package's name, in the one spelling that its registry takes for all the others.
pub(crate) fn name_of(registry: Registry, spec: &str) -> anyhow::Result<String> {
    let (name, example) = match registry {
        Registry::Python => (python_name(spec.trim()), "`openpyxl` or `openpyxl==3.1.5`"),
        Registry::Npm => (npm_name(spec.trim()), "`lodash` or `lodash@4`"),
    };
    name.ok_or_else(|| {
        anyhow::anyhow!(
            "`{}` does not name a package of the registry; write it like {example}, with no path or URL",
            clip(spec, 200)
        )
    })
}

/// It asks a Python package for no version and no extra.
pub(crate) fn is_bare(spec: &str) -> bool {
    spec.trim().chars().all(is_in_name)
}

pub(crate) fn normalise_python(name: &str) -> String {
    let words: Vec<_> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn is_name(name: &str) -> bool {
    let is_archive =
        [".whl", ".zip", ".tar", ".gz", ".tgz"].iter().any(|extension| name.ends_with(extension));
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_in_name) && !is_archive
}

fn python_name(spec: &str) -> Option<String> {
    let (name, rest) = spec.split_at(spec.find(|c| !is_in_name(c)).unwrap_or(spec.len()));
    let is_version = rest.chars().all(|c| is_in_name(c) || " [],<>=!~*+()".contains(c));
    (is_name(name) && is_version).then(|| normalise_python(name))
}

fn npm_name(spec: &str) -> Option<String> {
    let version_at = spec.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
    let (name, range) = spec.split_at(version_at.unwrap_or(spec.len()));
    let is_named = match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| is_name(scope) && is_name(name)),
        None => is_name(name),
    };
    let range = range.trim_start_matches('@');
    let is_range = !range.starts_with('.') && range.chars().all(|c| is_in_name(c) || " <>=^~*+|".contains(c));
    (is_named && is_range).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_gives_its_name() {
        for (registry, spec, name) in [
            (Registry::Python, "PyYAML", "pyyaml"),
            (Registry::Python, "python_dateutil >= 2.9, <3", "python-dateutil"),
            (Registry::Python, "pypdf[crypto]==6.*", "pypdf"),
            (Registry::Npm, "lodash@^4 || 5", "lodash"),
            (Registry::Npm, "@date-fns/tz@latest", "@date-fns/tz"),
            (Registry::Npm, "decimal.js", "decimal.js"),
        ] {
            assert_eq!(name_of(registry, spec).unwrap(), name);
        }
    }

    #[test]
    fn what_an_installer_would_build_or_obey_is_refused() {
        let common =
            ["", ".", "./a", "/a", "a/b", "-e", "--index-url=a", "a.tgz", "a-1-py3-none-any.whl", "a\nb"];
        for spec in common.iter().chain(&["a @ git+https://b", "a; os_name=='nt'", "git+ssh://a"]) {
            assert!(name_of(Registry::Python, spec).is_err(), "{spec}");
        }
        for spec in common.iter().chain(&["a@file:b", "a@..", "a@b/c", "github:a/b", "a@npm:b", "@a"]) {
            assert!(name_of(Registry::Npm, spec).is_err(), "{spec}");
        }
    }
}
