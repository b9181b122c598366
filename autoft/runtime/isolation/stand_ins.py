"""Puts functions of ours in the place of Python's own file functions."""

from __future__ import annotations

import builtins
import io
import os
import sys

from .. import patching
from . import current
from .policy import OWN
from .view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _StandIn:
    """Like a built-in function, it does not bind as a method."""

    def __init__(self, original: Any, call: Callable[..., Any], module: str) -> None:
        self.__wrapped__, self._call = original, call
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__, self.__doc__ = module, original.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return self._call(self.__wrapped__, *args, **kwargs)
            except InterruptedError:  # a signal came while the call waited for the guard
                continue

    def __reduce__(self) -> str:
        return str(self.__name__)


class Listing:
    """What os.scandir returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __enter__(self) -> Listing:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Listing:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def close(self) -> None:
        self._entries = iter(())


def replace(name: str, call: Callable[..., Any]) -> None:
    """A function of `os`. `call` gets the original, and then the arguments."""
    if not hasattr(os, name):
        return
    original = getattr(os, name)
    stand_in = _StandIn(original, call, "os")
    setattr(os, name, stand_in)
    abilities = os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids
    for functions in (*abilities, os.supports_dir_fd):
        if original in functions:
            functions.add(stand_in)


def replace_open(call: Callable[..., Any]) -> None:
    builtins.open = io.open = _StandIn(io.open, call, "io")


def finish(view: View) -> None:
    """Call it when all functions have been replaced."""
    patching.after_import("subprocess", lambda module: _start_in_copy(view, module.Popen))
    # A .pth file may have imported modules that keep the original functions for themselves.
    stand_ins = [item for item in (io.open, *vars(os).values()) if isinstance(item, _StandIn)]
    by_id = {id(stand_in.__wrapped__): stand_in for stand_in in stand_ins}
    for name in {"pathlib", "glob", "tarfile", "tokenize"} & set(sys.modules):
        module = sys.modules[name]
        classes = [item for item in vars(module).values() if isinstance(item, type)]
        for owner in (module, *classes):
            for key, value in list(vars(owner).items()):
                function = value.__func__ if isinstance(value, staticmethod) else value
                if id(function) in by_id:
                    setattr(owner, key, by_id[id(function)])


def own_place(view: View, file: Any) -> Any:
    """For the calls that the guard cannot make in another process's place."""
    spot = view.find(current.absolute(file))
    return spot.place if spot.owner == OWN else file


def _start_in_copy(view: View, popen: Any) -> None:
    def start(original: Any, process: Any, args: Any, *more: Any, **kwargs: Any) -> None:
        if kwargs.get("cwd"):
            kwargs["cwd"] = own_place(view, kwargs["cwd"])
        program = args[0] if isinstance(args, (list, tuple)) and args else args
        is_absolute = current.is_path(program) and os.path.isabs(program)
        if is_absolute and len(more) < 2 and not (kwargs.get("shell") or kwargs.get("executable")):
            kwargs["executable"] = own_place(view, program)
        original(process, args, *more, **kwargs)

    patching.replace(popen, "__init__", start)
