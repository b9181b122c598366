"""Reads a trial's scores from its output and its files."""

from autoft.outside.scores.reader import Outcome, ScoreReader, check_metric

__all__ = ["Outcome", "ScoreReader", "check_metric"]
