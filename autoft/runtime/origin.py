"""Whose code a file holds: Python's, an installed library's, autoft's or the user's."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_OURS = os.path.dirname(__file__) + os.sep


def holds_libraries(folder: str, script: str = "") -> bool:
    """As after `pip install --target FOLDER`. The script's own folder is the user's regardless."""
    try:
        names = os.listdir(folder or os.curdir)
    except OSError:
        return False
    return os.path.basename(script) not in names and any(n.endswith(".dist-info") for n in names)


_LIBRARY_FOLDERS = tuple(
    os.path.abspath(folder) + os.sep
    for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if holds_libraries(folder, getattr(sys, "argv", [""])[0])
)


def is_installed(file: str) -> bool:
    return f"-packages{os.sep}" in file or file.startswith(_LIBRARY_FOLDERS)


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and not is_installed(file)


def is_users(file: str) -> bool:
    return not (file.startswith((*_STANDARD, _OURS)) or is_installed(file))


def is_called_by_user() -> bool:
    """Directly, or through the standard library."""
    for frame in stack():
        file = frame.f_code.co_filename
        if not (file.startswith(_OURS) or is_standard(file)):
            return is_users(file)
    return False


def stack() -> Iterator[Any]:
    """The frames of this thread, from the innermost."""
    frame: Any = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back
