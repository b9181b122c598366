"""Ultralytics saves the folder of its first run in the user's settings."""

from __future__ import annotations

from typing import Any

from ..isolation import PrivateCopy, is_inside


def _restore_folders(utils: Any) -> None:
    """The private copy will be gone when the user next runs it."""
    copy = PrivateCopy.from_environment()
    for name, value in list(utils.SETTINGS.items()):
        if copy and isinstance(value, str) and is_inside(value, copy.root):
            utils.SETTINGS[name] = value[len(copy.root) :]


PATCHES = {"ultralytics.utils": _restore_folders}
