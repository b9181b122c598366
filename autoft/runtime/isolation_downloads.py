"""Notes which of a trial's new files were downloaded. script/downloads.py shares those."""

from __future__ import annotations

import os
import sys

from . import patching
from .isolation import FETCHED, OWN, RESPONSE, PrivateCopy, is_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_DOWNLOADS = ("download", "urlretrieve", "http_get")
_COMPUTES = ("process", "prepar", "token", "_and_")  # as in `download_and_train`
_UNPACKS = ("extractall", "_extract_member", "unpack_archive", "extract_archive")
_MAX_MISSING = 100_000

_copy: PrivateCopy | None = None
_missing: set[str] = set()


def watch(copy: PrivateCopy) -> None:
    global _copy
    _copy = copy
    patching.after_import("http.client", _patch_http)


def on_missing(path: Any) -> None:
    if len(_missing) < _MAX_MISSING and (full := _in_copy(path)):
        _missing.add(full)


def on_write(path: Any, appends: bool) -> None:
    if _copy is None or (full := _in_copy(path)) is None:
        return
    if _is_fetching():
        _copy.note(FETCHED, full)
    elif appends or full in _missing:
        _copy.note(OWN, full)


def _in_copy(path: Any) -> str | None:
    if _copy is None or not isinstance(path, (str, bytes, os.PathLike)):
        return None
    try:
        full = os.path.abspath(os.fsdecode(path))
    except OSError:  # the working folder is gone
        return None
    return full if is_inside(full, _copy.root) else None


def _is_fetching() -> bool:
    """Whether the call comes from a function that downloads or unpacks."""
    frame: FrameType | None = sys._getframe()
    while frame:
        name = frame.f_code.co_name.lower()
        if name in _UNPACKS or name.endswith(("_and_extract", "_and_unzip")):
            return True
        if any(word in name for word in _COMPUTES):
            return False
        if any(word in name for word in _DOWNLOADS):
            return True
        frame = frame.f_back
    return False


def _patch_http(module: Any) -> None:
    def after_headers(_: None, response: Any) -> None:
        if _copy and response.status == 200 and response.length:
            _copy.note(RESPONSE, response.length)

    patching.wrap(module.HTTPResponse, "begin", after=after_headers)
