"""Scores in files whose rows have named cells."""

import csv
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from autoft.frameworks import FRAMEWORKS, Framework
from autoft.metrics.metric import FOLD, Metric, Rank, shape_of
from autoft.metrics.series import FILE, Clock, MetricValue, Source
from autoft.metrics.terminal import Lines, as_text

_MOST_NAMES = 2000
_LARGEST_EVENT = 1 << 16  # larger ones hold images or graphs
_EPOCH_TAGS = {tag for framework in FRAMEWORKS for tag in framework.epoch_tags}


class Table(Source):
    def __init__(self, name: str, metric: Metric) -> None:
        super().__init__(name)
        self.metric = metric
        self.folder = PurePosixPath(name).parent.name
        from_zero = any(one.logs_from_zero.fullmatch(self.folder) for one in FRAMEWORKS)
        self.clock = Clock(from_zero=from_zero)
        self._ranks: dict[str, Rank | None] = {}

    def names(self) -> list[str]:
        return list(self._ranks)

    def rank_of(self, name: str) -> Rank | None:
        if name not in self._ranks and len(self._ranks) < _MOST_NAMES:
            self._ranks[name] = self.metric.rank_of(name, self.folder)
        return self._ranks.get(name)

    def add(self, row: dict[str, float]) -> None:
        cells = {name.lower(): value for name, value in row.items()}
        steps = (cells[n] for n in ("step", "global_step", "iter", "iteration") if n in cells)
        if math.isfinite(cells.get("fold", math.nan)):
            self.clock.fold = int(cells["fold"])
        self.clock.set(cells.get("epoch"), next(steps, None))
        for name, value in row.items():
            if rank := self.rank_of(name):
                series = self.series_for(rank, shape_of(name), FILE)
                series.example = f"{self.name}: {name}"
                series.add(MetricValue(value, self.clock.position, beside=row))


class Csv(Table):
    def __init__(self, name: str, metric: Metric) -> None:
        super().__init__(name, metric)
        self._lines = Lines()
        self._header: list[str] = []
        self._wanted = True

    def feed(self, data: bytes) -> None:
        if not self._wanted and self.metric.keyword not in data.translate(FOLD):
            return
        lines = as_text(self._lines.whole(data)).splitlines()
        with suppress(csv.Error):
            for cells in csv.reader(lines, "excel-tab" if self.name.endswith(".tsv") else "excel"):
                has_numbers = any(_numbers(cells, cells))
                if self._header and has_numbers:
                    self.add(dict(_numbers(self._header, cells)))
                elif cells and (not self._header or any(map(self.metric.rank_of, cells))):
                    self._header = [cell.strip() for cell in cells]  # a new run may write its own
                    self._wanted = any(list(map(self.rank_of, self._header)))

    def close(self) -> None:
        self.feed(b"\n")


def _numbers(header: list[str], cells: list[str]) -> Iterator[tuple[str, float]]:
    for name, cell in zip(header, cells, strict=False):
        with suppress(ValueError):
            yield name, float(cell.removeprefix("tensor(").split(",")[0].rstrip("%) "))


class HistoryFile(Table):
    """A framework's file with the training's history, which is written whole."""

    def __init__(self, name: str, metric: Metric, framework: Framework) -> None:
        super().__init__(name, metric)
        self.framework = framework
        self.clock.fractional = True
        self.reach = (-1, 0)  # orders the states of one training
        self.best: tuple[str, float] | None = None  # the best checkpoint's folder and epoch

    def feed(self, data: bytes) -> None:
        with suppress(ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            history = self.framework.read_history(data)
            self.clock.epochs, self.best = history.epochs, history.best
            for row in history.rows:
                self.add(row)
            self.reach = history.steps, len(history.rows)


class TensorBoardFile(Table):
    """TensorBoard's scalars. A record is a length, a checksum, an Event and a checksum."""

    def __init__(self, name: str, metric: Metric) -> None:
        super().__init__(name, metric)
        self._rest = b""
        self._skip = 0
        self._row: dict[str, float] = {}

    def feed(self, data: bytes) -> None:
        data, at = self._rest + data, self._skip
        while at + 12 <= len(data):
            size = int.from_bytes(data[at : at + 8], "little")
            if size <= _LARGEST_EVENT:
                if at + size + 16 > len(data):
                    break
                with suppress(LookupError, struct.error):
                    self._event(dict(_fields(data[at + 12 : at + 12 + size])))
            at += size + 16
        self._rest, self._skip = data[at:], max(0, at - len(data))
        # A step's epoch is an event of its own, and may be yet to come.
        if "epoch" in self._row:
            self.close()

    def close(self) -> None:
        self.add(self._row)
        self._row = {name: x for name, x in self._row.items() if name in ("step", "epoch")}

    def _event(self, event: dict[int, bytes]) -> None:
        step = _varint(event.get(2, b"\0"), 0)[0]
        for _, entry in _fields(event.get(5, b"")):
            value = dict(_fields(entry))
            tensor = dict(_fields(value.get(8, b"")))
            raw = value.get(2) or tensor.get(4) or tensor.get(5) or tensor.get(6) or b""
            form = {b"\1": "<f", b"\2": "<d"}.get(tensor.get(1, b"\1"))
            if form and len(raw) == struct.calcsize(form):
                tag = value[1].decode(errors="replace")
                if tag in _EPOCH_TAGS:
                    tag, self.clock.fractional = "epoch", True
                if step != self._row.get("step") or (tag in self._row and tag != "epoch"):
                    self.add(self._row)
                    self._row = {"step": step}
                self._row[tag] = struct.unpack(form, raw)[0]


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the bytes of each field in a protocol buffer."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            size = _varint(message, at)[1] - at
        elif key & 7 == 2:
            size, at = _varint(message, at)
        else:
            size = {1: 8, 5: 4}[key & 7]
        yield key >> 3, message[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    raise IndexError("a number without an end")
