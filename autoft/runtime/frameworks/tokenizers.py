"""tokenizers writes from compiled code."""

from __future__ import annotations

from typing import Any

from .. import files
from ..isolation.current import redirect_argument
from ..patching import wrap


def _patch(module: Any) -> None:
    wrap(module.Tokenizer, "save", lambda _, path, *__, **___: files.compiled_write(path))
    redirect_argument(module.Tokenizer, "save", 1, "path", writes=True)
    redirect_argument(module.Tokenizer, "from_file", 0, "path")


TESTED = "tokenizers 0.23"
PATCHES = {"tokenizers": _patch}
