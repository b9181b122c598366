"""h5py writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files
from ..patching import wrap


def _before_open(_: Any, name: Any, mode: str = "r", *__: Any, **___: Any) -> None:
    if mode != "r":
        files.compiled_write(name)


PATCHES = {"h5py": lambda module: wrap(module.File, "__init__", _before_open)}
