//! Walks over a program, for the changes and facts that lie below its top level.

use oxc_allocator::ArenaVec;
use oxc_ast::ast::{
    ArrowFunctionExpression, AssignmentTargetPropertyIdentifier, AwaitExpression, Expression, ForOfStatement,
    ForStatementInit, FunctionBody, IdentifierReference, ImportExpression, ImportMeta, Program,
    SimpleAssignmentTarget, Statement,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::positions::Origins;

/// Replaces a span of the source, which may be empty.
pub(super) struct Patch {
    pub(super) span: Span,
    pub(super) text: String,
}

/// In source order.
pub(super) fn patches(program: &Program<'_>, origins: &Origins) -> Vec<Patch> {
    let mut survey = Survey { origins, patches: Vec::new(), function_depth: 0 };
    survey.visit_program(program);
    survey.patches.sort_by_key(|patch| patch.span.start);
    survey.patches
}

struct Survey<'o> {
    origins: &'o Origins,
    patches: Vec<Patch>,
    function_depth: u32,
}

impl Survey<'_> {
    fn replace_import_keyword(&mut self, start: u32, text: &str) {
        self.patches.push(Patch { span: Span::sized(start, "import".len() as u32), text: text.to_owned() });
    }

    /// Has the script note its line before it waits, in case it never goes on.
    fn note_line(&mut self, awaited: Span) {
        if self.function_depth == 0 {
            let line = self.origins.line_number(awaited.start as usize);
            self.patches
                .push(Patch { span: Span::empty(awaited.start), text: format!("($link.line={line},") });
            self.patches.push(Patch { span: Span::empty(awaited.end), text: ")".to_owned() });
        }
    }
}

impl<'a> Visit<'a> for Survey<'_> {
    fn visit_import_meta(&mut self, it: &ImportMeta) {
        self.replace_import_keyword(it.span.start, "$link");
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        self.replace_import_keyword(it.span.start, "$link.import");
        walk::walk_import_expression(self, it);
    }

    fn visit_await_expression(&mut self, it: &AwaitExpression<'a>) {
        self.note_line(it.argument.span());
        walk::walk_await_expression(self, it);
    }

    fn visit_for_of_statement(&mut self, it: &ForOfStatement<'a>) {
        if it.r#await {
            self.note_line(it.right.span());
        }
        walk::walk_for_of_statement(self, it);
    }

    /// QuickJS gives a failed destructuring the position of the last expression statement before it.
    fn visit_statements(&mut self, it: &ArenaVec<'a, Statement<'a>>) {
        for statement in it {
            if let Statement::VariableDeclaration(variables) = statement
                && variables.declarations.iter().any(|it| it.id.is_destructuring_pattern())
            {
                self.patches.push(Patch { span: Span::empty(variables.span.start), text: "0;".to_owned() });
            }
        }
        walk::walk_statements(self, it);
    }

    fn visit_function_body(&mut self, it: &FunctionBody<'a>) {
        self.function_depth += 1;
        walk::walk_function_body(self, it);
        self.function_depth -= 1;
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        self.function_depth += 1;
        walk::walk_arrow_function_expression(self, it);
        self.function_depth -= 1;
    }
}

/// Whether `name` is used outside `except`.
pub(super) fn mentions(program: &Program<'_>, name: &str, except: Span) -> bool {
    struct Search<'n> {
        name: &'n str,
        except: Span,
        found: bool,
    }
    impl<'a> Visit<'a> for Search<'_> {
        fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
            self.found |= it.name.as_str() == self.name && !self.except.contains_inclusive(it.span);
        }
    }
    let mut search = Search { name, except, found: false };
    search.visit_program(program);
    search.found
}

/// The names assigned by top-level statements and by the heads of loops outside functions, with offsets.
pub(super) fn assigned_names(program: &Program<'_>) -> Vec<(String, u32)> {
    let mut assigned = Assigned(Vec::new());
    for statement in &program.body {
        match statement {
            Statement::ExpressionStatement(statement) => assigned.assignments(&statement.expression),
            _ => assigned.visit_statement(statement),
        }
    }
    assigned.0
}

struct Assigned(Vec<(String, u32)>);

impl Assigned {
    fn assignments(&mut self, expression: &Expression<'_>) {
        match expression.without_parentheses() {
            Expression::AssignmentExpression(assignment) if assignment.operator.is_assign() => {
                self.visit_assignment_target(&assignment.left);
                self.assignments(&assignment.right);
            }
            Expression::SequenceExpression(sequence) => {
                for each in &sequence.expressions {
                    self.assignments(each);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, identifier: &IdentifierReference<'_>) {
        self.0.push((identifier.name.as_str().to_owned(), identifier.span.start));
    }
}

impl<'a> Visit<'a> for Assigned {
    fn visit_expression(&mut self, _: &Expression<'a>) {}

    fn visit_function_body(&mut self, _: &FunctionBody<'a>) {}

    fn visit_for_statement_init(&mut self, it: &ForStatementInit<'a>) {
        if let Some(expression) = it.as_expression() {
            self.assignments(expression);
        }
    }

    fn visit_simple_assignment_target(&mut self, it: &SimpleAssignmentTarget<'a>) {
        if let SimpleAssignmentTarget::AssignmentTargetIdentifier(identifier) = it {
            self.note(identifier);
        }
    }

    fn visit_assignment_target_property_identifier(&mut self, it: &AssignmentTargetPropertyIdentifier<'a>) {
        self.note(&it.binding);
    }
}
