"""What the framework files report of a training: its steps and its metrics."""

from __future__ import annotations

import time

from . import channel
from .report import is_main_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

_STEP_SECONDS = 0.001  # steps that follow each other faster are reported as one
_FREE_VALUES, _VALUE_SECONDS = 200, 0.5

_last_step = 0.0
_stepped = False
_sent: dict[str, tuple[int, float]] = {}  # how often each metric was sent, and when last


def step() -> None:
    """The weights have changed."""
    global _last_step, _stepped
    now, _stepped = time.perf_counter(), True
    if now - _last_step > _STEP_SECONDS and is_main_process():
        channel.send("step")
        _last_step = now


def report_next_step() -> None:
    global _last_step
    _last_step = 0.0


def has_stepped() -> bool:
    return _stepped


def optimizer_step(
    count: int, read: Callable[[], Mapping[str, Iterable[Any]]], mark_weights: Callable[[], None]
) -> None:
    """Reports the settings and the weights at an optimizer's steps 1, 2, 4, 8, ..."""
    if count & (count - 1) == 0 and is_main_process():
        settings = {name: _distinct(values) for name, values in read().items()}
        channel.send("optimizer", step=count, settings=settings)
        if leaves_marks():
            mark_weights()


def leaves_marks() -> bool:
    """Whether a control may be compared with this run; see core/marks.py."""
    return channel.setting("random_state") is not None and is_main_process()


def metrics(source: str, values: Mapping[Any, Any], **place: Any) -> None:
    """Reports the numbers. One that comes at every step is thinned, unless it may be the score."""
    keyword, now, scores = channel.setting("keyword"), time.perf_counter(), {}
    if not keyword or not is_main_process():
        return
    for key, value in values.items():
        name = str(key)[:80]
        count, last = _sent.get(name, (0, 0.0))
        is_due = count < _FREE_VALUES or now - last > _VALUE_SECONDS or "progress" in place
        if (is_due or keyword in name.lower()) and (score := channel.number(value)) is not None:
            scores[name], _sent[name] = score, (count + 1, now)
    if scores:
        channel.send("metrics", source=source, scores=scores, **place)


def _distinct(values: Iterable[Any]) -> list[float]:
    numbers = {channel.number(value) for value in values}
    return sorted(number for number in numbers if isinstance(number, float))[-20:]
