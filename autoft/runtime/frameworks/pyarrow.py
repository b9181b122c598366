"""pyarrow opens files from compiled code, as `datasets` has it do for its cache."""

from __future__ import annotations

from ..isolation.current import redirect_argument

PATCHES = {"pyarrow": lambda module: redirect_argument(module, "memory_map", 0, "path")}
