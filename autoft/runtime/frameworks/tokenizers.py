"""tokenizers writes from compiled code."""

from __future__ import annotations

from typing import Any

from ..files import SAVE, watch_argument


def _patch(module: Any) -> None:
    watch_argument(module.Tokenizer, "save", 1, "path", SAVE)
    watch_argument(module.Tokenizer, "from_file", 0, "path")


TESTED = "tokenizers 0.23"
PATCHES = {"tokenizers": _patch}
