"""Reports the user's files that the script reads and then saves anew: they may be an old run's.

autoft/isolation/old_state.py decides what follows.
"""

from __future__ import annotations

import os

from .. import channel
from . import current
from .policy import OWN, USERS
from .view import RESOLVED, Spot

_NO_DIGITS = dict.fromkeys(b"0123456789")
_MOST_REMEMBERED, _LATEST = 100_000, 20
_stat = os.stat
_read: dict[str, str] = {}  # by the path without its numbers, since epoch_4.pt follows epoch_3.pt


def on_read(spot: Spot) -> None:
    if len(_read) < _MOST_REMEMBERED and _is_users(spot):
        shape = spot.path.translate(_NO_DIGITS)
        if shape not in _read and os.path.isfile(spot.path):
            _read[shape] = spot.path


def on_write(place: str) -> None:
    if current.view:
        path = current.view.users_name(place)
        if read := _read.pop(path.translate(_NO_DIGITS), None):
            channel.send("rewritten", read=read, written=path)


def on_optimizer_load() -> None:
    channel.send("optimizer_loaded", read=list(_read.values())[-_LATEST:])


def _is_users(spot: Spot) -> bool:
    if spot.owner != OWN:
        return spot.owner == USERS
    try:  # a copy that is made ahead keeps its time
        times = {_stat(path, dir_fd=RESOLVED).st_mtime_ns for path in (spot.path, spot.place)}
    except OSError:
        return False
    return len(times) == 1
