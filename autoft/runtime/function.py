"""Runs a pickled function as a trial. The script that `autoft.run` writes calls `main`."""

from __future__ import annotations

import ast
import json
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress

from .report import send_returned


def value(text: str) -> object:
    """What a flag's text stands for."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return text


def main(script: str, paths: list[str], values: Mapping[str, object]) -> None:
    """`paths` is the caller's `sys.path`, on which the function's modules were found."""
    sys.path[:1] = [path for path in paths if path not in sys.path[1:]]
    del sys.argv[1:]  # the function may have a parser of its own
    with open(os.path.splitext(script)[0] + ".pickle", "rb") as file:
        function = pickle.load(file)
    result = function(**values)
    named = result if isinstance(result, Mapping) else {"": result}
    numbers = {}
    for name, number in named.items():
        if hasattr(number, "__float__"):
            with suppress(TypeError, ValueError, RuntimeError):  # an array of several values
                numbers[str(name)] = float(number)
    if numbers:
        send_returned(numbers)
