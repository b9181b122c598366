"""Keeps the bytecode of installed packages for all trials, where their own folders have none.

`uv` installs none, and each trial would otherwise compile torch anew.
"""

from __future__ import annotations

import os
import sys

from . import current
from .policy import COMPILED, USERS
from .view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(view: View) -> None:
    loader: Any = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_data, set_data = loader.get_data, loader.set_data

    def shared_path(source: str, path: str) -> str | None:
        spot = view.find(current.absolute(source))
        if spot.owner != USERS or not path.endswith(".pyc"):
            return None
        folder = f"{view.policy.store}/{COMPILED}/python{os.path.dirname(spot.place)}"
        return f"{folder}/{os.path.basename(path)}"

    def get_data_or_shared(self: Any, path: str) -> Any:
        try:
            return get_data(self, path)
        except FileNotFoundError:
            return get_data(self, shared_path(self.path, os.fspath(path)) or path)

    def set_shared_data(self: Any, path: str, *args: Any, **kwargs: Any) -> None:
        set_data(self, shared_path(self.path, os.fspath(path)) or path, *args, **kwargs)

    loader.get_data, loader.set_data = get_data_or_shared, set_shared_data
