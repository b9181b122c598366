"""h5py writes from compiled code."""

from __future__ import annotations

from typing import Any

from ..files import SAVE, watch_argument
from ..isolation.view import READ


def _use(_: Any, name: Any, mode: str = "r", *__: Any, **___: Any) -> str:
    return READ if mode == "r" else SAVE


TESTED = "h5py 3.16"
PATCHES = {"h5py": lambda module: watch_argument(module.File, "__init__", 1, "name", _use)}
