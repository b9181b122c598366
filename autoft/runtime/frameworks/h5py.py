"""h5py writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files
from ..isolation.current import redirect_argument
from ..patching import wrap


def _writes(_: Any, name: Any, mode: str = "r", *__: Any, **___: Any) -> bool:
    return mode != "r"


def _before_open(file: Any, name: Any, *args: Any, **kwargs: Any) -> None:
    if _writes(file, name, *args, **kwargs):
        files.compiled_write(name)


def _patch(module: Any) -> None:
    wrap(module.File, "__init__", _before_open)
    redirect_argument(module.File, "__init__", 1, "name", _writes)


TESTED = "h5py 3.16"
PATCHES = {"h5py": _patch}
