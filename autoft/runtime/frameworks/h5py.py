"""h5py writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files
from ..isolation_python import redirect_argument
from ..patching import wrap


def _before_open(_: Any, name: Any, mode: str = "r", *__: Any, **___: Any) -> None:
    if mode != "r":
        files.compiled_write(name)


def _patch(module: Any) -> None:
    wrap(module.File, "__init__", _before_open)
    redirect_argument(module.File, "__init__", 1, "name")


PATCHES = {"h5py": _patch}
