"""The lines that `autoft.report` writes."""

import json
import math
import re
from contextlib import suppress

from autoft.core.errors import InputError
from autoft.metrics.metric import Metric, Rank
from autoft.metrics.series import REPORT, MetricValue, Position, Source
from autoft.metrics.terminal import Lines
from autoft.metrics.trace import Trace

_MARK = b"[autoft.report] "
_LINE = re.compile(re.escape(_MARK) + rb"(\{[^\r\n]*)")


class Reports(Source):
    def __init__(self, metric: Metric | None, trace: Trace) -> None:
        super().__init__("autoft.report")
        self.metric, self._trace = metric, trace
        self.chosen: str | None = None  # the name in use, empty for a score without one
        self.final: float | None = None
        self.returned: dict[str, float] | None = None  # by a function, besides `final`
        self._lines = Lines()
        self._names: list[str] = []

    def feed(self, data: bytes) -> None:
        for found in _LINE.finditer(self._lines.whole(data)):
            scores: dict[str, float] = {}
            with suppress(ValueError, TypeError, LookupError, AttributeError):  # a garbled line
                message = json.JSONDecoder().raw_decode(found[1].decode(errors="replace"))[0]
                if "final" in message:
                    self.final = float(message["final"])
                    continue
                progress, total = (_finite(message.get(key)) for key in ("progress", "total"))
                scores = {name: float(score) for name, score in message["scores"].items()}
            if scores and message.get("returned") and (self.metric or "" in scores):
                if (name := self._choose(list(scores))) is not None:
                    self.final, self.returned = scores.pop(name), scores
            elif scores and (name := self._choose(list(scores))) is not None:
                self.chosen = name
                position, beside = (
                    Position(None, progress, total),
                    {n: x for n, x in scores.items() if n},
                )
                value = MetricValue(scores[name], position, moment=self._trace.now(), beside=beside)
                self.series_for(Rank(), "report", REPORT).add(value)

    def names(self) -> list[str]:
        return self._names

    def _choose(self, names: list[str]) -> str | None:
        self._names = list(dict.fromkeys(self._names + names))[:100]
        if self.metric:
            ranks = {n: r for n in names if (r := self.metric.rank_of(n)) and not r.qualified}
            if ranks:
                return min(ranks, key=ranks.__getitem__)
        if "" in self._names or self.metric:
            return "" if "" in names else None
        if len(self._names) > 1:
            raise InputError(
                f"the script reports {', '.join(self._names)}; say with --metric which is the score"
            )
        return names[0]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
