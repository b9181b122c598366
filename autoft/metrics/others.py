"""The other metrics that a script shows, at the point that its score belongs to."""

import math
import re
from collections.abc import Iterable, Mapping

from autoft.metrics.metric import Metric, pairs_in
from autoft.metrics.series import MetricValue, Series

MOST = 40
_COUNTERS = re.compile(
    r"(\w+ )?(global_)?(ep|epochs?|steps?|iter|iteration|fold|batch|seed|rank|line)", re.I
)
_NO_METRICS = re.compile(r"wandb:|\[autoft|Namespace\(|Warning|\.py:\d|%\|")


def other_metrics(
    value: MetricValue,
    series: Series,
    candidates: list[Series],
    tracked: Mapping[str, float],
    last_lines: list[str],
) -> dict[str, float]:
    """From the score's own line, row or call first, then from the lines around it."""
    found = value.row
    for other in candidates:  # the same validation in another source, such as a CSV file
        if other.source != series.source and other.count == series.count:
            twins = [twin for twin in other.values if twin.number == value.number]
            found = (twins[0].row if twins and twins[0].equals(value) else {}) | found
    found = {**_around(value, series), **tracked, **found}
    # What is shown once, after the training, such as a latency, holds for the trial as a whole.
    second = series.values[1].lines.number if len(series.values) > 1 else 0
    each_time = _pairs(line for number, line in series.values[0].lines.after if number < second)
    closing = {name: x for name, x in _pairs(last_lines).items() if name not in each_time}
    found |= {name: x for name, x in closing.items() if name not in found}
    usable = [(n, x) for n, x in found.items() if math.isfinite(x) and not _COUNTERS.fullmatch(n)]
    return dict(usable[-MOST:])


def last_value_of(name: str, lines: list[str]) -> float | None:
    """For a metric that the user has named, wherever it stands."""
    metric = Metric(name)
    mentions = (metric.find(line) for line in reversed(lines) if metric.may_be_in(line))
    return next((seen[0].score for seen in mentions if seen and math.isfinite(seen[0].score)), None)


def names_beside(series: Series) -> list[str]:
    """Those that are shown with the first validation, and have another value than it."""
    first = series.values[0]
    second = series.values[1].lines.number if len(series.values) > 1 else math.inf
    near = [line for number, line in (*first.lines.before, *first.lines.after) if number < second]
    pairs = _pairs(near) | first.row
    return [name for name, score in pairs.items() if abs(score - first.score) > first.tolerance]


def _around(value: MetricValue, series: Series) -> dict[str, float]:
    """A name that first comes above the score belongs to the next score; others to the last."""
    at = series.values.index(value) if value in series.values else len(series.values) - 1
    earlier = series.values[at - 1].lines.number if at else -1
    later = series.values[at + 1].lines.number if at + 1 < len(series.values) else math.inf
    above = _pairs(line for number, line in value.lines.before if number > earlier)
    below = _pairs(reversed([line for number, line in value.lines.after if number < later]))
    comes_first = _pairs(line for _, line in series.values[0].lines.before)
    above = {name: x for name, x in above.items() if name in comes_first}
    return {name: x for name, x in below.items() if name not in comes_first} | above


def _pairs(lines: Iterable[str]) -> dict[str, float]:
    """A later line wins."""
    found: dict[str, float] = {}
    for line in lines:
        if not _NO_METRICS.search(line):
            found |= pairs_in(line, may_be_prose=True)
    return found
