"""Strategies propose points in [-1, 1]^d. Installed as `autoft.strategies`."""

from .gp import GP
from .grid import Grid
from .hazero import HAZero
from .pshe2 import PSHE2
from .uniform import Random

__all__ = ["GP", "PSHE2", "Grid", "HAZero", "Random"]
