"""Following the files in a trial's folder as they grow."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from autoft.frameworks import FRAMEWORKS
from autoft.metrics.metric import Metric
from autoft.metrics.series import FILE, Source
from autoft.metrics.tables import Csv, HistoryFile, TensorBoardFile
from autoft.metrics.text import Text
from autoft.metrics.trace import Trace

_TEXT = re.compile(
    r"\.(?:jsonl|ndjson|log)$|(?:log|result|metric|score|eval|histor|summary|stats|scalars)"
    r"[^/]*\.(?:json|txt)$"
)
_WORK = "work"  # a link to the folder in which the trial runs
_CHUNK = 1 << 18
_CHUNKS_PER_POLL = 4
_OVERLAP = 1 << 12  # read again, to tell a file that grew from one that was written anew


@dataclass
class _Followed:
    source: Source
    stamp: tuple[int, int] = (0, 0)
    offset: int = 0
    overlap: bytes = b""
    old_lines: int = 0  # those that an earlier run of the user's wrote


class LogFiles:
    def __init__(self, folder: Path, metric: Metric, trace: Trace, since: float) -> None:
        """Files that were last changed before the time `since` are the user's, and are not read."""
        self.folder, self.metric = folder, metric
        self._trace, self._since = trace, since
        self.state: HistoryFile | None = None  # the one that reaches furthest
        self._followed: dict[str, _Followed] = {}
        self._next_walk = 0.0

    @property
    def sources(self) -> list[Source]:
        found = [self._followed[name].source for name in sorted(self._followed)]
        others = [source for source in found if not isinstance(source, HistoryFile)]
        return [self.state, *others] if self.state else others

    def poll(self, last: bool = False) -> None:
        if last or time.monotonic() >= self._next_walk:
            began = time.thread_time()
            for name in self._walk(""):
                if name not in self._followed and (source := self._source(name)):
                    self._followed[name] = _Followed(source)
            # A folder with very many files is walked less often.
            self._next_walk = time.monotonic() + 50 * (time.thread_time() - began - 0.002)
        for name, followed in self._followed.items():
            with suppress(OSError):  # scripts remove old checkpoints
                self._follow(name, followed, last)
            if last:
                followed.source.close()

    def _walk(self, under: str) -> Iterator[str]:
        with suppress(OSError):
            for entry in list(os.scandir(self.folder / under)):
                if entry.is_dir(follow_symlinks=under + entry.name == _WORK):
                    yield from self._walk(f"{under}{entry.name}/")
                elif entry.is_file(follow_symlinks=False) and self._is_new(entry):
                    yield under + entry.name

    def _is_new(self, entry: os.DirEntry[str]) -> bool:
        with suppress(OSError):  # scripts remove old checkpoints
            return entry.stat(follow_symlinks=False).st_mtime >= self._since
        return False

    def _source(self, name: str) -> Source | None:
        base = name.rpartition("/")[2].lower()
        for framework in FRAMEWORKS:
            if base == framework.history_file:
                return HistoryFile(name, self.metric, framework)
        if "tfevents" in base:
            return TensorBoardFile(name, self.metric)
        if base.endswith((".csv", ".tsv")):
            return Csv(name, self.metric)
        if _TEXT.search(base) and name not in ("log.txt", "events.jsonl"):
            return Text(name, FILE, self.metric)
        return None

    def _follow(self, name: str, followed: _Followed, last: bool) -> None:
        status = (self.folder / name).lstat()
        stamp = status.st_size, status.st_mtime_ns
        if stamp == followed.stamp:
            if isinstance(followed.source, TensorBoardFile):
                followed.source.close()
            return
        with (self.folder / name).open("rb") as file:
            if isinstance(followed.source, HistoryFile):
                state = HistoryFile(name, self.metric, followed.source.framework)
                state.feed(file.read())
                if state.reach >= (self.state.reach if self.state else (0, 0)):
                    self.state = state
                followed.stamp = stamp
                return
            old_lines = self._trace.old_lines.get(os.path.realpath(self.folder / name), 0)
            if old_lines != followed.old_lines:
                self._skip_earlier_runs(name, followed, file, old_lines)
            file.seek(followed.offset - len(followed.overlap))
            if file.read(len(followed.overlap)) != followed.overlap:
                followed.source = self._source(name) or followed.source
                followed.offset, followed.overlap = file.seek(0), b""
            for _ in range(status.st_size // _CHUNK + 2 if last else _CHUNKS_PER_POLL):
                if not (data := file.read(_CHUNK)):
                    followed.stamp = stamp
                    break
                followed.source.feed(data)
                followed.offset += len(data)
                followed.overlap = (followed.overlap + data)[-_OVERLAP:]

    def _skip_earlier_runs(
        self, name: str, followed: _Followed, file: IO[bytes], count: int
    ) -> None:
        followed.source, followed.old_lines = self._source(name) or followed.source, count
        for number, line in enumerate(islice(file, count)):
            if number == 0 and isinstance(followed.source, Csv):
                followed.source.feed(line)
        followed.offset, followed.overlap = file.tell(), b""
