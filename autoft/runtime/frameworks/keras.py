"""Keras: each epoch's metrics, the steps and rates, and which epoch's weights are saved."""

from __future__ import annotations

import os
import sys
from typing import Any

from .. import channel, files, training, weights
from ..patching import wrap

TESTED = "keras 3.16"
_steps = 0


def _sums(variables: Any, _: bool) -> list[list[int]]:
    """Keras tells which model it saves, so no other precision needs to be recognized."""
    flat = [variable.numpy().reshape(-1) for variable in variables]
    parts = [values[:: max(len(values) // weights.VALUES, 1)] for values in flat]
    return [[int(part.astype("float32").view("int32").sum(dtype="int64"))] for part in parts]


def _after_batch(callbacks: Any, *_: Any, **__: Any) -> None:
    global _steps
    _steps += 1
    training.step()
    if sys.modules["keras"].backend.backend() != "jax":  # JAX keeps its variables elsewhere in fit
        model = callbacks.model
        on_gpu = bool(os.environ.get("CUDA_VISIBLE_DEVICES"))
        training.optimizer_step(
            _steps,
            lambda: {"lr": [float(model.optimizer.learning_rate)]},
            lambda: weights.mark(model.trainable_weights, _sums, on_gpu),
        )


def _before_epoch_end(callbacks: Any, epoch: int, logs: Any = None) -> None:
    weights.report("eval", callbacks.model, callbacks.model.trainable_weights, _sums)
    training.metrics(
        "Keras",
        logs or {},
        progress=epoch + 1,
        total=callbacks.params.get("epochs"),
        validation_prefix="val_",
    )


def _after_save(_: Any, model: Any, filepath: Any, *__: Any, **___: Any) -> None:
    state = weights.report("state_dict", model, model.trainable_weights, _sums)
    channel.send("saved", path=files.own_path(filepath), states=[] if state is None else [state])


def _patch(keras: Any) -> None:
    wrap(keras.callbacks.CallbackList, "on_train_batch_end", _after_batch)
    wrap(keras.callbacks.CallbackList, "on_epoch_end", _before_epoch_end)
    wrap(keras.Model, "save", after=_after_save)
    wrap(keras.Model, "save_weights", after=_after_save)
    wrap(keras.models, "save_model", after=_after_save)
    wrap(keras.saving, "save_model", after=_after_save)


PATCHES = {"keras": _patch}
