"""Exact values from a framework or a tracker, as the runtime saw them."""

from pathlib import PurePath

from autoft.metrics.events import Event
from autoft.metrics.metric import Metric, shape_of
from autoft.metrics.series import FRAMEWORK, TRACKER, Clock, Place, Source
from autoft.metrics.timeline import Moment


class Logged(Source):
    def __init__(self, name: str, metric: Metric) -> None:
        super().__init__(name)
        self._metric = metric
        self._names: dict[str, None] = {}
        self._clocks: dict[str, Clock] = {}

    def names(self) -> list[str]:
        return list(self._names)

    def early_score(self, event: Event) -> float | None:
        """Of an extra validation, which is in no series."""
        ranks = {
            rank: x for name, x in event["scores"].items() if (rank := self._metric.rank_of(name))
        }
        return float(ranks[min(ranks)]) if ranks else None

    def add(self, event: Event, moment: Moment) -> None:
        self._names.update(dict.fromkeys(event["names"]))
        folder = PurePath(event.get("folder") or "").name
        for name, score in event["scores"].items():
            if not (rank := self._metric.rank_of(name, folder)):
                continue
            shape = shape_of(f"{folder} {name}")
            if data_set := event.get("data_set"):
                shape += f" on data set {data_set + 1}"
            kind = FRAMEWORK if "progress" in event else TRACKER
            series = self.series_for(rank, shape, kind)
            series.add(float(score), self._place(shape, event), moment=moment)

    def _place(self, shape: str, event: Event) -> Place:
        if "progress" in event:
            return Place(event["progress"], None, event["total"], sharp=True)
        clock = self._clocks.setdefault(shape, Clock())
        epoch, step = event.get("epoch"), event.get("step")
        clock.set(None if epoch is None else float(epoch), None if step is None else float(step))
        return clock.place
