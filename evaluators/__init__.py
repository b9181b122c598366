"""Evaluators decide how each point is trained. Installed as `autoft.evaluators`."""

from .fulltrail import FullTrail
from .populationbased import PopulationBased

__all__ = ["FullTrail", "PopulationBased"]
