//! The imports that a script makes at its top level, so that they can be made ahead of it.

use super::ast::Stmt;

/// A module's dotted name, and the names after `from module import`.
pub type Import<'a> = (&'a str, Vec<&'a str>);

/// The absolute imports in these statements and in the bodies of their `try`s, in order.
///
/// A handler is left out, since it usually runs only when an import has failed.
pub fn top_level_imports(statements: &[Stmt]) -> Vec<Import<'_>> {
    let mut imports = Vec::new();
    for statement in statements {
        match statement {
            Stmt::Import(import) => {
                imports.extend(import.names.iter().map(|alias| (alias.name.as_str(), Vec::new())));
            }
            Stmt::ImportFrom(import) if import.level == 0 => {
                let names = import.names.iter().map(|alias| alias.name.as_str()).collect();
                imports.extend(import.module.as_ref().map(|module| (module.as_str(), names)));
            }
            Stmt::Try(attempt) => imports.extend(top_level_imports(&attempt.body)),
            _ => {}
        }
    }
    imports
}
