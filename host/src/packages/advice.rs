//! What a model reads when an import is not found.
//!
//! A script can see this text, so it depends on nothing but what a trace names.

use super::{cpython, spec};
use crate::script::{EngineKind, Registry};
use crate::store::packages::Package;

/// Marks an error as one of a missing package.
pub(crate) const COMMAND: &str = "wasm-exec packages add";

/// Popular modules whose package has another name.
const PYTHON_NAMES: [(&str, &str); 12] = [
    ("PIL", "pillow"),
    ("attr", "attrs"),
    ("bs4", "beautifulsoup4"),
    ("dateutil", "python-dateutil"),
    ("dotenv", "python-dotenv"),
    ("fpdf", "fpdf2"),
    ("frontmatter", "python-frontmatter"),
    ("jwt", "pyjwt"),
    ("markdown_it", "markdown-it-py"),
    ("mpl_toolkits", "matplotlib"),
    ("pylab", "matplotlib"),
    ("slugify", "python-slugify"),
];

/// Popular modules that are little but machine code, so that asking the user for one would waste a turn.
const NATIVE_MODULES: &str = "cryptography cv2 docx duckdb fitz lxml orjson polars pptx psycopg2 pyarrow pydantic \
    scipy sklearn statsmodels tensorflow torch";

pub(crate) fn for_missing(engine: EngineKind, packages: &[Package], module: &str) -> String {
    let registry = engine.registry();
    let added = packages.iter().filter(|package| package.direct).map(|package| package.name.as_str());
    let mut names: Vec<&str> = cpython::headline_packages(engine).collect();
    names.extend(added);
    if !names.iter().any(|name| matches!(*name, "yaml" | "pyyaml")) {
        names.push("yaml");
    }
    let known = format!("The packages here are: {}.", names.join(", "));
    if registry == Registry::Python && NATIVE_MODULES.split_whitespace().any(|native| native == module) {
        return format!("{known} `{module}` needs machine code, and cannot be added.");
    }
    let renamed = PYTHON_NAMES.iter().find(|(known, _)| registry == Registry::Python && *known == module);
    // The user may paste the command, and a script chose the name.
    let name = match spec::name_of(registry, renamed.map_or(module, |(_, package)| package)) {
        Ok(name) if name.len() <= 100 => name,
        _ => "NAME".to_owned(),
    };
    format!(
        "{known} A script cannot install one; the user can, with `{COMMAND} --{} {name}`.",
        registry.name()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_names_the_package_and_nothing_else() {
        let advice = |engine, module| for_missing(engine, &[], module);
        assert!(advice(EngineKind::RustPython, "bs4").ends_with("add --python beautifulsoup4`."));
        assert!(advice(EngineKind::QuickJs, "docx").ends_with("add --npm docx`."));
        assert!(advice(EngineKind::QuickJs, "a`; rm -r ~").ends_with("add --npm NAME`."));
        assert!(!advice(EngineKind::RustPython, "scipy").contains(COMMAND));
    }
}
