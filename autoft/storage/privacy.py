"""Keeps other users of the machine from reading the secrets that a script has saved."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoft.storage.kinds import is_credentials

_MAX_FILE_BYTES, _MAX_BYTES = 256 << 10, 2 << 20  # settings are small, and weights are not


def set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # a mount on which all files have one mode
        path.chmod(mode)


def hide_secrets(folder: Path, mask: Callable[[str], str]) -> None:
    """Makes each key file, and each in which `mask` finds a secret, readable by its owner alone."""
    paths = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    files = [(path.lstat(), path) for path in paths]
    bytes_left = _MAX_BYTES
    for status, path in sorted(files, key=lambda file: file[0].st_size):
        if status.st_size > min(_MAX_FILE_BYTES, bytes_left):
            return
        if stat.S_ISREG(status.st_mode) and status.st_mode & 0o044:
            bytes_left -= status.st_size
            text = path.read_bytes().decode(errors="replace")
            if is_credentials(path) or mask(text) != text:
                set_mode(path, status.st_mode & stat.S_IRWXU)
