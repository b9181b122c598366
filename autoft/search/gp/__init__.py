"""The model of final scores that `gp`, `earlystop` and the report share."""

from .importance import importance
from .model import Model, Surrogate

__all__ = ["Model", "Surrogate", "importance"]
