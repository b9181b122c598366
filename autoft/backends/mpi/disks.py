"""Which ranks share rank 0's disk, and a working folder for those that do not."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoft.storage import checkpoints
from autoft.storage.folder import TOKEN


def leave_token(folder: Path) -> str:
    token = secrets.token_hex(8)
    (folder / TOKEN).write_text(token)
    return token


def sees_token(folder: Path, token: str) -> bool:
    with suppress(OSError):
        return (folder / TOKEN).read_text() == token
    return False


@contextmanager
def private_folder(folder: Path, search: str, token: str) -> Iterator[Path]:
    """A temporary folder beside the output folder's path, on the disk chosen for models."""
    beside = next(parent for parent in folder.parents if parent.is_dir())
    for old in beside.glob(f".autoft-{search}-*"):
        if token not in old.name:
            with suppress(OSError):  # another rank of this host is removing it too
                checkpoints.remove(old, beside)
    private = Path(tempfile.mkdtemp(prefix=f".autoft-{search}-{token}-", dir=beside))
    try:
        yield private
    finally:
        checkpoints.remove(private, beside)
