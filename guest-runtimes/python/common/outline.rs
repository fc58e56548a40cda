//! What a script's top level holds. Building Python's own `ast` objects to learn this would cost
//! more than most scripts do.

use super::survey;
use crate::ast::Stmt;
use crate::parser;

/// Where the last statement starts, in characters, if it is an expression or a `return`, and which.
pub fn final_value_offset(source: &str) -> Option<(usize, bool)> {
    let module = parser::parse_module(source).ok()?.into_syntax();
    let (range, returns) = match module.body.last()? {
        Stmt::Expr(statement) => (statement.range, false),
        Stmt::Return(statement) => (statement.range, true),
        _ => return None,
    };
    Some((source[..range.start().to_usize()].chars().count(), returns))
}

/// Each module, with the names that are imported from it.
pub fn top_level_imports(source: &str) -> Vec<(String, Vec<String>)> {
    let Ok(parsed) = parser::parse_module(source) else { return Vec::new() };
    let imports = survey::top_level_imports(&parsed.syntax().body).into_iter();
    imports.map(|(module, names)| (module.into(), names.into_iter().map(String::from).collect())).collect()
}
