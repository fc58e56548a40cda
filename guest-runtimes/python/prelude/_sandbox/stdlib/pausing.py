"""Makes a twin of a script's function that can pause: a generator that yields where it would wait.

WebAssembly cannot set a stack aside, so this is how a thread lets another go on. The twin is
compiled from the function's source, with each call that may wait turned into a `yield from`.
"""

import ast
import builtins
import copy
import functools
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from .. import LIBRARY, PACKAGES, engine
from .scheduler import Steps, Wait

type Twin = Callable[..., Steps[Any]]
type _Definition = ast.FunctionDef | ast.Lambda

# The library's own functions that wait, and their twins.
twins: dict[object, Twin] = {}
# The names by which scripts call them.
WAITING_NAMES = frozenset(
    {"acquire", "exception", "get", "is_set", "join", "put", "result", "run", "sleep"}
    | {"wait", "wait_for"}
)

_THIS_MODULE, _TWIN, _ITEM = "__pausing__", "__twin__", "__item__"
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)


def call(function: Any, /, *args: Any, **keywords: Any) -> Steps[Any]:
    if twin := _twin_of(function, is_generator=False):
        return (yield from twin(*args, **keywords))
    return function(*args, **keywords)


def admit(body: Any) -> None:
    """Lets a package's thread pause too. A monitor that loops for ever would never give way."""
    code = getattr(body, "__code__", None)
    if code and code.co_filename.startswith(f"{PACKAGES}/"):
        linecache.getlines(code.co_filename)


class _Exhausted(NamedTuple):
    error: StopIteration


def attempt(function: Any, /, *args: Any, **keywords: Any) -> Steps[Any]:
    """Like `call`, but returns a `StopIteration`, which cannot leave a generator, for `result`."""
    twin = _twin_of(function, is_generator=False)
    try:
        return (yield from twin(*args, **keywords)) if twin else function(*args, **keywords)
    except StopIteration as error:
        return _Exhausted(error)
    except RuntimeError as error:
        is_converted = twin and str(error) == "generator raised StopIteration"
        if is_converted and isinstance(error.__cause__, StopIteration):
            return _Exhausted(error.__cause__)
        raise


def result(outcome: object) -> object:
    if type(outcome) is _Exhausted:
        raise outcome.error
    return outcome


def iterate(function: Any, /, *args: Any, **keywords: Any) -> Iterator[Any]:
    """The items of what a call gives, with a `Wait` among them wherever the loop must pause."""
    if function is iter and len(args) == 2:
        while (item := (yield from call(args[0]))) is not args[1] and item != args[1]:
            yield item
    elif twin := _twin_of(function, is_generator=True):
        yield from twin(*args, **keywords)
    else:
        # Not `yield from`, which would close the iterable when the loop breaks.
        for item in (yield from call(function, *args, **keywords)):
            yield item


def until_free[T](manager: T) -> Steps[T]:
    """Pauses until `with` can enter at once. Nothing else runs between the two."""
    if acquire := _twin_of(getattr(manager, "acquire", None), is_generator=False, of_script=False):
        yield from acquire()
        manager.release()  # type: ignore[attr-defined]
    return manager


def _twin_of(function: Any, *, is_generator: bool, of_script: bool = True) -> Twin | None:
    kind = type(function)
    if kind is FunctionType:
        code = function.__code__
        if bool(code.co_flags & inspect.CO_GENERATOR) != is_generator:
            return None
        if function in twins or not of_script:
            return twins.get(function)
        twin_code = _twin_code(code, code.co_filename)
        return twin_code and _with_code(function, twin_code)
    if kind is staticmethod:
        return _twin_of(function.__func__, is_generator=is_generator, of_script=of_script)
    if kind is MethodType:
        twin = _twin_of(function.__func__, is_generator=is_generator, of_script=of_script)
        return twin and MethodType(twin, function.__self__)
    if kind is functools.partial:
        if function.args and type(getattr(function.func, "__self__", None)) is Context:
            return None if is_generator else functools.partial(_in_context, function)
        twin = _twin_of(function.func, is_generator=is_generator, of_script=of_script)
        return twin and functools.partial(twin, *function.args, **function.keywords)
    return None


def _in_context(job: Any) -> Steps[Any]:
    """`asyncio.to_thread` hands its function over as `partial(context.run, function, ...)`."""
    steps = call(*job.args, **job.keywords)
    while True:
        try:
            wait = job.func(next, steps)
        except StopIteration as end:
            return end.value
        yield wait


def _with_code(function: FunctionType, code: CodeType) -> FunctionType:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells[_THIS_MODULE] = CellType(sys.modules[__name__])
    closure = tuple([cells[name] for name in code.co_freevars])
    twin = FunctionType(code, function.__globals__, code.co_name, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@functools.cache
def _twin_code(code: CodeType, filename: str) -> CodeType | None:
    """`None` if the function never waits, or its source is not a script's."""
    if filename not in linecache.cache or filename.startswith(LIBRARY):
        return None
    outline = _outline("".join(linecache.getlines(filename)))
    found = outline.definitions.get((code.co_name, code.co_firstlineno), [])
    if len(found) != 1 or not outline.may_wait(found[0][0]):
        return None
    definition, class_name = found[0]
    if isinstance(definition, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(definition.body), definition)]
    else:
        body = definition.body
    twin = ast.copy_location(ast.FunctionDef(_TWIN, definition.args, []), definition)
    twin.body = [_Rewriter(outline).visit(statement) for statement in copy.deepcopy(body)]
    # The outer function supplies the free variables, and the class has private names mangled.
    parameters = [ast.arg(name) for name in (*code.co_freevars, _THIS_MODULE)]
    outer: ast.stmt = ast.FunctionDef("outer", ast.arguments(args=parameters), [twin])
    if class_name:
        outer = ast.ClassDef(class_name, body=[outer])
    module = compile(
        ast.fix_missing_locations(ast.Module([outer])), filename, "exec", dont_inherit=True
    )
    twin_code = next(inner for inner in _code_within(module) if inner.co_name == _TWIN)
    return twin_code.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_within(constant)


class _Outline:
    """A script's functions, and which of its calls may wait. A needless yes costs only speed."""

    def __init__(self, module: ast.Module) -> None:
        # By name and first line, each with the class that it is in.
        self.definitions: dict[tuple[str, int], list[tuple[_Definition, str | None]]] = {}
        self._known_names = set(vars(builtins))
        self._waiting_names = set(WAITING_NAMES)
        self._pause_points: dict[ast.AST, list[ast.AST]] = {}
        self._read(module, None)
        while more := self._more_waiting_names():
            self._waiting_names |= more

    def _read(self, scope: ast.AST, class_name: str | None) -> None:
        points = self._pause_points[scope] = []
        for node in _nodes_of(ast.iter_child_nodes(scope)):
            if isinstance(node, ast.Call | ast.With | ast.For):
                points.append(node)
            elif isinstance(node, ast.alias):
                self._known_names.add(node.asname or node.name)
            elif isinstance(node, ast.FunctionDef | ast.Lambda):
                name = getattr(node, "name", "<lambda>")
                start = [*getattr(node, "decorator_list", ()), node][0].lineno
                self.definitions.setdefault((name, start), []).append((node, class_name))
            if isinstance(node, _SCOPES):
                self._known_names.add(getattr(node, "name", ""))
                self._read(node, node.name if isinstance(node, ast.ClassDef) else class_name)

    def _more_waiting_names(self) -> set[str]:
        return {
            name
            for (name, _), found in self.definitions.items()
            if name not in self._waiting_names and any(self.may_wait(node) for node, _ in found)
        }

    def may_wait(self, definition: _Definition) -> bool:
        return any(map(self.is_pause_point, self._pause_points[definition]))

    def is_pause_point(self, node: ast.AST) -> bool:
        match node:
            case ast.With() | ast.For(iter=ast.Call(ast.Name("iter"), [_, _])):
                return True
            case ast.For(iter=ast.Call() as source):
                return self.is_pause_point(source)
            case ast.Call(ast.Attribute(attr=name)):
                return name in self._waiting_names
            case ast.Call(ast.Name(name)):
                return name in self._waiting_names or name not in self._known_names
        return False


@functools.cache
def _outline(source: str) -> _Outline:
    return _Outline(engine.parse(source))


def _nodes_of(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All that is under the roots, down to but not inside other scopes."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*_SCOPES, ast.Name, ast.Constant)):
            pending += ast.iter_child_nodes(node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, outline: _Outline) -> None:
        self._outline = outline

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _SCOPES):
            return node
        if not self._outline.is_pause_point(node):
            return self.generic_visit(node)
        match node:
            case ast.For(iter=ast.Call() as source):
                node.iter = ast.Constant(None)
                self.generic_visit(node)
                self.generic_visit(source)
                return _pausing_loop(node, source)
            case ast.With(items):
                self.generic_visit(node)
                for item in items:
                    item.context_expr = ast.YieldFrom(_through("until_free", item.context_expr))
            case ast.Call():
                self.generic_visit(node)
                outcome = ast.YieldFrom(_calling_through("attempt", node))
                return ast.copy_location(_through("result", outcome), node)
        return node


def _pausing_loop(loop: ast.For, source: ast.Call) -> ast.For:
    item = ast.Name(_ITEM)
    pause = ast.If(_through("is_wait", item), [ast.Expr(ast.Yield(item)), ast.Continue()])
    loop.body[:0] = [pause, ast.Assign([loop.target], item)]
    loop.target, loop.iter = ast.Name(_ITEM, ast.Store()), _calling_through("iterate", source)
    return loop


def is_wait(item: object) -> bool:
    return type(item) is Wait


def _through(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_THIS_MODULE), helper), list(arguments))


def _calling_through(helper: str, original: ast.Call) -> ast.Call:
    rewritten = _through(helper, original.func, *original.args)
    rewritten.keywords = original.keywords
    return ast.copy_location(rewritten, original)
