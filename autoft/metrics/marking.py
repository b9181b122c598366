"""Takes a run's marks (see core/marks.py) from its events, its scores and its saved model."""

import os
import zlib
from pathlib import Path

from autoft.core.constraint import folded
from autoft.core.job import Reading
from autoft.core.marks import Marks
from autoft.metrics.events import TraceEvent
from autoft.metrics.model_files import models_among
from autoft.metrics.reader import Outcome
from autoft.metrics.trace import Trace

_MOST = 40  # of one kind
_BLOCK = 1 << 22


class Marker:
    def __init__(self) -> None:
        self.marks: Marks = {}
        self.on_gpu = False
        self._scores = 0  # all of them, as one number
        self._weights = None  # the last that were seen

    def apply(self, event: TraceEvent) -> None:
        match event["event"]:
            case "mark":
                self._add(event["kind"], event["number"])
                self.on_gpu |= event["on_gpu"]
            case "optimizer":
                self._add("settings", event["settings"])
            case "weights":
                self._weights = event["number"]

    def read(self, readings: list[Reading]) -> None:
        for reading in readings:
            self._add("scores", reading.score)
            self._scores = zlib.crc32(repr(reading.score).encode(), self._scores)

    def end(self, outcome: Outcome, trace: Trace, also: tuple[str, ...]) -> None:
        """`also`: other metrics that the search goes by. A value may act on those alone."""
        others = [x for name, x in outcome.metrics.items() if folded(name) in map(folded, also)]
        writes = [trace.files[path] for path in outcome.checkpoint]
        states = [write.states for write in writes if write.states]
        self._add("end", (outcome.score, others, self._scores, self._weights, states))
        if not states and "weights" not in self.marks:
            unpaired = [write.path for write in models_among(list(trace.files.values()))]
            for path in sorted(filter(os.path.isfile, outcome.checkpoint or unpaired))[:_MOST]:
                self._add("files", _checksum(Path(path)))

    def _add(self, kind: str, value: object) -> None:
        if len(marks := self.marks.setdefault(kind, [])) < _MOST:
            marks.append(zlib.crc32(repr(value).encode()))


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum
