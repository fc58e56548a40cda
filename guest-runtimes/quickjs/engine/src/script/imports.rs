//! What a script imports before any of its own code runs, and can thus be loaded ahead of it.

use oxc_allocator::Allocator;
use oxc_ast::ast::{Argument, Expression, Program, Statement};
use oxc_span::SourceType;

use super::{may_call_with_types, parse, typescript};

/// Each is `import SPECIFIER` or `require SPECIFIER`.
pub(crate) fn leading_imports(source: &str) -> Vec<String> {
    let allocator = Allocator::default();
    if let Ok(program) = parse(&allocator, source, SourceType::mjs())
        && !may_call_with_types(source)
    {
        return collect(&program);
    }
    // An import that is only used as a type goes with the types.
    let stripped = typescript::strip(&allocator, source).map(|(code, ..)| code);
    let code = stripped.as_deref().unwrap_or(source);
    parse(&allocator, code, SourceType::mjs()).map(|program| collect(&program)).unwrap_or_default()
}

fn collect(program: &Program<'_>) -> Vec<String> {
    let mut found = Vec::new();
    for statement in &program.body {
        let source = match statement {
            Statement::ImportDeclaration(import) => &import.source,
            Statement::ExportFromDeclaration(export) => &export.source,
            Statement::ExportAllDeclaration(export) => &export.source,
            _ => continue,
        };
        found.push(format!("import {}", source.value.as_str()));
    }
    for statement in &program.body {
        let only_loads = match statement {
            Statement::ImportDeclaration(_) | Statement::EmptyStatement(_) => true,
            Statement::ExpressionStatement(it) => note_load(&it.expression, &mut found),
            Statement::VariableDeclaration(it) => {
                it.declarations.iter().flat_map(|it| &it.init).all(|value| note_load(value, &mut found))
            }
            _ => false,
        };
        if !only_loads {
            break;
        }
    }
    found
}

/// Returns false if the expression may do more than load a module.
fn note_load(expression: &Expression<'_>, found: &mut Vec<String>) -> bool {
    match expression.without_parentheses() {
        Expression::StaticMemberExpression(member) => return note_load(&member.object, found),
        Expression::AwaitExpression(awaited) => match &awaited.argument {
            Expression::ImportExpression(import) => match &import.source {
                Expression::StringLiteral(name) => found.push(format!("import {}", name.value.as_str())),
                _ => return false,
            },
            _ => return false,
        },
        Expression::CallExpression(call) => match &call.arguments[..] {
            [Argument::StringLiteral(name)] if call.callee.is_specific_id("require") => {
                found.push(format!("require {}", name.value.as_str()));
            }
            _ => return call.callee.is_specific_id("createRequire"),
        },
        other => return other.is_literal(),
    }
    true
}
