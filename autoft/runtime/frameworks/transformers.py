"""The Hugging Face Trainer: each evaluation with its data set, and extra ones if it has few."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

from .. import channel, files, snapshot, training, validation
from ..patching import wrap
from .huggingface_hub import skip_push

TESTED = "transformers 5.27"
_other_sets: list[Any] = []  # those that were evaluated, kept so that their ids stay apart
_evaluating = 0  # 0 for the Trainer's own validation set, else a place in that list from 1
_evaluated_at: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_own_set: list[Any] = []  # of the Trainer that trains, or trained last
_place = {"progress": 0.0, "total": 0.0}
snapshot.trust("transformers", "trl", "peft")


def _before_train(trainer: Any, *_: Any, **__: Any) -> None:
    _own_set[:] = [trainer.eval_dataset]


def _note_data_set(trainer: Any, eval_dataset: Any = None, *_: Any, **__: Any) -> None:
    global _evaluating
    data = trainer.eval_dataset if eval_dataset is None else eval_dataset
    if isinstance(data, str):
        data = trainer.eval_dataset[data]
    own = _own_set[0] if _own_set else trainer.eval_dataset
    if data is own or (isinstance(own, dict) and any(data is part for part in own.values())):
        _evaluating = 0
        return
    if not any(data is seen for seen in _other_sets):
        _other_sets.append(data)
    _evaluating = next(place for place, seen in enumerate(_other_sets, 1) if seen is data)


def _report(metrics: dict[str, Any], state: Any, **more: Any) -> None:
    if state.global_step:  # else it may be a second Trainer, made only to evaluate
        _place["progress"] = float(state.epoch)
        _place["total"] = round(state.epoch * state.max_steps / state.global_step, 9)
    training.metrics("the Trainer", metrics, **_place, **more)


def _before_log(handler: Any, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
    if any(name.endswith("_runtime") and name != "train_runtime" for name in logs):
        if not _evaluating:
            _evaluated_at[handler] = state.global_step
        _report(logs, state, data_set=_evaluating)


def _can_validate(trainer: Any) -> bool:
    """Several processes would have to evaluate in step, and one error would hang them."""
    data, args = trainer.eval_dataset, trainer.args
    wanted = str(channel.setting("metric")).lower().startswith("eval")
    alone = args.world_size == 1 and validation.can_hide(args.device) and not args.deepspeed
    return wanted and alone and hasattr(data, "__len__") and not isinstance(data, dict)


def _validate(trainer: Any, choose: Callable[[], Any]) -> dict[str, Any]:
    """Not `evaluate`, which the user's callbacks, patience and best checkpoint would see."""

    def validate() -> dict[str, Any]:
        if (data := choose()) is None:
            return {}
        args = trainer.args
        trainer.callback_handler.callbacks = []
        # What a worker process does would not be seen.
        args.dataloader_num_workers, args.dataloader_persistent_workers = 0, False
        args.dataloader_prefetch_factor = args.dataloader_multiprocessing_context = None
        only_loss = True if trainer.compute_metrics is None else None
        loader = trainer.get_eval_dataloader(data)
        metrics = trainer.evaluation_loop(loader, "Evaluation", only_loss).metrics
        trainer.log(metrics)  # TRL adds its own metrics here
        logged = trainer.state.log_history[-1]
        return {name: value for name, value in logged.items() if name.startswith("eval")}

    unused = {"callbacks": trainer.callback_handler.callbacks}
    if trainer.train_dataset is not trainer.eval_dataset:
        unused["train_dataset"] = trainer.train_dataset
    return validation.without_a_trace(validate, [trainer], unused)


def _own_validations(trainer: Any) -> float:
    args, state = trainer.args, trainer.state
    strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
    if strategy == "steps":
        return float(-(-state.max_steps // state.eval_steps))
    return float(state.num_train_epochs) if strategy == "epoch" else 0.0


def _after_step(_: Any, trainer: Any, *__: Any, **___: Any) -> None:
    args, state = trainer.args, trainer.state
    if not validation.is_due(state.global_step, state.max_steps, _own_validations(trainer)):
        return
    if not _can_validate(trainer) or getattr(args, "predict_with_generate", False):
        return
    if _evaluated_at.get(trainer) == state.global_step:  # an epoch's end calls this again
        return
    _evaluated_at[trainer] = state.global_step
    if metrics := _validate(trainer, lambda: _part_to_validate(trainer)):
        _report(metrics, state, early=True)


def _part_to_validate(trainer: Any) -> Any:
    data, state = trainer.eval_dataset, trainer.state
    seen = len(trainer.train_dataset) * state.epoch * state.max_steps / state.global_step
    count = min(len(data), round(validation.EXAMPLES_SHARE * seen))
    if count < min(len(data), validation.LEAST_EXAMPLES):
        return None
    rows = [row * len(data) // count for row in range(count)]  # the set may be sorted
    subset = sys.modules["torch.utils.data"].Subset
    return data.select(rows) if hasattr(data, "select") else subset(data, rows)


def _after_train(_: Any, trainer: Any, *__: Any, **___: Any) -> None:
    """Older Trainers may train on after their last evaluation, and leave a model with no score."""
    _report({}, trainer.state)
    last = _evaluated_at.get(trainer.callback_handler)
    unscored = last is not None and 0 < last < trainer.state.global_step
    if unscored and not trainer.args.load_best_model_at_end and _can_validate(trainer):
        metrics = _validate(trainer, lambda: trainer.eval_dataset)
        _report(metrics, trainer.state)


def _after_loading_best(_: Any, trainer: Any) -> None:
    channel.send("read", path=files.own_path(trainer.state.best_model_checkpoint))


def _patch_trainer(module: Any) -> None:
    wrap(module.Trainer, "evaluate", _note_data_set)
    wrap(module.Trainer, "train", _before_train, _after_train)
    wrap(module.Trainer, "_maybe_log_save_evaluate", after=_after_step)
    wrap(module.Trainer, "_load_best_model", after=_after_loading_best)
    wrap(module.CallbackHandler, "on_log", _before_log)


PATCHES = {
    "transformers.trainer": _patch_trainer,
    "transformers.utils.hub": skip_push("PushToHubMixin"),
}
