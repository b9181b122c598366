"""Atomic writes: a reader never sees part of a file."""

import os
from pathlib import Path

OWNER_ONLY = 0o600


def write_text(path: Path, text: str, encoding: str = "utf-8", private: bool = False) -> None:
    """`private`: the text may hold a secret, so only the owner can read it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.touch(OWNER_ONLY if private else 0o666)
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
