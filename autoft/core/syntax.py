"""Small questions about a node of a script's syntax tree."""

import ast

from autoft.core.space import Value


def literal(node: ast.expr) -> Value:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
