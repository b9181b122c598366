"""SQLite opens its file from compiled code."""

from __future__ import annotations

import os
from typing import Any

from ..isolation_python import before_compiled_write, redirect_argument
from ..patching import wrap


def _before_connect(database: Any, *_: Any, **__: Any) -> None:
    if not os.fsdecode(database).startswith(("file:", ":memory:")):
        before_compiled_write(database)


def _patch(module: Any) -> None:
    # SQLite follows links by itself, so under the write guard too it must find a real file.
    wrap(module, "connect", _before_connect)
    redirect_argument(module, "connect", 0, "database")


PATCHES = {"sqlite3.dbapi2": _patch}
