//! Where the failure of each call, and of whatever a name stands for, would go next.

use std::collections::BTreeSet;

use super::Site;
use super::ast::visitor::{self, Visitor};
use super::ast::{self, Expr, Stmt};
use super::names::Names;

/// The way out for a failure. It ends the script if it is open and each of its names is, at every use.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub is_open: bool,
    /// The function that it is raised in.
    pub function: Option<&'a str>,
    /// The variable that holds the call until it is awaited.
    holder: Option<&'a str>,
}

impl<'a> Route<'a> {
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.function.into_iter().chain(self.holder)
    }
}

/// What becomes of the value of an expression, which may be a call or a collection of them.
#[derive(Clone, Copy)]
enum Fate<'a> {
    Awaited,
    Held(&'a str),
    Unknown,
}

pub struct Flow<'a, 'n> {
    pub calls: Vec<(Site<'a>, Route<'a>)>,
    pub uses: Vec<(&'a str, Route<'a>)>,
    pub compared: BTreeSet<&'a str>,
    pub reads_catalog: bool,
    /// The offset of the first thing that has a condition.
    pub first_branch: Option<usize>,
    names: &'n Names<'a>,
    function: Option<&'a str>,
    is_guarded: bool,
    is_in_class: bool,
}

impl<'a, 'n> Flow<'a, 'n> {
    pub fn of(script: &'a [Stmt], names: &'n Names<'a>) -> Self {
        let mut flow = Self {
            calls: Vec::new(),
            uses: Vec::new(),
            compared: BTreeSet::new(),
            reads_catalog: false,
            first_branch: None,
            names,
            function: None,
            is_guarded: false,
            is_in_class: false,
        };
        match script {
            // The script's value is awaited.
            [before @ .., Stmt::Expr(last)] => {
                flow.visit_body(before);
                flow.value(&last.value, Fate::Awaited);
            }
            _ => flow.visit_body(script),
        }
        flow
    }

    fn route(&self, fate: Fate<'a>) -> Route<'a> {
        let (is_followed, holder) = match fate {
            Fate::Awaited => (true, None),
            Fate::Held(name) => (true, Some(name)),
            Fate::Unknown => (false, None),
        };
        Route { is_open: is_followed && !self.is_guarded, function: self.function, holder }
    }

    fn guarded_if(&mut self, is_guarded: bool, walk: impl FnOnce(&mut Self)) {
        let outer = self.is_guarded;
        self.is_guarded |= is_guarded;
        walk(self);
        self.is_guarded = outer;
    }

    fn branch_at(&mut self, offset: usize) {
        self.first_branch = Some(self.first_branch.map_or(offset, |first| first.min(offset)));
    }

    fn value(&mut self, expression: &'a Expr, fate: Fate<'a>) {
        if let Some(path) = self.names.path(expression) {
            // As in `dir(servers.fs)` and `"fs" in servers`.
            self.reads_catalog |= path[0] == "servers" && path.len() < 3;
        }
        match expression {
            Expr::Name(name) if name.ctx.is_load() => self.uses.push((name.id.as_str(), self.route(fate))),
            Expr::Call(call) => self.call(call, fate),
            Expr::Await(awaited) => self.value(&awaited.value, Fate::Awaited),
            Expr::Starred(starred) => self.value(&starred.value, fate),
            Expr::List(list) => list.elts.iter().for_each(|item| self.value(item, fate)),
            Expr::Tuple(tuple) => tuple.elts.iter().for_each(|item| self.value(item, fate)),
            Expr::ListComp(list) => {
                self.loops(&list.generators, list.range.start().to_usize());
                self.value(&list.elt, fate);
            }
            // It runs wherever it is iterated.
            Expr::Generator(lazy) => self.guarded_if(!matches!(fate, Fate::Awaited), |this| {
                this.loops(&lazy.generators, lazy.range.start().to_usize());
                this.value(&lazy.elt, fate);
            }),
            Expr::Lambda(_) => self.guarded_if(true, |this| visitor::walk_expr(this, expression)),
            _ => {
                self.note(expression);
                visitor::walk_expr(self, expression);
            }
        }
    }

    fn loops(&mut self, loops: &'a [ast::Comprehension], offset: usize) {
        if loops.iter().any(|each| !each.ifs.is_empty()) {
            self.branch_at(offset);
        }
        loops.iter().for_each(|each| self.visit_comprehension(each));
    }

    fn note(&mut self, expression: &'a Expr) {
        match expression {
            Expr::If(choice) => self.branch_at(choice.range.start().to_usize()),
            Expr::BoolOp(choice) => self.branch_at(choice.range.start().to_usize()),
            Expr::Compare(_) => visitor::walk_expr(&mut Strings(&mut self.compared), expression),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.doubt_function(),
            _ => {}
        }
    }

    fn doubt_function(&mut self) {
        if let Some(function) = self.function {
            self.uses.push((function, self.route(Fate::Unknown)));
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall, fate: Fate<'a>) {
        let callee = self.names.path(&call.func).unwrap_or_default();
        let arguments_fate = match (&callee[..], &*call.func) {
            (
                ["servers", _, _, ..]
                | ["mcp", "call" | "call_raw"]
                | ["call_mcp_tool"]
                | ["mcp", "call_mcp_tool"],
                _,
            ) => {
                self.calls.push((Site { callee: callee.clone(), call }, self.route(fate)));
                Fate::Unknown
            }
            (["mcp", "list_servers" | "list_tools" | "search" | "describe"], _) => {
                self.reads_catalog = true;
                Fate::Unknown
            }
            (["asyncio", "gather"], _) if call.arguments.keywords.is_empty() => fate,
            (["asyncio", "wait_for"], _) => fate,
            (["asyncio", "run"], _) => Fate::Awaited,
            (_, Expr::Name(name)) => {
                let name = name.id.as_str();
                let fate = if self.names.is_plain_function(name) { Fate::Awaited } else { fate };
                self.uses.push((name, self.route(fate)));
                Fate::Unknown
            }
            (_, Expr::Attribute(method)) => match (method.value.as_name_expr(), method.attr.as_str()) {
                (Some(list), "append" | "extend") => Fate::Held(list.id.as_str()),
                _ => {
                    self.visit_expr(&call.func);
                    Fate::Unknown
                }
            },
            (_, other) => {
                self.visit_expr(other);
                Fate::Unknown
            }
        };
        call.arguments.args.iter().for_each(|argument| self.value(argument, arguments_fate));
        call.arguments.keywords.iter().for_each(|keyword| self.visit_keyword(keyword));
    }

    fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.visit_parameters(&function.parameters);
        let outer = (self.function, self.is_guarded, self.is_in_class);
        self.function = Some(function.name.as_str());
        if self.is_in_class || !function.decorator_list.is_empty() {
            self.doubt_function();
        }
        (self.is_guarded, self.is_in_class) = (false, false);
        self.visit_body(&function.body);
        (self.function, self.is_guarded, self.is_in_class) = outer;
    }
}

impl<'a> Visitor<'a> for Flow<'a, '_> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.value(expression, Fate::Unknown);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::If(choice) => self.branch_at(choice.range.start().to_usize()),
            Stmt::While(choice) => self.branch_at(choice.range.start().to_usize()),
            Stmt::Match(choice) => self.branch_at(choice.range.start().to_usize()),
            _ => {}
        }
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(_) => {
                let outer = std::mem::replace(&mut self.is_in_class, true);
                self.guarded_if(true, |this| visitor::walk_stmt(this, statement));
                self.is_in_class = outer;
            }
            Stmt::Try(_) => self.guarded_if(true, |this| visitor::walk_stmt(this, statement)),
            Stmt::With(with) => {
                let is_transparent =
                    with.items.iter().all(|item| self.names.is_transparent_manager(&item.context_expr));
                self.guarded_if(!is_transparent, |this| visitor::walk_stmt(this, statement));
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) if self.function.is_none() => {
                self.value(value, Fate::Awaited);
            }
            Stmt::Assign(assignment) => match &assignment.targets[..] {
                // An alias, which `Names` follows.
                [target @ Expr::Name(_)] if self.names.path(target).is_some() => {}
                [Expr::Name(name)] => self.value(&assignment.value, Fate::Held(name.id.as_str())),
                _ => visitor::walk_stmt(self, statement),
            },
            _ => visitor::walk_stmt(self, statement),
        }
    }
}

struct Strings<'a, 's>(&'s mut BTreeSet<&'a str>);

impl<'a> Visitor<'a> for Strings<'a, '_> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::StringLiteral(text) => {
                self.0.insert(text.value.to_str());
            }
            // What a call is given is not what is compared.
            Expr::Call(_) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }
}
