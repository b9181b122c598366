"""Arithmetic over named values, such as `64 // batch_size`. It is parsed, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from autoft.core.errors import InputError, suggest

MAX_LENGTH = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (min, max, abs, int)},
    **{name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "exp", "log", "log2")},
    "round": lambda number: round(number),
}


class NoValueError(InputError):
    """These operands give no finite number, as in a division by zero."""


class Formula:
    def __init__(self, text: str, known: Iterable[str]) -> None:
        """`known` are the names that it may use. They may hold dots and dashes."""
        if len(text) > MAX_LENGTH:
            raise InputError(f"may have {MAX_LENGTH} characters at most")
        self._known = list(known)
        self._operands: dict[str, str] = {}  # the name behind each placeholder
        try:
            self._tree = ast.parse(self._with_placeholders(text.strip()), mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(f"is not arithmetic: {text!r}") from None
        self._check(self._tree, text)

    @property
    def names(self) -> list[str]:
        return list(self._operands.values())

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        operands = {placeholder: values[name] for placeholder, name in self._operands.items()}
        if isinstance(self._tree, ast.Name):
            return operands[self._tree.id]  # a copy, which need not be a number
        return calculate(self._tree, operands)

    def _with_placeholders(self, text: str) -> str:
        by_length = sorted(enumerate(self._known), key=lambda pair: -len(pair[1]))
        for index, name in by_length:
            spelling = "[-_]".join(map(re.escape, re.split("[-_]", name)))
            placeholder = f"__{index}__"
            text, count = re.subn(rf"(?<![\w.]){spelling}(?![\w.(@])", placeholder, text)
            if count:
                self._operands[placeholder] = name
        return text

    def _check(self, node: ast.expr, text: str) -> None:
        parts: list[ast.expr]
        match node:
            case ast.Constant(value=int() | float()):
                parts = []
            case ast.Name(id=name) if name in self._operands:
                parts = []
            case ast.Name() | ast.Attribute():
                name = ast.unparse(node)
                raise InputError(f"names no parameter: '{name}'{suggest(name, self._known)}")
            case ast.BinOp() if type(node.op) in _OPERATORS:
                parts = [node.left, node.right]
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                parts = [node.operand]
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                parts = node.args
            case _:
                allowed = f"numbers, parameters, + - * / // % ** and {', '.join(_FUNCTIONS)}"
                raise InputError(f"may use only {allowed}, not {text!r}")
        for part in parts:
            self._check(part, text)


def calculate(node: ast.expr, operands: Mapping[str, Any]) -> int | float:
    """The number that an expression stands for."""
    try:
        match node:
            case ast.Constant():
                result = node.value
            case ast.Name():
                result = operands[node.id]
            case ast.UnaryOp():
                result = _OPERATORS[type(node.op)](calculate(node.operand, operands))
            case ast.BinOp():
                left, right = calculate(node.left, operands), calculate(node.right, operands)
                if isinstance(node.op, ast.Pow):
                    math.pow(left, right)  # overflows at once, where whole numbers would take hours
                result = _OPERATORS[type(node.op)](left, right)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                result = _FUNCTIONS[name](*(calculate(arg, operands) for arg in node.args))
            case _:
                raise NoValueError("not arithmetic")
        if isinstance(result, int | float) and math.isfinite(result):
            return result
    except (ArithmeticError, KeyError, TypeError, ValueError) as error:
        raise NoValueError(str(error)) from None
    raise NoValueError(f"{result!r} is not a finite number")
