"""Names a state of a model's weights by its content, and finds those states in saved files.

A name is the same in every process. A file is recognized also in shards, and in half precision.
"""

from __future__ import annotations

import os
import time

from . import channel, files, training
from .report import is_main_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Digest = tuple[tuple[int, ...], int]  # a tensor's shape, and a sum over its bits
    # For each tensor its sum as it is; with True, also its sums in lower precisions.
    Sums = Callable[[Sequence[Any], bool], list[list[int]]]

VALUES = 1 << 16  # of each tensor. A step of 1e-7 in bfloat16 changes about one in a thousand
_TENSORS = 8
_FREE_SNAPSHOTS, _SNAPSHOT_SHARE = 200, 0.005  # later ones must fit in this share of the time
_MOST_STATES = 2000

_began = time.perf_counter()
_snapshots, _seconds = 0, 0.0
_states: dict[int, list[set[Digest]]] = {}  # for each sampled tensor, its digests
_shapes: set[tuple[int, ...]] = set()
_shards: dict[str, set[Digest]] = {}  # the files of one folder that hold no whole state yet


def report(why: str, model: Any, tensors: Sequence[Any], sums: Sums) -> int | None:
    """Reports which state a model is in."""
    global _snapshots, _seconds
    if not tensors or not is_main_process():
        return None
    now, name, build = time.perf_counter(), None, None
    if _snapshots < _FREE_SNAPSHOTS or _seconds < _SNAPSHOT_SHARE * (now - _began):
        sample = _sample(tensors)
        shapes = [tuple(tensor.shape) for tensor in sample]
        found = sums(sample, True)
        name, build = hash(tuple(each[0] for each in found)), hash(tuple(shapes))
        _states.pop(name, None)  # the latest comes last
        _states[name] = [{(shape, x) for x in each} for shape, each in zip(shapes, found)]
        if len(_states) > _MOST_STATES:
            del _states[next(iter(_states))]
        _shapes.update(shapes)
        _snapshots, _seconds = _snapshots + 1, _seconds + time.perf_counter() - now
    channel.let_output_pass()
    channel.send("weights", why=why, number=name, build=build, model=id(model))
    training.report_next_step()
    return name


def mark(tensors: Sequence[Any], sums: Sums, on_gpu: bool) -> None:
    if tensors:
        number = hash(tuple(each[0] for each in sums(_sample(tensors), False)))
        channel.send("mark", kind="weights", number=number, on_gpu=on_gpu)


def _sample(tensors: Sequence[Any]) -> Sequence[Any]:
    matrices = [tensor for tensor in tensors if len(tensor.shape) > 1] or tensors
    return matrices[:: -len(matrices) // _TENSORS]  # from the head, which always trains


def saved(file: Any, tensors: Iterable[Any], sums: Sums) -> None:
    """A library has saved these. With no path, they are in a buffer and go to the next file."""
    known = [tensor for tensor in tensors if tuple(tensor.shape) in _shapes]
    digests = {(tuple(t.shape), each[0]) for t, each in zip(known, sums(known, False))}
    path, states, parts = files.own_path(file), _states_among(digests), []
    if path and digests and not states:
        for other in [p for p in _shards if os.path.dirname(p) != os.path.dirname(path)]:
            del _shards[other]
        _shards[path] = digests
        states, parts = _states_among(set().union(*_shards.values())), list(_shards)[-20:]
    if states:
        _shards.clear()
    for each in parts if states and parts else [path]:
        channel.send("saved", path=each, states=states)


def _states_among(digests: set[Digest]) -> list[int]:
    return [name for name, sample in _states.items() if all(digests & s for s in sample)][-50:]
