"""pyarrow opens files from compiled code, as `datasets` has it do for its cache."""

from ..files import watch_argument

PATCHES = {"pyarrow": lambda module: watch_argument(module, "memory_map", 0, "path")}
