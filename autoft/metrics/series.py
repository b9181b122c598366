"""The values that one source shows, each at its position in the training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from typing import NamedTuple

from autoft.metrics.metric import Rank, pairs_in
from autoft.metrics.trace import Moment

REPORT, FRAMEWORK, OUTPUT, TRACKER, FILE, BAR = range(6)  # kinds of source, the most trusted first
_MOST_SHAPES = 50
_MOST_VALUES = 10_000


class Position(NamedTuple):
    epoch: float | None = None  # completed
    step: float | None = None
    total: float | None = None  # in epochs where `epoch` is known
    unique: bool = False  # no two validations share this position
    restarts: int = 0  # how often the count has begun again
    fold: int | None = None

    @property
    def done(self) -> float | None:
        return self.step if self.epoch is None else self.epoch


class Clock:
    """Turns the epoch and step labels of a source into positions."""

    def __init__(self, from_zero: bool = False) -> None:
        self.from_zero = from_zero
        self.fractional = False  # the label is the training done, not the epoch's name
        self.epoch: float | None = None
        self.step: float | None = None
        self.epochs: float | None = None
        self.steps: float | None = None
        self.fold: int | None = None
        self._restarts = 0

    def set(self, epoch: float | None, step: float | None) -> None:
        if epoch is not None and math.isfinite(epoch) and epoch != self.epoch:
            self._restarts += epoch < (self.epoch or 0)
            self.from_zero |= epoch == 0
            self.fractional |= epoch % 1 != 0
            self.epoch, self.step = epoch, None
        if step is not None and math.isfinite(step):
            self._restarts += self.epoch is None and step < (self.step or 0)
            self.step = step

    @property
    def position(self) -> Position:
        if self.epoch is None:
            unique = self.step is not None
            return Position(None, self.step, self.steps, unique, self._restarts, self.fold)
        done = self.epoch + (self.from_zero and not self.fractional)
        unique = self.fractional or self.step is not None
        return Position(done, self.step, self.epochs, unique, self._restarts, self.fold)


@dataclass(slots=True)
class Surroundings:
    """A value's line and its neighbours, each with its number. Other metrics are read there."""

    own: str = ""
    number: int = 0
    before: Sequence[tuple[int, str]] = ()
    after: list[tuple[int, str]] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class MetricValue:
    score: float
    position: Position
    tolerance: float = 0.0  # how far the true value may be from the digits shown
    moment: Moment | None = None  # None for a value from a file
    labelled: bool = False  # its own line names the epoch or the step
    follows: bool = False  # its line directly follows that of the value before
    lines: Surroundings = field(default_factory=Surroundings)
    beside: Mapping[str, float] = field(default_factory=dict)  # in the same row or call
    # Its series sets these.
    progress: float | None = None  # 0: before any training
    total: float | None = None
    number: int = 0  # of the validation; a closing look at the model repeats the last number

    @property
    def weights(self) -> int | None:
        """The state of the model that was in evaluation mode when it was shown."""
        return self.moment.weights if self.moment else None

    @property
    def row(self) -> dict[str, float]:
        """All numbers of its own line, row or call."""
        return dict(self.beside) | pairs_in(self.lines.own)

    @property
    def tick(self) -> int:
        return self.moment.tick if self.moment else self.number

    @property
    def is_untrained(self) -> bool:
        """A step 0 may well be shown after the first step."""
        return self.progress == 0 and not (self.moment and self.moment.steps)

    @property
    def run(self) -> tuple[int | None, int]:
        """Changes where the script starts another fold, or counts its epochs from the start."""
        return self.position.fold, self.position.restarts if self.position.fold is None else 0

    def equals(self, other: "MetricValue") -> bool:
        """As far as their digits tell. With so few as in 0.9, the rest are more likely zeros."""
        tolerances = [
            tolerance
            for tolerance in (self.tolerance, other.tolerance)
            if tolerance < 0.01 * abs(self.score)
        ]
        return abs(self.score - other.score) <= max(tolerances, default=0.0)


class Series:
    """The values of one name in lines of one shape, or in one column."""

    def __init__(self, source: str, kind: int, rank: Rank, shape: str, printers: int = 1) -> None:
        self.source, self.kind, self.rank = source, kind, rank
        self.shape = shape  # the words that set it apart, which `--metric 'NAME | SHAPE'` selects
        self.example = ""  # one of its lines
        self.printers = printers  # the processes that may each show a validation
        self._copies = 0  # of the last value
        self._echoes = False
        self.values: list[MetricValue] = []
        self.position = Position()  # of the last value
        self._offset = 0.0

    @property
    def count(self) -> int:
        return self.values[-1].number if self.values else 0

    @property
    def folds(self) -> int:
        """How many separate trainings the values come from; 0 for one training."""
        labels = {value.position.fold for value in self.values} - {None}
        marks = [value.position.done for value in self.values]
        counts_on = None not in marks and marks == sorted(set(filter(None, marks)))
        if len(labels) > 1:  # a seed for each epoch makes no folds
            return 0 if counts_on else len(labels)
        lengths = [len(list(run)) for _, run in groupby(self.values, lambda value: value.run)]
        return len(lengths) if len(lengths) > 2 and len(set(lengths)) == 1 else 0

    def derived(self, values: list[MetricValue], shape: str | None = None) -> "Series":
        """A series like this one, of other values."""
        series = Series(self.source, self.kind, self.rank, shape or self.shape)
        series.example = self.example
        for value in values:
            position = Position(epoch=0) if value.progress == 0 else value.position
            series.add(replace(value, position=position, follows=False, progress=None, total=None))
        return series

    def add(self, value: MetricValue) -> None:
        position = value.position
        if position.done is None and self._is_echo(value.score):
            return
        before, self.position, value.number = self.position, position, self.count + 1
        same_unit = (position.epoch is None) == (before.epoch is None)
        if position.done is not None and before.done is not None and same_unit:
            last = self.values[-1]
            has_restarted = position.done == before.done and position.restarts > before.restarts
            if position.done < before.done or has_restarted:
                self._offset += before.done  # a second phase, which counts from the start
            elif position[:2] == before[:2]:
                # Other weights were evaluated since, so an equal score is a plateau and no repeat.
                is_new = len({value.weights, last.weights} - {None}) > 1
                tolerance = max(value.tolerance, last.tolerance)
                if not is_new and abs(value.score - last.score) <= tolerance:
                    if value.tolerance < last.tolerance:
                        last.score, last.tolerance = value.score, value.tolerance
                    return
                value.number -= position.unique
            elif (
                value.number == 2
                and position.epoch is None
                and (before.step, position.step) == (0, 1)
            ):
                self._offset = last.progress = 1.0  # rounds counted from 0, so 0 was trained
        if position.done is not None:
            value.progress = position.done + self._offset
            # "Epoch 24/24" may be the 25th. A total that is further behind was something else.
            if position.total and position.done <= position.total + 1:
                value.total = max(position.total, position.done) + self._offset
        self.values.append(value)
        if len(self.values) > _MOST_VALUES:
            self._thin()

    def _is_echo(self, score: float) -> bool:
        """Ranks that all print do so from the start. A repeat that begins later is a plateau."""
        repeats = bool(self.values) and score == self.values[-1].score
        echo = repeats and self._copies < self.printers and (self._echoes or self.count <= 2)
        self._copies = self._copies + 1 if echo else 1
        self._echoes |= echo
        return echo

    def after(self, number: int) -> list[MetricValue]:
        """The validations of a trained model that follow the one with this number."""
        later = takewhile(lambda value: value.number > number, reversed(self.values))
        first_of_each = {value.number: value for value in later if value.progress != 0}
        return list(first_of_each.values())[::-1]

    def _thin(self) -> None:
        """Only the extremes of the older half can still become the score."""
        half = _MOST_VALUES // 2
        older = [v for v in self.values[:half] if math.isfinite(v.score) and v.progress != 0]
        older.sort(key=lambda value: value.score)
        self.values[:half] = sorted(older[:1] + older[1:][-1:], key=lambda value: value.number)


class Source:
    """A stream or a file. Each way in which it names the metric makes a series."""

    def __init__(self, name: str, printers: int = 1) -> None:
        self.name, self._printers = name, printers
        self.series: dict[tuple[Rank, str], Series] = {}

    def series_for(self, rank: Rank, shape: str, kind: int) -> Series:
        if (rank, shape) not in self.series and len(self.series) >= _MOST_SHAPES:
            shape = "other lines"
        if (rank, shape) not in self.series:
            self.series[rank, shape] = Series(self.name, kind, rank, shape, self._printers)
        return self.series[rank, shape]

    def feed(self, data: bytes) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """No more will come."""

    def names(self) -> list[str]:
        """The names of the numbers that it shows."""
        raise NotImplementedError
