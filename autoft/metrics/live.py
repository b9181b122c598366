"""The readings that early stopping gets while a trial runs."""

import math
import time

from autoft.core.vocabulary import RECAP, TRAINING
from autoft.metrics.series import FILE, OUTPUT, MetricValue, Series

_GRACE = 1.0  # seconds that a file's first value waits for the output to show it too


class LiveCurve:
    """Follows one series. If another turns out to be the score's, the curve starts again."""

    def __init__(self) -> None:
        self.series: Series | None = None
        self._given: list[MetricValue] = []  # the first and the last value that were handed out
        self._first_in_file = math.inf

    @property
    def has_begun(self) -> bool:
        return bool(self._given)

    def consider(self, series: Series | None, in_bar: bool, at_end: bool = False) -> None:
        """`in_bar`: a progress bar shows the metric, so the output will never have it exactly."""
        current = self.series
        if series is None or at_end or self._is_ready(series, in_bar):
            same_name = current and series and series.rank == current.rank
            other_source = current and series and series.source != current.source
            if same_name and other_source and series and series.kind >= OUTPUT and self._given:
                return  # it would only repeat the validations that were handed out
            self.series = series

    def news(self) -> tuple[list[MetricValue], bool]:
        """The values not yet handed out, and whether they replace those that were."""
        if self.series is None:
            return [], False
        trained = [v for v in self.series.values[:3] if v.progress != 0] if self._given else []
        restarts = bool(trained) and not _is_same(trained[0], self._given[0])
        values = self.series.after(0 if restarts or not self._given else self._given[-1].number)
        if values:
            self._given = [values[0] if restarts or not self._given else self._given[0], values[-1]]
        return values, restarts

    def _is_ready(self, series: Series, in_bar: bool) -> bool:
        if series.rank.split == RECAP:
            return False
        if series.rank.split == TRAINING:  # a whole epoch has shown nothing better
            return series.values[0].progress != series.values[-1].progress
        if series.kind != FILE:
            return True
        if series.position.done is None and series.count < 2:
            return False
        self._first_in_file = min(self._first_in_file, time.monotonic())
        waited = time.monotonic() - self._first_in_file
        return in_bar or waited >= (_GRACE if series.count < 2 else _GRACE / 20)


def _is_same(one: MetricValue, other: MetricValue) -> bool:
    return one.equals(other) or (math.isnan(one.score) and math.isnan(other.score))
