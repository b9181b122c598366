"""Why a script failed, from its exit status and its last lines."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

from autoft.core import trial

_OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemoryError|can't allocate memory|OOM when allocating|RESOURCE_EXHAUSTED"
    r"|\bMemoryError|_ArrayMemoryError|CUBLAS_STATUS_ALLOC_FAILED|std::bad_alloc"
    r"|CU(DNN|SOLVER|SPARSE)_(STATUS_)?(INTERNAL_ERROR_\w+_)?ALLOC(ATION)?_FAILED|CUFFT_ALLOC_FAILED"
    r"|CUDA_ERROR_OUT_OF_MEMORY|not enough memory|Cannot allocate memory|paging file is too small",
    re.IGNORECASE,
)
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded", re.IGNORECASE)
_SHARED_MEMORY = re.compile(r"\bshm\b|shared memory")  # gives the same error when full
_NEARLY_FULL = 64 * 1024
_CHECKPOINT_BYTES = 1 << 30


def reason(status: int, output: str) -> str:
    if _OUT_OF_MEMORY.search(output):
        return trial.OUT_OF_MEMORY
    if status - 128 in set(signal.Signals):
        return f"{trial.SIGNAL} {signal.Signals(status - 128).name}"
    return f"{trial.EXIT_STATUS} {status}"


def disk_is_full(folder: Path, output: str) -> bool:
    """Of the output folder. Some savers hide the cause, and others remove what filled the disk."""
    free = shutil.disk_usage(folder).free
    for line in filter(_NO_ROOM.search, output.splitlines()):
        if str(folder) in line:
            return True
        elsewhere = re.search(r"""['"<]/""", line) or _SHARED_MEMORY.search(line)
        # With no path to go by, it was this disk if that has no room for a large checkpoint.
        if not elsewhere and (free < _CHECKPOINT_BYTES or not _takes_a_write(folder)):
            return True
    return free < _NEARLY_FULL


def _takes_a_write(folder: Path) -> bool:
    """A quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(1 << 20))
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        return False
    return True
