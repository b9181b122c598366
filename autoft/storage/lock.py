"""One autoft at a time writes to an output folder. The lock ends with its process."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from autoft.core.errors import InputError

NAME = ".lock"
WAIT_SECONDS = 1.0  # `is_held` takes the lock for a moment
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS)  # such a mount has no file locks


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / NAME, fallback_to_soft=False)
    try:
        lock.acquire(timeout=WAIT_SECONDS)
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
        _try_lock(folder / NAME)
    except (Timeout, BlockingIOError):
        return True
    except OSError:  # a mount without locks
        pass
    return False


def _try_lock(path: Path) -> None:
    if sys.platform == "win32":
        with FileLock(path, timeout=0.1):
            return
    import fcntl

    with path.open("rb") as file:  # FileLock needs write access, and a reader may lack it
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
