"""tokenizers writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files
from ..patching import wrap


def _patch(module: Any) -> None:
    wrap(module.Tokenizer, "save", lambda _, path, *__, **___: files.compiled_write(path))


PATCHES = {"tokenizers": _patch}
