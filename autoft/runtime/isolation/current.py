"""This process's view of the disk, for the rest of the runtime."""

from __future__ import annotations

import os

from .policy import OWN, USERS, Policy
from .view import READ, RESOLVED, WRITE, Spot, View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

COMPILED_WRITE = "autoft.compiled_write"  # an audit event, since Python has none for this

_stat = os.stat
policy = Policy.from_environment()
view = View(policy) if policy and os.name != "nt" else None
on_read: list[Callable[[Spot], None]] = []


def is_path(file: Any) -> bool:
    return isinstance(file, (str, bytes, os.PathLike))


def absolute(file: Any) -> str:
    """Unlike os.path.abspath, this leaves "..", whose meaning depends on links."""
    path = file if isinstance(file, str) else os.fsdecode(file)
    return path if path[:1] in ("/", "") else f"{os.getcwd().rstrip('/')}/{path}"


def own_name(path: str, follow: bool = True) -> str:
    try:
        return view.own_name(path, follow) if view else os.path.abspath(path)
    except OSError:  # the script's own call is about to fail too
        return path


def is_private(file: Any) -> bool:
    """Whether what this trial writes there would be lost to the others."""
    return view is not None and view.find(absolute(file)).owner in (OWN, USERS)


def is_new(file: Any) -> bool:
    """Whether a path is private, and the user has nothing there."""
    if not (view and is_private(file)):
        return False
    try:
        _stat(view.find(absolute(file)).path, dir_fd=RESOLVED)
    except OSError:
        return True
    return False


def find_to_read(file: Any) -> Spot:
    assert view
    spot = view.find(absolute(file))
    for function in on_read:
        function(spot)
    return spot


def redirect_argument(
    owner: Any,
    name: str,
    position: int,
    keyword: str,
    writes: bool | Callable[..., bool | None] = False,
) -> None:
    """For a library's function that hands a path to compiled code.

    `writes` may be a function of the call's arguments, which gives None if they name no file.
    """
    import functools

    original = getattr(owner, name)

    def place(file: Any, use: bool | None) -> Any:
        assert view
        if use is None or not is_path(file):
            return file
        if not use:
            find_to_read(file)
        return file if view.policy.guarded else view.prepare(absolute(file), WRITE if use else READ)

    @functools.wraps(original, updated=())
    def redirected(*args: Any, **kwargs: Any) -> Any:
        use = writes(*args, **kwargs) if callable(writes) else writes
        if position < len(args):
            args = (*args[:position], place(args[position], use), *args[position + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = place(kwargs[keyword], use)
        return original(*args, **kwargs)

    if view:
        setattr(owner, name, redirected)
