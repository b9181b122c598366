"""`autoft.report`: one marked line on standard output for each validation."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import SupportsFloat


def report(
    score: SupportsFloat | None = None,
    /,
    *,
    progress: SupportsFloat | None = None,
    total: SupportsFloat | None = None,
    **named: SupportsFloat,
) -> None:
    """Tell the search of one validation, as in `report(val_loss=x)`.

    Args:
        score: A score without a name, which needs `--mode`.
        progress: The number of epochs or steps done.
        total: That number at the end of the training.
        **named: Scores by name. With several, `--metric` picks one.
    """
    if score is None and not named:
        raise TypeError("report() needs a score, as in autoft.report(val_loss=0.25)")
    send(named if score is None else {"": score, **named}, progress, total)


def report_final_result(score: SupportsFloat) -> None:
    """Give the trial's score, of which higher is better."""
    _write({"final": _number(score)})


def send(
    scores: Mapping[str, SupportsFloat], progress: SupportsFloat | None, total: SupportsFloat | None
) -> None:
    message: dict[str, object] = {"scores": {name: _number(x) for name, x in scores.items()}}
    for key, value in (("progress", progress), ("total", total)):
        if value is not None:
            message[key] = _number(value)
    _write(message)


def send_returned(scores: Mapping[str, float]) -> None:
    """What a tuned function has returned. A bare number has the empty name."""
    _write({"scores": dict(scores), "returned": True})


def is_main_process() -> bool:
    """False in all processes of a distributed training but one."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    # MPI's and Slurm's ranks are not asked: they may be those of the search itself.
    return os.environ.get("RANK", os.environ.get("LOCAL_RANK", "0")) in ("0", "-1", "")


def _number(value: SupportsFloat) -> float:
    return float(value.item() if hasattr(value, "item") else value)


def _write(message: dict[str, object]) -> None:
    if "AUTOFT_TRIAL" in os.environ and is_main_process():
        import json

        # One write, past Python's buffers and any redirection of sys.stdout.
        os.write(1, f"[autoft.report] {json.dumps(message)}\n".encode())
