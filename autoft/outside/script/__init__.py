"""The user's script: what its options are, and how a trial calls it."""

from autoft.outside.script.launch import Launch, collect, prepare, write_best_config
from autoft.outside.script.learning import learn
from autoft.outside.script.program import check_present

__all__ = ["Launch", "check_present", "collect", "learn", "prepare", "write_best_config"]
