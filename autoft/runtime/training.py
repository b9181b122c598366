"""What the framework files report of a training: its steps, its metrics and its weights."""

from __future__ import annotations

import time

from . import channel, files
from .report import is_main_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any

_STEP_SECONDS = 0.001  # steps that follow each other faster are reported as one
_FREE_VALUES, _VALUE_SECONDS = 200, 0.5
_SAMPLED_TENSORS = 8
_SAMPLED_VALUES = 16
_FREE_SNAPSHOTS = 200  # later ones must fit in a share of the time
_SNAPSHOT_SHARE = 0.005

_began = time.perf_counter()
_last_step = 0.0
_stepped = False
_snapshot_seconds = 0.0
_snapshots: dict[frozenset[int], int] = {}  # the fingerprints of some tensors, and their number
_shapes: set[tuple[int, ...]] = set()
_sent: dict[str, tuple[int, float]] = {}  # how often each metric was sent, and when last


def step() -> None:
    """The weights have changed."""
    global _last_step, _stepped
    now, _stepped = time.perf_counter(), True
    if now - _last_step > _STEP_SECONDS and is_main_process():
        channel.send("step")
        _last_step = now


def has_stepped() -> bool:
    return _stepped


def optimizer_settings(count: int, read: Callable[[], Mapping[str, Iterable[Any]]]) -> None:
    """Reports the rates in use at an optimizer's steps 1, 2, 4, 8, ..."""
    if count & (count - 1) == 0 and is_main_process():
        settings = {name: _distinct(values) for name, values in read().items()}
        channel.send("optimizer", step=count, settings=settings)


def metrics(source: str, values: Mapping[Any, Any], **place: Any) -> None:
    """Reports the numbers. One that comes at every step is thinned, unless it may be the score."""
    needle, now, scores = channel.setting("needle"), time.perf_counter(), {}
    if not needle or not is_main_process():
        return
    for key, value in values.items():
        name = str(key)[:80]
        count, last = _sent.get(name, (0, 0.0))
        is_due = count < _FREE_VALUES or now - last > _VALUE_SECONDS or "progress" in place
        if (is_due or needle in name.lower()) and (score := channel.number(value)) is not None:
            scores[name], _sent[name] = score, (count + 1, now)
    if scores:
        channel.send("metrics", source=source, scores=scores, **place)


def weights(
    why: str, model: Any, tensors: Sequence[Any], as_array: Callable[[Any], Any]
) -> int | None:
    """Reports which state a model is in. Equal weights get the same number."""
    global _snapshot_seconds, _last_step
    if not tensors or not is_main_process():
        return None
    now, number, build = time.perf_counter(), None, None
    affordable = _snapshot_seconds < _SNAPSHOT_SHARE * (now - _began)
    if len(_snapshots) < _FREE_SNAPSHOTS or affordable:
        stride = -(-len(tensors) // _SAMPLED_TENSORS)
        sample = [as_array(tensor) for tensor in tensors[::-stride]]  # the head always trains
        _shapes.update(tuple(array.shape) for array in sample)
        number = _snapshots.setdefault(frozenset(map(_fingerprint, sample)), len(_snapshots))
        build = hash(tuple((tuple(array.shape), str(array.dtype)) for array in sample))
        _snapshot_seconds += time.perf_counter() - now
    channel.let_output_pass()
    channel.send("weights", why=why, number=number, build=build, model=id(model))
    _last_step = 0.0
    return number


def states_among(tensors: Iterable[Any]) -> list[int]:
    """The numbers of the reported states whose weights are among these tensors."""
    found = {_fingerprint(tensor) for tensor in tensors if tuple(tensor.shape) in _shapes}
    return [number for sample, number in _snapshots.items() if sample <= found][-50:]


def saved(file: Any, states: list[int]) -> None:
    """A library has saved a model. With no path, it is in a buffer and goes to the next file."""
    channel.send("saved", path=files.absolute(file), states=states)


def _fingerprint(array: Any) -> int:
    flat = array.reshape(-1)
    values = flat[:: max(len(flat) // _SAMPLED_VALUES, 1)].tolist()
    return hash((tuple(array.shape), repr(values)))


def _distinct(values: Iterable[Any]) -> list[float]:
    numbers = {channel.number(value) for value in values}
    return sorted(number for number in numbers if isinstance(number, float))[-20:]
