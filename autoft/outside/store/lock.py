"""One autoft at a time writes to an output folder. The lock dies with its holder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from autoft.values.errors import InputError

NAME = ".lock"
PATIENCE = 1.0  # a glance by `is_held` takes the lock for a moment
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS)  # on such a mount it goes without


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / NAME, fallback_to_soft=False)
    try:
        lock.acquire(timeout=PATIENCE)
    except Timeout:
        raise InputError(f"another autoft is running in {folder}: it holds {NAME} there") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield
    finally:
        lock.release()


def is_held(folder: Path) -> bool:
    """Whether an autoft is running in the folder now."""
    if not (folder / NAME).exists():
        return False
    try:
        with FileLock(folder / NAME, timeout=0.1, fallback_to_soft=False):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that we may only read, or a mount without locks
        return False
