"""Whether a function's result should be high or low, by the names in its source."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from autoft.core.direction import sign_of
from autoft.core.errors import InputError
from autoft.core.syntax import called

_KEEP_ORDER = {"float", "round", "item", "detach", "cpu", "mean", "sum", "min", "exp", "sqrt"}


def is_minimised(function: Callable[..., Any]) -> bool:
    """As for `return total_loss / n` or `return 1 - accuracy`."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or part of a line
        return False
    nodes = list(_own_nodes(definition))
    returned = {_sign(node.value) for node in nodes if isinstance(node, ast.Return) and node.value}
    reported = {
        _sign(ast.Name(keyword.arg or ""))
        for node in nodes
        if isinstance(node, ast.Call) and called(node).endswith("report")
        for keyword in node.keywords
    }
    if {-1, 1} <= returned | reported:
        raise InputError(
            "the function gives scores that should be high and scores that should be low; "
            "say with metric= which one counts"
        )
    return -1 in returned - reported  # a reported name sets the direction by itself


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Not those of a function inside it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _own_nodes(child)


def _sign(score: ast.expr) -> int:
    """1 if higher is better, -1 if lower is, and 0 if nothing tells."""
    match score:
        case ast.UnaryOp(ast.USub(), inner) | ast.BinOp(ast.Constant(), ast.Sub(), inner):
            return -_sign(inner)
        case ast.BinOp(inner, ast.Div()):
            return _sign(inner)
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [inner, *_]) if name in _KEEP_ORDER:
            return _sign(inner)
        case ast.Call(ast.Attribute(inner, name), []) if name in _KEEP_ORDER:
            return _sign(inner)
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return sign_of(name.replace("losses", "loss"))
        case ast.Call(inner) | ast.Subscript(inner):
            return _sign(inner)
    return 0
