"""One autoft at a time writes to an output folder. The lock dies with its holder."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from autoft.core.errors import InputError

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
        _glance(folder / NAME)
    except (Timeout, BlockingIOError):
        return True
    except OSError:  # a mount without locks
        pass
    return False


def _glance(path: Path) -> None:
    if sys.platform == "win32":
        with FileLock(path, timeout=0.1):
            return
    import fcntl

    with path.open("rb") as file:  # FileLock must write, which a colleague may not
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
