"""Weights & Biases: the values given to `log`, and one run for each trial."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from .. import channel, trackers, training
from ..patching import replace, wrap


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


def _trial_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `init` that make the run this trial's own."""

    def setting(name: str, variable: str) -> Any:
        return given.get(name) or os.environ.get(variable)

    settings = {
        "name": trackers.run_name(setting("name", "WANDB_NAME")),
        "group": setting("group", "WANDB_RUN_GROUP") or os.environ[trackers.GROUP],
    }
    if run_id := setting("id", "WANDB_RUN_ID"):  # all trials would write into that one run
        launch = re.sub(r"\W", "-", os.environ["AUTOFT_MARKER"])
        settings.update(id=f"{run_id}-{launch}", resume="allow")
    if not os.path.isabs(setting("dir", "WANDB_DIR") or ""):
        settings["dir"] = os.environ["AUTOFT_TRIAL_DIR"]
    return settings


def _with_own_run(init: Any, *args: Any, **kwargs: Any) -> Any:
    if trackers.GROUP not in os.environ:
        return init(*args, **{**kwargs, "mode": "disabled"})
    run = init(*args, **{**kwargs, **_trial_settings(kwargs)})
    trackers.close_on_stop(_close)
    return run


def _close() -> None:
    if run := sys.modules["wandb"].run:
        run.summary["autoft_state"] = "stopped"
        run.finish()


def _patch(wandb: Any) -> None:
    def after_init(run: Any, *_: Any, **__: Any) -> None:
        if getattr(run.log, "__func__", None) is not wandb.sdk.wandb_run.Run.log:
            # a disabled run has a `log` of its own, which does nothing
            wrap(run, "log", _on_log)
            wandb.log = run.log

    wrap(wandb.sdk.wandb_run.Run, "log", lambda _, *args, **named: _on_log(*args, **named))
    replace(wandb, "init", _with_own_run)
    wrap(wandb, "init", after=after_init)


TESTED = "wandb 0.32"
PATCHES = {"wandb": _patch}
