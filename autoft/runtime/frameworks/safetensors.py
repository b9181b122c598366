"""safetensors writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import weights
from ..files import SAVE, watch_argument
from ..patching import wrap


def _after_save(_: Any, tensors: Any = None, filename: Any = None, *__: Any, **___: Any) -> None:
    from .torch import sums, tensors_in

    weights.saved(filename, tensors_in(tensors), sums)


def _patch_torch(module: Any) -> None:
    wrap(module, "save_file", after=_after_save)
    watch_argument(module, "save_file", 1, "filename", SAVE)


TESTED = "safetensors 0.8"
PATCHES = {
    "safetensors": lambda module: watch_argument(module, "safe_open", 0, "filename"),
    "safetensors.torch": _patch_torch,
    "safetensors.numpy": lambda module: watch_argument(module, "save_file", 1, "filename", SAVE),
}
