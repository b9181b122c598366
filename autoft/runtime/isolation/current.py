"""This process's view of the disk, for the rest of the runtime."""

from __future__ import annotations

import os

from .policy import Policy
from .view import Spot, View, mode_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

policy = Policy.from_environment()
view = View(policy) if policy and os.name != "nt" else None
on_read: list[Callable[[Spot], None]] = []


def is_path(file: Any) -> bool:
    return isinstance(file, (str, bytes, os.PathLike))


def absolute(file: Any) -> str:
    """Unlike os.path.abspath, this leaves "..", whose meaning depends on links."""
    path = file if isinstance(file, str) else os.fsdecode(file)
    return path if path[:1] in ("/", "") else f"{os.getcwd().rstrip('/')}/{path}"


def is_private(file: Any) -> bool:
    """Whether what this trial writes there would be lost to the others."""
    return view is not None and view.find(absolute(file)).is_private


def is_new(file: Any) -> bool:
    """Whether a path is private, and the user has nothing there."""
    return bool(view and is_private(file) and not mode_of(view.find(absolute(file)).path))


def find_to_read(file: Any) -> Spot:
    assert view
    spot = view.find(absolute(file))
    for function in on_read:
        function(spot)
    return spot
