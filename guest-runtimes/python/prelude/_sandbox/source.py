"""Compiles a script so that it may `await` and `return` at its top level and has a final value.

The script stays a module: its names are globals, and every line keeps its number.
"""

import ast
from types import CodeType
from typing import Any

import _engine

from . import engine

LAST_VALUE = "__value__"
RETURNED_VALUE = "__return__"

# The running script's name in tracebacks.
filename = ""
_scripts_run = 0


def begin(name: str) -> str:
    """Names the next script. Earlier ones may still be called, and their lines are not its own."""
    global filename, _scripts_run
    _scripts_run += 1
    filename = name if _scripts_run == 1 else f"{name} (run {_scripts_run})"
    return filename


def is_fresh() -> bool:
    """Whether no script has run yet."""
    return _scripts_run == 0


def restart_script_numbers() -> None:
    global _scripts_run
    _scripts_run = 0


def compile_script(text: str, name: str) -> CodeType:
    if final := _engine.final_value_offset(text):
        start, returns = final
        rest = text[start:]
        if not returns:
            text = f"{text[:start]}{LAST_VALUE} = {rest}"
        else:
            rest = rest.removeprefix("return")
            is_bare = rest.lstrip(" \t")[:1] in ("", "\n", "#", ";")
            text = f"{text[:start]}{RETURNED_VALUE} = {'None' if is_bare else ''}{rest}"
    try:
        return compile_module(text, name)
    except SyntaxError as error:
        if error.msg != "'return' outside function":
            raise
    # Only a script that returns early pays for a syntax tree.
    return compile_module(_with_early_returns(engine.parse(text, name)), name)


def compile_module(module: str | ast.Module, name: str) -> CodeType:
    return compile(module, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)  # type: ignore[no-any-return]


def take_value(names: dict[str, object]) -> tuple[object, bool]:
    """Removes the script's value from its globals, and says whether it came from `return`."""
    last = names.pop(LAST_VALUE, None)
    if RETURNED_VALUE in names:
        return names.pop(RETURNED_VALUE), True
    return last, False


def _with_early_returns(module: ast.Module) -> ast.Module:
    """Puts the script in a loop that runs once, and turns each `return` into a `break` from it.

    An exception would be simpler, but `except:` would catch it and `with` would roll back.
    """
    rewriter = _ReturnToBreak()
    before: list[ast.stmt] = []
    inside: list[ast.stmt] = []
    for statement in module.body:
        rewritten: Any = rewriter.visit(statement)
        part = inside if rewriter.returns else before
        part += rewritten if isinstance(rewritten, list) else [rewritten]
    if inside:
        once = ast.While(ast.Constant(True), [*inside, ast.Break()])
        start = _assign(_RETURNING, ast.Constant(False))
        before += [ast.copy_location(node, inside[0]) for node in (start, once)]
    return ast.fix_missing_locations(ast.Module(before))


_RETURNING = "__returning__"


class _ReturnToBreak(ast.NodeTransformer):
    returns = 0

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.expr():
                return node
            case ast.Return(value):
                self.returns += 1
                steps = (
                    _assign(RETURNED_VALUE, value or ast.Constant(None)),
                    _assign(_RETURNING, ast.Constant(True)),
                    ast.Break(),
                )
                return [ast.copy_location(step, node) for step in steps]
            case ast.For() | ast.AsyncFor() | ast.While():
                returns_before = self.returns
                self.generic_visit(node)
                if self.returns == returns_before:
                    return node
                leave = ast.If(ast.Name(_RETURNING), [ast.Break()])
                return [node, ast.copy_location(leave, node)]
        return self.generic_visit(node)


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)
