"""Strategies propose points in [-1, 1]^d. Installed as `autoft.strategies`."""

from .uniform import Random

__all__ = ["Random"]
