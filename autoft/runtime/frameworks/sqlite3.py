"""SQLite opens its file from compiled code."""

from __future__ import annotations

from typing import Any

from ..isolation.current import redirect_argument


def _patch(module: Any) -> None:
    def names_file(database: Any, *_: Any, **__: Any) -> bool | None:
        return None if str(database).startswith(("file:", ":memory:")) or not database else True

    redirect_argument(module, "connect", 0, "database", names_file)


PATCHES = {"sqlite3.dbapi2": _patch}
