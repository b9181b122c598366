"""The model of final scores that `gp`, `earlystop` and the report share. It needs numpy alone."""

from .importance import importance
from .model import Model, Surrogate

__all__ = ["Model", "Surrogate", "importance"]
