"""What rank 0 tells the other ranks, and how files cross where no disk is shared."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autoft.core.job import Job
from autoft.storage.checkpoints import contents

PIECE_BYTES = 4 << 20


@dataclass(frozen=True)
class Assign:
    job: Job
    slot_id: int


@dataclass(frozen=True)
class Go:
    """Follows `Assign`, once the job's parent model has been sent."""

    slot_id: int
    complete: bool = True  # False: the parent model did not arrive, so the job must not start


@dataclass(frozen=True)
class Stop:
    slot_id: int
    at_once: bool


@dataclass(frozen=True)
class Piece:
    """Part of a file, or a folder where `data` is None."""

    job: str
    path: str  # relative to the receiver's output folder
    data: bytes | None = None
    offset: int = 0
    mode: int = 0
    modified: int = 0  # mtime in ns; it shows which checkpoint is the latest

    def write(self, root: Path) -> None:
        target = root / self.path
        (target if self.data is None else target.parent).mkdir(parents=True, exist_ok=True)
        if self.data is not None:
            target.touch(self.mode | stat.S_IWUSR)
            with target.open("ab" if self.offset else "wb") as file:
                file.write(self.data)
            target.chmod(self.mode | stat.S_IWUSR)
            os.utime(target, ns=(self.modified, self.modified))


def file_pieces(job: str, source: Path, path: str, offset: int = 0) -> Iterator[Piece]:
    """From `offset` to the file's end. An empty file is one empty piece."""
    with source.open("rb") as file:
        found = os.fstat(file.fileno())
        about = stat.S_IMODE(found.st_mode), found.st_mtime_ns
        file.seek(offset)
        data = file.read(PIECE_BYTES)
        if not (data or offset):
            yield Piece(job, path, data, offset, *about)
        while data:
            yield Piece(job, path, data, offset, *about)
            offset += len(data)
            data = file.read(PIECE_BYTES)


def folder_pieces(job: str, source: Path, path: str) -> Iterator[Piece]:
    for item in contents(source):
        target = f"{path}/{item.relative_to(source).as_posix()}"
        yield from [Piece(job, target)] if item.is_dir() else file_pieces(job, item, target)
