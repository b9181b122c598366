"""Under the guard, Python needs no help to be right. This spares its reads the way through it."""

from __future__ import annotations

import io
import os
import sys

from . import current, old_state, stand_ins
from .policy import USERS
from .view import RESOLVED, Spot, View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python would not try these again when a signal comes while they wait for the guard.
_RETRIED = "chmod link listdir mkdir readlink remove rename replace rmdir symlink unlink utime"


def install(view: View) -> None:
    def open_file(original: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
        reads = mode in ("r", "rb", "rt") and len(args) < 5 and not kwargs.get("opener")
        if reads and _is_plain(file) and _is_in_place(spot := current.find_to_read(file)):
            kwargs["opener"] = lambda _, flags: _by_place(os.open, file, spot, flags)
        return original(file, mode, *args, **kwargs)

    def status(original: Any, path: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None and _is_plain(path):
            old_state.on_look(os.fsdecode(path))
            follow = original.__name__ == "stat" and kwargs.get("follow_symlinks", True)
            if _is_in_place(spot := view.find(current.absolute(path), follow)):
                return _by_place(original, path, spot, **kwargs)
        return original(path, **kwargs)

    def has_access(original: Any, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) or original(*args, **kwargs)  # it hides an interruption

    def list_entries(original: Any, *args: Any, **kwargs: Any) -> Any:
        with original(*args, **kwargs) as entries:  # at once, so that it can be tried again
            return stand_ins.Listing(list(entries))

    def change_folder(original: Any, path: Any) -> Any:
        return original(stand_ins.own_place(view, path) if _is_plain(path) else path)

    def read_module(loader: Any, path: str) -> Any:
        if not (_is_plain(path) and _is_in_place(spot := view.find(current.absolute(path)))):
            return get_data(loader, path)
        with io.FileIO(_by_place(os.open, path, spot, os.O_RDONLY)) as file:
            return file.read()

    stand_ins.replace_open(open_file)
    stand_ins.replace("stat", status)
    stand_ins.replace("lstat", status)
    stand_ins.replace("access", has_access)
    stand_ins.replace("scandir", list_entries)
    stand_ins.replace("chdir", change_folder)
    importer: Any = sys.modules["_frozen_importlib_external"]  # it does not go through `os`
    get_data = importer.SourceFileLoader.get_data
    importer.SourceFileLoader.get_data, importer._path_stat = read_module, os.stat
    for name in _RETRIED.split():
        stand_ins.replace(name, lambda original, *args, **kwargs: original(*args, **kwargs))


def _is_plain(file: Any) -> bool:
    """The other paths fail or succeed in ways that are best left to the kernel."""
    return current.is_path(file) and os.fsdecode(file)[-1:] not in ("", "/", ".")


def _is_in_place(spot: Spot) -> bool:
    return spot.owner == USERS and spot.place == spot.path


def _by_place(function: Any, given: Any, spot: Spot, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(spot.place, *args, **{**kwargs, "dir_fd": RESOLVED})
    except OSError as error:
        error.filename = os.fspath(given)
        raise
