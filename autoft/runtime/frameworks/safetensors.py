"""safetensors writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files, weights
from ..isolation.current import redirect_argument
from ..patching import wrap


def _before_save(tensors: Any = None, filename: Any = None, *_: Any, **__: Any) -> None:
    files.compiled_write(filename)


def _after_save(_: Any, tensors: Any = None, filename: Any = None, *__: Any, **___: Any) -> None:
    from .torch import sums, tensors_in

    weights.saved(filename, tensors_in(tensors), sums)


def _patch_torch(module: Any) -> None:
    wrap(module, "save_file", _before_save, _after_save)
    redirect_argument(module, "save_file", 1, "filename", writes=True)


def _patch_other(module: Any) -> None:
    wrap(module, "save_file", _before_save)
    redirect_argument(module, "save_file", 1, "filename", writes=True)


TESTED = "safetensors 0.8"
PATCHES = {
    "safetensors": lambda module: redirect_argument(module, "safe_open", 0, "filename"),
    "safetensors.torch": _patch_torch,
    "safetensors.numpy": _patch_other,
}
