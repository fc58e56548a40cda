//! TypeScript to JavaScript, with enums, namespaces and parameter properties.

use std::collections::BTreeSet;
use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::ast::{ImportDeclaration, ImportDeclarationSpecifier as Specifier, Program, Statement};
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_semantic::{Scoping, SemanticBuilder};
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

use super::positions::{Origins, Position};
use super::{SyntaxError, parse};

/// An import that is not marked `type`, and that goes with the types because no value uses it.
pub(super) struct DroppedImport {
    pub(super) from: String,
    /// `*` stands for the whole module.
    pub(super) imported: String,
    pub(super) local: String,
    pub(super) is_used_as_type: bool,
}

pub(super) fn strip(
    allocator: &Allocator,
    source: &str,
) -> Result<(String, Origins, Vec<DroppedImport>), SyntaxError> {
    let path = Path::new("script.ts");
    let mut program = parse(allocator, source, SourceType::ts().with_module(true))?;
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
    let mut dropped = droppable_imports(&program, &scoping);
    let transformed = Transformer::new(allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    let mut diagnostics = transformed.diagnostics.iter();
    if let Some(error) = diagnostics.find(|it| it.severity == oxc_diagnostics::Severity::Error) {
        return Err(SyntaxError::new(source, error));
    }
    let remaining: BTreeSet<&str> = imports(&program).map(|(_, it)| it.local().name.as_str()).collect();
    dropped.retain(|it| !remaining.contains(it.local.as_str()));
    let options = CodegenOptions {
        source_map_path: Some(path.to_owned()),
        comments: CommentOptions::disabled(),
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&program);
    let mut tokens = Vec::new();
    if let Some(map) = &printed.map {
        tokens.extend(map.get_tokens().map(|token| {
            let generated = Position { line: token.get_dst_line(), column: token.get_dst_col() };
            (generated, Position { line: token.get_src_line(), column: token.get_src_col() })
        }));
    }
    let origins = Origins::mapped(&printed.code, tokens);
    Ok((printed.code, origins, dropped))
}

fn droppable_imports(program: &Program<'_>, scoping: &Scoping) -> Vec<DroppedImport> {
    let mut found = Vec::new();
    for (import, specifier) in imports(program).filter(|(import, _)| !import.import_kind.is_type()) {
        let imported = match specifier {
            Specifier::ImportSpecifier(named) if named.import_kind.is_type() => continue,
            Specifier::ImportSpecifier(named) => named.imported.name().as_str().to_owned(),
            Specifier::ImportDefaultSpecifier(_) => "default".to_owned(),
            Specifier::ImportNamespaceSpecifier(_) => "*".to_owned(),
        };
        let local = specifier.local();
        found.push(DroppedImport {
            from: import.source.value.as_str().to_owned(),
            imported,
            local: local.name.as_str().to_owned(),
            is_used_as_type: local.symbol_id.get().is_some_and(|id| !scoping.symbol_is_unused(id)),
        });
    }
    found
}

fn imports<'p, 'a>(
    program: &'p Program<'a>,
) -> impl Iterator<Item = (&'p ImportDeclaration<'a>, &'p Specifier<'a>)> {
    let declarations = program.body.iter().filter_map(|statement| match statement {
        Statement::ImportDeclaration(import) => Some(&**import),
        _ => None,
    });
    declarations.flat_map(|import| import.specifiers.iter().flatten().map(move |it| (import, it)))
}
