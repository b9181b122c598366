"""Why a script failed, from its exit status and its last lines."""

import re
import shutil
import signal
from pathlib import Path

from autoft.core import trial

_OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemoryError|can't allocate memory|OOM when allocating|RESOURCE_EXHAUSTED"
    r"|\bMemoryError|_ArrayMemoryError|CUBLAS_STATUS_ALLOC_FAILED|std::bad_alloc",
    re.IGNORECASE,
)
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded", re.IGNORECASE)
_SHARED_MEMORY = re.compile(r"\bshm\b|shared memory")  # gives the same error when full
_NEARLY_FULL = 64 * 1024


def reason(status: int, output: str) -> str:
    if _OUT_OF_MEMORY.search(output):
        return trial.OUT_OF_MEMORY
    if status - 128 in set(signal.Signals):
        return f"{trial.SIGNAL} {signal.Signals(status - 128).name}"
    return f"{trial.EXIT_STATUS} {status}"


def disk_is_full(folder: Path, output: str) -> bool:
    """Of the output folder. Some savers hide the cause, and others remove what filled the disk."""
    for line in filter(_NO_ROOM.search, output.splitlines()):
        elsewhere = re.search(r"""['"<]/""", line) and str(folder) not in line
        if not (elsewhere or _SHARED_MEMORY.search(line)):
            return True
    return shutil.disk_usage(folder).free < _NEARLY_FULL
