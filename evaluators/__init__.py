"""Evaluators decide how each point is trained. Installed as `autoft.evaluators`."""

from .fulltrail import FullTrail

__all__ = ["FullTrail"]
