"""Reports the user's weights that the script loads, and the files that it reads and saves anew.

autoft/isolation/old_state.py decides what follows.
"""

from __future__ import annotations

import os
from io import FileIO
from stat import S_ISREG

from .. import channel
from . import current
from .policy import OWN, USERS
from .view import RESOLVED, Spot, mode_of

_NO_DIGITS = dict.fromkeys(b"0123456789")
_MOST_REMEMBERED, _MOST_REPORTED = 100_000, 50
_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".tar", ".pkl", ".h5", ".keras")
WEIGHTS = (*_CHECKPOINTS, ".bin", ".safetensors")  # libraries look for these by themselves
_TABLES = (".csv", ".tsv", ".jsonl")
_stat = os.stat
_looked_for: set[str] = set()
_reported: set[str] = set()
_read: dict[str, str] = {}  # by the path without its numbers, since epoch_4.pt follows epoch_3.pt


def on_look(path: str) -> None:
    """For os.path.exists and the like."""
    if path.endswith(_CHECKPOINTS) and len(_looked_for) < _MOST_REPORTED and current.view:
        try:
            _looked_for.add(current.view.find(current.absolute(path)).path)
        except OSError:  # a loop of links, on which lstat would not fail
            return


def on_read(spot: Spot) -> None:
    if len(_read) < _MOST_REMEMBERED and is_users(spot):
        shape = spot.path.translate(_NO_DIGITS)
        if shape not in _read and S_ISREG(mode_of(spot.place)):
            _read[shape] = spot.path
            if spot.path.endswith(WEIGHTS) and len(_reported) < _MOST_REPORTED:
                _reported.add(spot.path)
                channel.send("loaded", path=spot.path, looked_for=spot.path in _looked_for)


def on_write(place: str) -> None:
    if current.view:
        path = current.view.users_name(place)
        if read := _read.pop(path.translate(_NO_DIGITS), None):
            lines = count_lines(place) if read == path and path.endswith(_TABLES) else 0
            channel.send("rewritten", read=read, written=path, place=place, lines=lines)


def count_lines(path: str) -> int:
    """Of a log that the script is about to add to."""
    try:
        spot = current.view.find(path).place if current.view else path
        with FileIO(spot) as file:
            return sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(1 << 20), b""))
    except OSError:
        return 0


def is_users(spot: Spot) -> bool:
    if spot.owner != OWN:
        return spot.owner == USERS
    try:  # a copy that is made ahead keeps its time
        times = {_stat(path, dir_fd=RESOLVED).st_mtime_ns for path in (spot.path, spot.place)}
    except OSError:
        return False
    return len(times) == 1
