"""The user's script: what its options are, and how a trial calls it."""

from autoft.script.command import Launch, prepare
from autoft.script.delivery import write_best_config
from autoft.script.detect import detect_recipe
from autoft.script.program import check_present
from autoft.script.saved import SeenFiles, collect

__all__ = [
    "Launch",
    "SeenFiles",
    "check_present",
    "collect",
    "detect_recipe",
    "prepare",
    "write_best_config",
]
