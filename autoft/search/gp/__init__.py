"""The model of final scores that `gp` and `earlystop` share."""

from .model import Model, Surrogate

__all__ = ["Model", "Surrogate"]
