//! A survey's findings as plain values, from which the prelude makes the planned calls.

use super::survey::{Site, Survey, survey};
use crate::ast::{Expr, Number, UnaryOp};
use crate::parser;

/// See `survey` in `_engine.pyi`.
#[derive(Default)]
pub struct Findings {
    pub calls: Vec<Call>,
    /// The strings that the script compares.
    pub compared: Vec<String>,
}

pub struct Call {
    pub line: usize,
    pub callee: Vec<String>,
    pub positional: Vec<Literal>,
    /// A `Dict`.
    pub keywords: Literal,
}

pub enum Literal {
    /// Only running the script would tell. Python sees `...`.
    Computed,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    List(Vec<Literal>),
    Dict(Vec<(Literal, Literal)>),
}

pub fn findings(source: &str) -> Findings {
    let Ok(parsed) = parser::parse_module(source) else { return Findings::default() };
    let module = parsed.into_syntax();
    let Survey { sites, compared } = survey(&module.body);
    let (mut calls, mut line, mut counted_to) = (Vec::new(), 1, 0);
    for Site { callee, call } in sites {
        let offset = call.range_start.to_usize();
        line += source.as_bytes()[counted_to..offset].iter().filter(|&&byte| byte == b'\n').count();
        counted_to = offset;
        // After `*values`, no argument has a known position.
        if call.arguments.args.iter().any(Expr::is_starred_expr) {
            continue;
        }
        let keywords = call.arguments.keywords.iter().map(|keyword| {
            let key =
                keyword.arg.as_ref().map_or(Literal::Computed, |name| Literal::Str(name.as_str().into()));
            (key, literal(&keyword.value))
        });
        calls.push(Call {
            line,
            callee: callee.into_iter().map(String::from).collect(),
            positional: literals(&call.arguments.args),
            keywords: Literal::Dict(keywords.collect()),
        });
    }
    Findings { calls, compared: compared.into_iter().map(String::from).collect() }
}

fn literals(expressions: &[Expr]) -> Vec<Literal> {
    expressions.iter().map(literal).collect()
}

fn literal(expression: &Expr) -> Literal {
    match expression {
        Expr::StringLiteral(text) => Literal::Str(text.value.to_str().into()),
        Expr::BooleanLiteral(truth) => Literal::Bool(truth.value),
        Expr::NoneLiteral(_) => Literal::None,
        Expr::NumberLiteral(number) => signed(&number.value, 1),
        Expr::UnaryOp(unary) => match (unary.op, &*unary.operand) {
            (UnaryOp::USub, Expr::NumberLiteral(number)) => signed(&number.value, -1),
            _ => Literal::Computed,
        },
        Expr::List(list) => Literal::List(literals(&list.elts)),
        Expr::Tuple(tuple) => Literal::List(literals(&tuple.elts)),
        Expr::Dict(dict) => Literal::Dict(
            dict.items.iter().map(|item| (key(item.key.as_ref()), literal(&item.value))).collect(),
        ),
        _ => Literal::Computed,
    }
}

fn key(expression: Option<&Expr>) -> Literal {
    match expression {
        Some(Expr::StringLiteral(text)) => Literal::Str(text.value.to_str().into()),
        _ => Literal::Computed,
    }
}

fn signed(number: &Number, sign: i8) -> Literal {
    match number {
        Number::Int(integer) => match integer.as_i64() {
            Some(integer) => Literal::Int(integer * i64::from(sign)),
            None => Literal::Computed,
        },
        Number::Float(float) => Literal::Float(float * f64::from(sign)),
        Number::Complex { .. } => Literal::Computed,
    }
}
