"""CPython's words for common errors, since those are what a script's author has learnt to read."""

import ast
import decimal
import json
import linecache
import re
import traceback
from typing import Any

from ..stdlib import patch

_WANTS_STR = r"Expected type 'str' but '(\w+)' found\."
_ANY = ".*"
# The functions of `re` fail in its own code, which has no source to read.
_MATCHING = "re|match|fullmatch|search|findall|finditer"

# What was being done (see `_operation`), RustPython's message, and CPython's. The first match wins.
_REWORDINGS = [
    (_ANY, r"Cannot add list and (\w+)", r'can only concatenate list (not "\1") to list'),
    (_ANY, r"(can only concatenate tuple \(not )'(\w+)'(\) to tuple)", r'\1"\2"\3'),
    (_ANY, r"(unsupported operand .*)'Decimal'(.*)", r"\1'decimal.Decimal'\2"),
    (
        _MATCHING,
        "expected string got '(?:bytes|bytearray|memoryview)'",
        "cannot use a string pattern on a bytes-like object",
    ),
    (
        _MATCHING,
        "a bytes-like object is required, not 'str'",
        "cannot use a bytes pattern on a string-like object",
    ),
    (_ANY, r"expected string got ('\w+')", r"expected string or bytes-like object, got \1"),
    (_ANY, r"class (\w+ without an implementation .*)", r"Can't instantiate abstract class \1"),
    (_ANY, r"(.* too large to convert to) Rust isize", r"\1 C ssize_t"),
    (_ANY, "maximum recursion depth exceeded |", "maximum recursion depth exceeded"),
    (
        _ANY,
        r"local variable ('\w+') referenced before assignment",
        r"cannot access local variable \1 where it is not associated with a value",
    ),
    (
        "Subscript|Compare|Dict|DictComp|get|setdefault|fromkeys",
        r"unhashable type: ('[\w.]+')",
        r"cannot use \1 as a dict key (\g<0>)",
    ),
    ("BinOp", r"a bytes-like object is required, not '(\w+)'", r"can't concat \1 to bytes"),
    (
        r"md5|sha\w+|update",
        "a bytes-like object is required, not 'str'",
        "Strings must be encoded before hashing",
    ),
    ("index|remove", "'.*' is not in list", "list.{}(x): x not in list"),
    ("write", "I/O operation on closed file", r"\g<0>."),
    ("write|removeprefix|removesuffix", _WANTS_STR, r"{}() argument must be str, not \1"),
    ("r?find|r?index|count|replace", _WANTS_STR, r"{}() argument 1 must be str, not \1"),
    ("replace 2", _WANTS_STR, r"replace() argument 2 must be str, not \1"),
    ("replace 1 or 2", _WANTS_STR, r"replace() argument must be str, not \1"),
    ("encode|decode", _WANTS_STR, r"{}() argument 'encoding' must be str, not \1"),
    ("center|[lr]just", _WANTS_STR, r"The fill character must be a unicode character, not \1"),
    ("r?split", _WANTS_STR, r"must be str or None, not \1"),
    ("[lr]?strip", _WANTS_STR, "{} arg must be None or str"),
    (_ANY, _WANTS_STR, r"must be str, not \1"),
]
_RULES = [(re.compile(doing), re.compile(ours), new) for doing, ours, new in _REWORDINGS]
_MAY_BE_REWORDED = re.compile("|".join(ours for _, ours, _ in _REWORDINGS))

_text_of = BaseException.__str__
_init_json_error = json.JSONDecodeError.__init__
_parse = ast.parse
_signal_decimal = vars(decimal.Context)["_raise_error"]


def install() -> None:
    for kind in (TypeError, ValueError, OverflowError, RecursionError, UnboundLocalError):
        patch(kind, __str__=_reworded)
    patch(json.JSONDecodeError, __init__=_json_error)
    patch(decimal.Context, _raise_error=_decimal_error)
    patch(ast, parse=parse)


def _reworded(error: Exception) -> str:
    text = _text_of(error)
    is_blank = not text and not isinstance(error, RecursionError)
    if is_blank or not _MAY_BE_REWORDED.fullmatch(text):
        return text
    operation = _operation(error)
    if operation is None or operation == "Raise":
        return text  # The script's own words.
    for doing, ours, new in _RULES:
        if doing.fullmatch(operation) and (found := ours.fullmatch(text)):
            text = found.expand(new.format(operation))
            return text.replace("NoneType", "None") if "() argument" in text else text
    return text


def _operation(error: Exception) -> str | None:
    """The name of the function whose call failed, or else the kind of syntax: "" if unknown."""
    if error.__traceback__ is None:
        return None
    place = traceback.extract_tb(error.__traceback__, limit=-1)[0]
    if place.filename in ("re", "re.__init__"):
        return "re"
    line = linecache.getline(place.filename, place.lineno or 0).encode()
    end = place.end_colno if place.end_lineno == place.lineno else None
    code = line[place.colno : end].decode(errors="replace")
    if code.startswith("raise"):
        return "Raise"
    try:
        node = _parse(code, mode="eval").body
    except SyntaxError, RecursionError:
        return ""
    match node:
        case ast.Call(ast.Attribute(attr="replace"), [old, new, *_]):
            return _failed_replace(old, new, error)
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name
    return type(node).__name__


def _failed_replace(old: ast.expr, new: ast.expr, error: Exception) -> str:
    """RustPython does not say which argument was no string."""
    frame = [*traceback.walk_tb(error.__traceback__)][-1][0]
    names = {**frame.f_globals, **frame.f_locals}

    def is_string(argument: ast.expr) -> bool | None:
        match argument:
            case ast.Constant(value):
                return isinstance(value, str)
            case ast.Name(name) if name in names:
                return isinstance(names[name], str)
        return isinstance(argument, ast.JoinedStr) or None

    if is_string(old) is False or is_string(new):
        return "replace"
    return "replace 2" if is_string(old) or is_string(new) is False else "replace 1 or 2"


def _json_error(self: json.JSONDecodeError, msg: str, doc: str, pos: int) -> None:
    _init_json_error(self, re.sub(r":? U\+[0-9A-F]+", "", msg), doc, pos)


def _decimal_error(context: decimal.Context, condition: type, *details: object) -> Any:
    try:
        return _signal_decimal(context, condition, *details)
    except decimal.DecimalException as error:
        error.args = ([condition],)
        raise


def parse(source: Any, filename: Any = "<unknown>", mode: str = "exec", **options: Any) -> Any:
    try:
        return _parse(source, filename, mode, **options)
    except SyntaxError as rough:
        error = rough
    if mode != "func_type":
        # RustPython words a syntax error properly only on the way to bytecode.
        compile(source, filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    raise error
