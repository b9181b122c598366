"""Following the files in a trial's folder as they grow."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoft.metrics.metric import Metric
from autoft.metrics.series import FILE, Source
from autoft.metrics.tables import Csv, Events, TrainerState
from autoft.metrics.text import Text

_TEXT = re.compile(
    r"\.(?:jsonl|ndjson|log)$|(?:log|result|metric|score|eval|histor|summary|stats|scalars)"
    r"[^/]*\.(?:json|txt)$"
)
_CHUNK = 1 << 18
_CHUNKS_PER_POLL = 4
_OVERLAP = 1 << 12  # read again, to tell a file that grew from one that was written anew


@dataclass
class _Followed:
    source: Source
    stamp: tuple[int, int] = (0, 0)
    offset: int = 0
    overlap: bytes = b""


class LogFiles:
    def __init__(self, folder: Path, metric: Metric) -> None:
        self.folder, self.metric = folder, metric
        self.state: TrainerState | None = None  # the one that reaches furthest
        self._followed: dict[str, _Followed] = {}
        self._next_walk = 0.0

    @property
    def sources(self) -> list[Source]:
        found = [self._followed[name].source for name in sorted(self._followed)]
        others = [source for source in found if not isinstance(source, TrainerState)]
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
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(f"{under}{entry.name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield under + entry.name

    def _source(self, name: str) -> Source | None:
        base = name.rpartition("/")[2].lower()
        if base == "trainer_state.json":
            return TrainerState(name, self.metric)
        if "tfevents" in base:
            return Events(name, self.metric)
        if base.endswith((".csv", ".tsv")):
            return Csv(name, self.metric)
        if _TEXT.search(base) and name != "log.txt":
            return Text(name, FILE, self.metric)
        return None

    def _follow(self, name: str, followed: _Followed, last: bool) -> None:
        status = (self.folder / name).lstat()
        stamp = status.st_size, status.st_mtime_ns
        if stamp == followed.stamp:
            if isinstance(followed.source, Events):
                followed.source.close()
            return
        with (self.folder / name).open("rb") as file:
            if isinstance(followed.source, TrainerState):
                state = TrainerState(name, self.metric)
                state.feed(file.read())
                if state.reach >= (self.state.reach if self.state else (0, 0)):
                    self.state = state
                followed.stamp = stamp
                return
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
