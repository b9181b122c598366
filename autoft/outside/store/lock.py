"""One autoft at a time writes to an output folder. The lock dies with its holder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from autoft.values.errors import InputError

NAME = ".lock"
PATIENCE = 1.0  # a glance by `is_held` takes the lock for a moment


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / NAME)
    try:
        lock.acquire(timeout=PATIENCE)
    except Timeout:
        raise InputError(f"another autoft is running in {folder}") from None
    try:
        yield
    finally:
        lock.release()


def is_held(folder: Path) -> bool:
    """Whether an autoft is running in the folder now."""
    if not (folder / NAME).exists():
        return False
    try:
        with FileLock(folder / NAME, timeout=0.1):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that we may only read
        return False
