"""Keeps the lone surrogates in a tree's strings, which RustPython would compile as U+FFFD."""

import ast
import re

_ESCAPE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")


def parse(source: str, filename: str = "<unknown>") -> ast.Module:
    """A tree that compiles to what its source would."""
    module = ast.parse(source, filename)
    if _ESCAPE.search(source):
        ast.fix_missing_locations(_ByWayOfBytes().visit(module))
    return module


class _ByWayOfBytes(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not (isinstance(node.value, str) and re.search("[\ud800-\udfff]", node.value)):
            return node
        encoded = ast.Constant(node.value.encode("utf-8", "surrogatepass"))
        options: list[ast.expr] = [ast.Constant("utf-8"), ast.Constant("surrogatepass")]
        return ast.copy_location(ast.Call(ast.Attribute(encoded, "decode"), options), node)
