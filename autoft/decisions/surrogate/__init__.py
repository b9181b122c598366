"""The model of final scores that `gp`, `earlystop` and the report share. It needs numpy alone."""

from .model import Model, Surrogate
from .shares import importance

__all__ = ["Model", "Surrogate", "importance"]
