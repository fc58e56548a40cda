//! TypeScript to JavaScript, with enums, namespaces and parameter properties.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

use super::positions::{Origins, Position};
use super::{SyntaxError, parse};

pub(super) fn strip(allocator: &Allocator, source: &str) -> Result<(String, Origins), SyntaxError> {
    let path = Path::new("script.ts");
    let mut program = parse(allocator, source, SourceType::ts().with_module(true))?;
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
    let transformed = Transformer::new(allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    let mut diagnostics = transformed.diagnostics.iter();
    if let Some(error) = diagnostics.find(|it| it.severity == oxc_diagnostics::Severity::Error) {
        return Err(SyntaxError::new(source, error));
    }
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
    Ok((printed.code, origins))
}
