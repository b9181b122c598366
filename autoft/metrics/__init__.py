"""Reads a trial's scores from its output and its files."""

from autoft.metrics.metric import check_metric
from autoft.metrics.observer import Observer, names_shown, read_again, read_under_twin, with_outcome
from autoft.metrics.reader import Outcome, ScoreReader

__all__ = [
    "Observer",
    "Outcome",
    "ScoreReader",
    "check_metric",
    "names_shown",
    "read_again",
    "read_under_twin",
    "with_outcome",
]
