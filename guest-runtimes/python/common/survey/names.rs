//! What the names in a script stand for, as far as that is certain without running it.
//!
//! Scopes are ignored: a name means something only if the whole script gives it one meaning.

use std::collections::BTreeMap;

use super::ast::visitor::{self, Visitor};
use super::ast::{self, Expr, Stmt};

/// The dotted name by which something is reached, such as `["servers", "fs", "read_file"]`.
pub type Path<'a> = Vec<&'a str>;

const BUILT_IN: [&str; 3] = ["servers", "mcp", "call_mcp_tool"];
/// These can give any name another meaning.
const REBINDERS: [&str; 5] = ["exec", "globals", "setattr", "patch", "vars"];
/// Context managers that let every exception through.
const TRANSPARENT_MANAGERS: [&str; 12] = [
    "open",
    "closing",
    "connect",
    "timeout",
    "Lock",
    "Semaphore",
    "BoundedSemaphore",
    "TaskGroup",
    "TemporaryDirectory",
    "NamedTemporaryFile",
    "ThreadPoolExecutor",
    "ZipFile",
];
const MAX_ALIASES_IN_A_ROW: usize = 4;

#[derive(PartialEq)]
enum Meaning<'a> {
    Import(Path<'a>),
    Value(&'a Expr),
    PlainFunction,
    Unknown,
}

#[derive(Default)]
pub struct Names<'a> {
    meanings: BTreeMap<&'a str, Meaning<'a>>,
    /// Attributes and items that the script assigns to.
    targets: Vec<&'a Expr>,
    may_rebind_any: bool,
}

impl<'a> Names<'a> {
    pub fn of(script: &'a [Stmt]) -> Self {
        let mut names = Self::default();
        names.visit_body(script);
        names
    }

    /// Whether `servers` or `mcp`, or a part of them, may be something else than it seems.
    pub fn api_is_replaced(&self) -> bool {
        let is_api = |target: &&'a Expr| self.path(target).is_some_and(|path| BUILT_IN.contains(&path[0]));
        self.may_rebind_any
            || BUILT_IN.iter().any(|name| self.path_of_name(name, 0) != Some(vec![*name]))
            || self.targets.iter().any(is_api)
    }

    pub fn path(&self, expression: &'a Expr) -> Option<Path<'a>> {
        self.path_through(expression, MAX_ALIASES_IN_A_ROW)
    }

    fn path_through(&self, expression: &'a Expr, aliases_left: usize) -> Option<Path<'a>> {
        let (owner, member) = match expression {
            Expr::Name(name) => return self.path_of_name(name.id.as_str(), aliases_left),
            Expr::Attribute(attribute) => (&attribute.value, attribute.attr.as_str()),
            Expr::Subscript(item) => (&item.value, item.slice.as_string_literal_expr()?.value.to_str()),
            _ => return None,
        };
        let mut path = self.path_through(owner, aliases_left)?;
        path.push(member);
        Some(path)
    }

    fn path_of_name(&self, name: &'a str, aliases_left: usize) -> Option<Path<'a>> {
        match self.meanings.get(name) {
            None if BUILT_IN.contains(&name) || name == "asyncio" => Some(vec![name]),
            Some(Meaning::Import(path)) => Some(path.clone()),
            Some(Meaning::Value(value)) => self.path_through(value, aliases_left.checked_sub(1)?),
            _ => None,
        }
    }

    /// Whether calling it runs its body, where an `async def` must also be awaited.
    pub fn is_plain_function(&self, name: &str) -> bool {
        matches!(self.meanings.get(name), Some(Meaning::PlainFunction))
    }

    pub fn is_transparent_manager(&self, manager: &'a Expr) -> bool {
        let made_by = match manager.as_name_expr().and_then(|name| self.meanings.get(name.id.as_str())) {
            Some(Meaning::Value(value)) => *value,
            _ => manager,
        };
        match made_by.as_call_expr().map(|call| &*call.func) {
            Some(Expr::Attribute(maker)) => TRANSPARENT_MANAGERS.contains(&maker.attr.as_str()),
            Some(Expr::Name(maker)) => {
                TRANSPARENT_MANAGERS.contains(&maker.id.as_str())
                    && matches!(self.meanings.get(maker.id.as_str()), None | Some(Meaning::Import(_)))
            }
            _ => false,
        }
    }

    fn bind(&mut self, name: &'a str, meaning: Meaning<'a>) {
        let is_ambiguous = self.meanings.get(name).is_some_and(|earlier| *earlier != meaning);
        self.meanings.insert(name, if is_ambiguous { Meaning::Unknown } else { meaning });
    }

    fn import_from(&mut self, import: &'a ast::StmtImportFrom) {
        let module = import.module.as_ref().map_or("", |module| module.as_str());
        for alias in &import.names {
            let name = alias.name.as_str();
            self.may_rebind_any |= name == "*" && !module.starts_with("servers.");
            let path = match module {
                "servers" | "mcp" if BUILT_IN.contains(&name) => vec![name],
                _ => module.split('.').chain([name]).collect(),
            };
            self.bind(alias.asname.as_ref().map_or(name, |bound| bound.as_str()), Meaning::Import(path));
        }
    }
}

impl<'a> Visitor<'a> for Names<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let path: Path<'a> = alias.name.as_str().split('.').collect();
                    match &alias.asname {
                        Some(bound) => self.bind(bound.as_str(), Meaning::Import(path)),
                        None => self.bind(path[0], Meaning::Import(vec![path[0]])),
                    }
                }
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::Assign(assignment) => {
                if let [Expr::Name(name)] = &assignment.targets[..] {
                    self.bind(name.id.as_str(), Meaning::Value(&assignment.value));
                    return self.visit_expr(&assignment.value);
                }
            }
            Stmt::FunctionDef(function) => {
                let meaning = if function.is_async { Meaning::Unknown } else { Meaning::PlainFunction };
                self.bind(function.name.as_str(), meaning);
            }
            Stmt::ClassDef(class) => self.bind(class.name.as_str(), Meaning::Unknown),
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => self.bind(name.id.as_str(), Meaning::Unknown),
            Expr::Name(name) => self.may_rebind_any |= REBINDERS.contains(&name.id.as_str()),
            Expr::Attribute(attribute) if !attribute.ctx.is_load() => self.targets.push(expression),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.bind(parameter.name.as_str(), Meaning::Unknown);
    }

    fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
        let ast::ExceptHandler::ExceptHandler(clause) = handler;
        if let Some(name) = &clause.name {
            self.bind(name.as_str(), Meaning::Unknown);
        }
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a ast::Pattern) {
        let captured = match pattern {
            ast::Pattern::MatchAs(capture) => &capture.name,
            ast::Pattern::MatchStar(capture) => &capture.name,
            ast::Pattern::MatchMapping(mapping) => &mapping.rest,
            _ => &None,
        };
        if let Some(name) = captured {
            self.bind(name.as_str(), Meaning::Unknown);
        }
        visitor::walk_pattern(self, pattern);
    }
}
