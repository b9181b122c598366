"""Reads a trial's scores from its output and its files."""

from autoft.outside.scores.metric import check_metric
from autoft.outside.scores.reader import Outcome, ScoreReader

__all__ = ["Outcome", "ScoreReader", "check_metric"]
