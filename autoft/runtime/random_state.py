"""Starts a script's random generators from a known state, so that a control can repeat it.

Each trial has another, and a script's own seed replaces it: the script cannot tell.
"""

from __future__ import annotations

import os

from . import channel, patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTER = ".processes"  # in the trial's folder; a byte for each process that has got a seed


def start() -> None:
    first = channel.setting("random_state")
    if first is None:
        return
    seed = (first + 1_000_003 * _process_number()) % 2**32

    def set_seed(module: Any) -> None:
        (getattr(module, "manual_seed", None) or module.seed)(seed)

    for name in ("random", "numpy.random", "torch"):
        patching.after_import(name, set_seed)


def _process_number() -> int:
    """Two processes of a trial must not draw the same."""
    if "AUTOFT_TRIAL_DIR" not in os.environ:
        return 0
    with open(os.path.join(os.environ["AUTOFT_TRIAL_DIR"], COUNTER), "ab", buffering=0) as file:
        file.write(b".")
        return file.tell()
