"""Starts a script's random generators from a known state, so that a control can repeat it.

Each trial has another, and a script's own seed replaces it: the script cannot tell.
"""

from __future__ import annotations

import os

from . import channel, patching

COUNTER = ".processes"  # in the trial's folder; a byte for each Python process so far


def start() -> None:
    first = channel.setting("random_state")
    if first is None or "AUTOFT_TRIAL_DIR" not in os.environ:
        return
    with open(os.path.join(os.environ["AUTOFT_TRIAL_DIR"], COUNTER), "ab", buffering=0) as file:
        file.write(b".")
        state = (first + 1_000_003 * file.tell()) % 2**32  # two processes must not draw the same
    patching.after_import("random", lambda module: module.seed(state))
    patching.after_import("numpy.random", lambda module: module.seed(state))
    patching.after_import("torch", lambda module: module.manual_seed(state))
