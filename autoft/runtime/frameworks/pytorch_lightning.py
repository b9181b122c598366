"""Lightning under its other name."""

from .lightning import patch_hooks

PATCHES = {"pytorch_lightning.trainer.call": patch_hooks}
