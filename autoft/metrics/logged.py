"""Exact values from a framework or a tracker, as the runtime saw them."""

from pathlib import PurePath

from autoft.metrics.events import TraceEvent
from autoft.metrics.metric import Metric, shape_of
from autoft.metrics.series import FRAMEWORK, TRACKER, Clock, MetricValue, Position, Series, Source
from autoft.metrics.trace import Moment

_MOST_NAMES, _MOST_VALUES = 200, 5000


class Logged(Source):
    def __init__(self, name: str, metric: Metric) -> None:
        super().__init__(name)
        self._metric = metric
        self._all: dict[str, list[tuple[int, float]]] = {}  # each value with its tick
        self._latest: dict[str, tuple[float, int, int]] = {}  # progress, steps and restarts
        self._clocks: dict[str, Clock] = {}

    def names(self) -> list[str]:
        return list(self._all)

    def at(self, value: MetricValue, series: Series) -> dict[str, float]:
        """Each metric at one validation: its value of the same number, or else the latest."""
        found = {}
        for name, shown in self._all.items():
            earlier = [score for tick, score in shown if tick <= value.tick]
            if len(shown) == series.count:
                found[name] = shown[value.number - 1][1]
            elif value.moment and (earlier or len(shown) == 1):
                found[name] = earlier[-1] if earlier else shown[0][1]
        return found

    def early_score(self, event: TraceEvent) -> float | None:
        """Of an extra validation, which is in no series."""
        scores = event["scores"].items()
        ranks = {rank: x for name, x in scores if (rank := self._metric.rank_of(name))}
        return float(ranks[min(ranks)]) if ranks else None

    def add(self, event: TraceEvent, moment: Moment, fold: int | None) -> None:
        scores = {name: float(score) for name, score in event["scores"].items()}
        for name, score in scores.items():
            if name in self._all or len(self._all) < _MOST_NAMES:
                shown = self._all.setdefault(name, [])
                shown[_MOST_VALUES:] = []
                shown.append((moment.tick, score))
        folder = PurePath(event.get("folder") or "").name
        for name, score in scores.items():
            if not name.startswith(event.get("validation_prefix", "")):
                folder = "train"
            elif "validation_prefix" in event:
                folder = ""
            if not (self._metric.may_be_in(name) and (rank := self._metric.rank_of(name, folder))):
                continue
            shape = shape_of(name if "progress" in event else f"{folder} {name}")
            if data_set := event.get("data_set"):
                shape += f" on data set {data_set + 1}"
            kind = FRAMEWORK if "progress" in event else TRACKER
            position = self._position(shape, event, moment)._replace(fold=fold)
            self.series_for(rank, shape, kind).add(
                MetricValue(score, position, 0.0, moment, beside=scores)
            )

    def _position(self, shape: str, event: TraceEvent, moment: Moment) -> Position:
        if "progress" in event:
            last, steps, restarts = self._latest.get(shape, (-1.0, 0, 0))
            restarts += event["progress"] <= last and moment.steps > steps  # another training
            self._latest[shape] = event["progress"], moment.steps, restarts
            return Position(event["progress"], None, event["total"], True, restarts)
        clock = self._clocks.setdefault(shape, Clock())
        epoch, step = event.get("epoch"), event.get("step")
        clock.set(None if epoch is None else float(epoch), None if step is None else float(step))
        return clock.position
