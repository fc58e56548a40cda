//! Turns a script or skill, in JavaScript or TypeScript, into one async function.
//!
//! The function's only parameter is the prelude's `Link`, through which it imports and exports.

mod declarations;
mod imports;
mod plan;
mod positions;
mod rewrite;
mod survey;
mod typescript;

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_diagnostics::OxcDiagnostic;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::{Ctx, Function, Object, Result, Value};

pub(crate) use self::imports::leading_imports;
use self::positions::{Lines, Origins, Position};
use self::rewrite::{Mode, Rewritten};
use crate::convert::{Text, lend};
use crate::wasm_exec::sandbox::mcp;

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, { "translate" => translate_for_prelude, "evaluate" => evaluate });
    Ok(())
}

struct SyntaxError {
    message: String,
    position: Position,
}

impl SyntaxError {
    fn new(source: &str, diagnostic: &OxcDiagnostic) -> Self {
        // Where there are two labels, the earlier one only gives context, such as an open bracket.
        let offset = diagnostic.labels.iter().map(|label| label.offset()).max().unwrap_or(0);
        let offset = (offset as usize).min(source.trim_end().len());
        let help = diagnostic.help.as_ref().map(|help| format!(". {help}")).unwrap_or_default();
        Self {
            message: format!("{}{help}", diagnostic.message.trim_end_matches('.')),
            position: Lines::new(source.to_owned()).position(offset),
        }
    }
}

fn translate_for_prelude<'js>(ctx: Ctx<'js>, source: Text<'js>, mode: String) -> Result<Object<'js>> {
    let mode = match mode.as_str() {
        "session" => Mode::Session,
        "module" => Mode::Module,
        _ => Mode::Script,
    };
    let translation = Object::new(ctx.clone())?;
    match translate(&source.to_str(), mode) {
        Ok(Rewritten { map, planned_calls }) => {
            if !planned_calls.is_empty() {
                let check = move || mcp::check(&planned_calls).err().map(|it| List((it.line, it.message)));
                translation.set("check", Function::new(ctx.clone(), check)?)?;
            }
            translation.set("code", map.code())?;
            let locate = move |line: u32, column: u32| {
                let found =
                    map.locate(Position { line: line.saturating_sub(1), column: column.saturating_sub(1) });
                List((found.line + 1, found.column + 1))
            };
            translation.set("locate", Function::new(ctx, locate)?)?;
        }
        Err(error) => {
            translation.set("error", error.message)?;
            translation.set("line", error.position.line + 1)?;
            translation.set("column", error.position.column + 1)?;
        }
    }
    Ok(translation)
}

fn evaluate<'js>(ctx: Ctx<'js>, code: Text<'js>, name: String) -> Result<Value<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some(name);
    ctx.eval_with_options(code.as_bytes(), options)
}

/// The file's extension is not consulted: models send TypeScript under either name.
fn translate(source: &str, mode: Mode) -> std::result::Result<Rewritten, SyntaxError> {
    let allocator = Allocator::default();
    let as_javascript = parse(&allocator, source, SourceType::mjs());
    if let Ok(program) = &as_javascript
        && !may_call_with_types(source)
    {
        return Ok(rewrite::rewrite(program, Origins::same(source), mode, &[]));
    }
    let (code, origins, dropped) = match (typescript::strip(&allocator, source), as_javascript) {
        (Ok(stripped), _) => stripped,
        (Err(_), Ok(program)) => return Ok(rewrite::rewrite(&program, Origins::same(source), mode, &[])),
        // As a statement, a function must have a name.
        (Err(_), Err(_)) if starts_with_anonymous_function(source) => {
            return translate(&format!("export default {source}"), mode);
        }
        (Err(error), Err(_)) => return Err(error),
    };
    match parse(&allocator, &code, SourceType::mjs()) {
        Ok(program) => Ok(rewrite::rewrite(&program, origins, mode, &dropped)),
        Err(error) => Err(SyntaxError { position: origins.original(error.position), ..error }),
    }
}

fn parse<'a>(
    allocator: &'a Allocator,
    source: &'a str,
    source_type: SourceType,
) -> std::result::Result<Program<'a>, SyntaxError> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, source, source_type).with_options(options).parse();
    match parsed.diagnostics.first() {
        Some(diagnostic) => Err(SyntaxError::new(source, diagnostic)),
        None => Ok(parsed.program),
    }
}

/// `f<T>(x)` is valid JavaScript too, as two comparisons.
fn may_call_with_types(source: &str) -> bool {
    source.match_indices(">(").any(|(at, _)| !source[..at].ends_with('='))
}

fn starts_with_anonymous_function(source: &str) -> bool {
    let code = source.lines().map(str::trim_start).find(|line| !line.is_empty() && !line.starts_with("//"));
    let code = code.unwrap_or_default();
    let code = code.strip_prefix("async").unwrap_or(code).trim_start();
    code.strip_prefix("function").is_some_and(|rest| rest.trim_start().starts_with('('))
}
