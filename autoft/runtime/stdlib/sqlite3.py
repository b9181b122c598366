"""SQLite opens its file from compiled code."""

from __future__ import annotations

from typing import Any

from ..files import watch_argument
from ..isolation.view import WRITE


def _use(database: Any, *_: Any, **__: Any) -> str | None:
    return None if str(database).startswith(("file:", ":memory:")) or not database else WRITE


PATCHES = {"sqlite3.dbapi2": lambda module: watch_argument(module, "connect", 0, "database", _use)}
