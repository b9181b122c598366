"""Weights & Biases: the values given to `log`."""

from __future__ import annotations

from typing import Any

from .. import channel, training
from ..patching import wrap


def _flat(data: Any, prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, value in data.items():
        if isinstance(value, dict):
            values.update(_flat(value, f"{prefix}{name}."))
        else:
            values[f"{prefix}{name}"] = value
    return values


def _on_log(data: Any, step: Any = None, *_: Any, **__: Any) -> None:
    epoch = channel.number(data.get("epoch"))
    training.metrics("wandb", _flat(data), step=channel.number(step), epoch=epoch)


def _patch(wandb: Any) -> None:
    def after_init(run: Any, *_: Any, **__: Any) -> None:
        if getattr(run.log, "__func__", None) is not wandb.sdk.wandb_run.Run.log:
            # a disabled run has a `log` of its own, which does nothing
            wrap(run, "log", _on_log)
            wandb.log = run.log

    wrap(wandb.sdk.wandb_run.Run, "log", lambda _, *args, **named: _on_log(*args, **named))
    wrap(wandb, "init", after=after_init)


PATCHES = {"wandb": _patch}
