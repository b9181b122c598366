"""Atomic writes: a reader never sees part of a file."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o600
_TRIES, _PAUSE_SECONDS = 10, 0.03


def write_text(path: Path, text: str, encoding: str = "utf-8", private: bool = False) -> None:
    write_bytes(path, text.encode(encoding, "backslashreplace"), private)


def write_bytes(path: Path, content: bytes, private: bool = False) -> None:
    """`private`: it may hold a secret, so only the owner can read it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.touch(OWNER_ONLY if private else 0o666)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if sys.platform == "win32":
            _replace_or_put_beside(draft, path)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _replace_or_put_beside(draft: Path, path: Path) -> None:
    """Windows replaces no open file. A virus scanner soon closes it, but Excel does not."""
    beside = path.with_suffix(f".new{path.suffix}")
    for _ in range(_TRIES):
        try:
            draft.replace(path)
        except PermissionError:
            time.sleep(_PAUSE_SECONDS)
        else:
            with suppress(OSError):
                beside.unlink()
            return
    if not path.exists():
        draft.replace(path)  # to raise the error, whose cause is another
    with suppress(PermissionError):  # that one is open too
        draft.replace(beside)
