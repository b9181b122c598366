"""Reads a trial's scores from its output and its files."""

from autoft.metrics.metric import check_metric
from autoft.metrics.reader import Outcome, ScoreReader

__all__ = ["Outcome", "ScoreReader", "check_metric"]
