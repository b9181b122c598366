"""A program that starts after the training may read the user's earlier model, and score that.

The training saved where autoft's flag told it, and the program knows only the usual folder.
"""

from __future__ import annotations

import os
import sys

from .. import channel
from .old_state import WEIGHTS, is_users
from .policy import is_inside
from .view import Spot

_model = os.path.join(os.environ.get("AUTOFT_TRIAL_DIR", os.devnull), "model")
_names = {name for _, _, names in os.walk(_model) for name in names}  # before this process began
_saved = {name for name in _names if name.endswith(WEIGHTS)}
_saved = _saved or {name for name in _names if not name.endswith((".json", ".yaml", ".py"))}
_has_read_own = False


def on_read(spot: Spot) -> None:
    global _has_read_own
    if not _saved or _has_read_own or "--multiprocessing-fork" in getattr(sys, "orig_argv", []):
        return
    if is_inside(spot.path, _model):
        _has_read_own = True
        channel.send("read_model", users="")
    elif os.path.basename(spot.path) in _saved and is_users(spot) and os.path.isfile(spot.path):
        channel.send("read_model", users=spot.path)
