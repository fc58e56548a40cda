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
_MATCHING = "re|match|fullmatch|search|findall|finditer|sub|subn"

# What was being done (see `_operation`), RustPython's message, and CPython's. The first match wins.
_REWORDINGS = [
    (_ANY, r"Cannot add list and (\w+)", r'can only concatenate list (not "\1") to list'),
    (_ANY, r"(can only concatenate tuple \(not )'(\w+)'(\) to tuple)", r'\1"\2"\3'),
    (_ANY, r"((?:unsupported operand|'[<>]=?' not) .*)'Decimal'(.*)", r"\1'decimal.Decimal'\2"),
    (
        _ANY,
        "Cannot convert None to Decimal",
        "conversion from NoneType to Decimal is not supported",
    ),
    (_ANY, "Cannot (convert (?:NaN|Infinity) to integer)", r"cannot \1"),
    (_ANY, r"exceptions must be classes or .*", "exceptions must derive from BaseException"),
    (_ANY, r"(strptime\(\) argument \d must be str, not None)Type", r"\1"),
    ("index", ".* is not in deque", "deque.index(x): x not in deque"),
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
    ("print", r"print\(\) argument must be str, (.*)", r"sep and end must be None or a string, \1"),
    ("write", "I/O operation on closed file", r"\g<0>."),
    ("startswith|endswith", _WANTS_STR, r"tuple for {} must only contain str, not \1"),
    (_ANY, r"Expected type '(\w+)' but '(\w+)' found\.", r"must be \1, not \2"),
    # The engine names the argument by its position. CPython has other words for some.
    (_ANY, r"((?:en|de)code\(\) argument) 1 (.*)", r"\1 'encoding' \2"),
    (_ANY, r"((?:en|de)code\(\) argument) 2 (.*)", r"\1 'errors' \2"),
    (_ANY, r"(str\(\) argument) 2 (.*)", r"\1 'encoding' \2"),
    (_ANY, r"(str\(\) argument) 3 (.*)", r"\1 'errors' \2"),
    (
        _ANY,
        r"(?:center|[lr]just)\(\) argument 2 must be str, (.*)",
        r"The fill character must be a unicode character, \1",
    ),
    (_ANY, r"r?split\(\) argument 1 must be str, (.*)", r"must be str or None, \1"),
    (_ANY, r"r?partition\(\) argument (must .*)", r"\1"),
    (_ANY, r"([lr]?strip)\(\) argument must be str, .*", r"\1 arg must be None or str"),
    (
        _ANY,
        r"(?:r?find|r?index|count|startswith|endswith)\(\) argument [23] must be int, .*",
        "slice indices must be integers or None or have an __index__ method",
    ),
]
_RULES = [(re.compile(doing), re.compile(ours), new) for doing, ours, new in _REWORDINGS]
_MAY_BE_REWORDED = re.compile("|".join(ours for _, ours, _ in _REWORDINGS))

_text_of = BaseException.__str__
_init_json_error = json.JSONDecodeError.__init__
_parse = ast.parse
_signal_decimal = vars(decimal.Context)["_raise_error"]


def install() -> None:
    for kind in (TypeError, ValueError, OverflowError, RecursionError, UnboundLocalError):
        patch(kind, __str__=_reworded, __repr__=_reworded_repr)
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
            return found.expand(new.format(operation))
    return text


def _reworded_repr(error: Exception) -> str:
    text = _reworded(error)
    if text == _text_of(error):
        return BaseException.__repr__(error)
    return f"{type(error).__name__}({text!r})"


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
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name
    return type(node).__name__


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
