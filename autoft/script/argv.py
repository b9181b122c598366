"""Values that a script takes by their position, as in `float(sys.argv[1])`."""

import ast
from contextlib import suppress
from dataclasses import dataclass

from autoft.core.space import Value
from autoft.script.literals import path_of, value_of
from autoft.script.script import Script

_TYPES = {"float": float, "int": int, "str": str}


@dataclass(frozen=True)
class Word:
    value: Value  # the user's word, else the script's fallback; None where there is neither


def word_in(node: ast.expr, script: Script) -> Word | None:
    """None for an expression that is no such word."""
    match node:
        case ast.IfExp():
            for read, fallback in ((node.body, node.orelse), (node.orelse, node.body)):
                if word := word_in(read, script):
                    return Word(value_of(fallback)) if word.value is None else word
        case ast.Call(func=ast.Name(id=kind), args=[inner]) if kind in _TYPES:
            if word := word_in(inner, script):
                with suppress(TypeError, ValueError):
                    return word if word.value is None else Word(_TYPES[kind](word.value))
                return Word(None)
        case ast.Subscript(value=words, slice=ast.Constant(value=int(at))):
            start = _start(script.training_source.set_once.get(path_of(words), words))
            if start is not None and start + at > 0:
                given = [] if script.shell else script.args[start + at - 1 :]
                return Word(given[0] if given else None)
    return None


def _start(node: ast.expr) -> int | None:
    """Where in sys.argv a list begins: 1 for `sys.argv[1:]`."""
    match node:
        case ast.Subscript(slice=ast.Slice(lower=ast.Constant(value=int(at)))):
            return at if _start(node.value) == 0 else None
    return 0 if path_of(node) in ("sys.argv", "argv") else None
