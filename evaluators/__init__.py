"""Evaluators decide how each point is trained. Installed as `autoft.evaluators`."""

from .earlystop import EarlyStop
from .fulltrail import FullTrail
from .populationbased import PopulationBased

__all__ = ["EarlyStop", "FullTrail", "PopulationBased"]
