"""Strategies propose points in [-1, 1]^d. Installed as `autoft.strategies`."""

from .hazero import HAZero
from .pshe2 import PSHE2
from .uniform import Random

__all__ = ["PSHE2", "HAZero", "Random"]
