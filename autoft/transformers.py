"""Exact scores from the Hugging Face Trainer."""

from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from autoft.runtime.report import send

__all__ = ["ReportCallback"]


class ReportCallback(TrainerCallback):
    """Reports each evaluation: the one `metric`, or all of them for `--metric` to choose from."""

    def __init__(self, metric: str | None = None) -> None:
        self.metric = metric

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any
    ) -> None:
        scores = {
            name: value
            for name, value in given["metrics"].items()
            if self.metric in (None, name) and name != "epoch" and hasattr(value, "__float__")
        }
        # Before the first step, the model is not the one that will be saved.
        if scores and state.is_world_process_zero and state.global_step and state.epoch:
            send(scores, state.epoch, round(state.epoch * state.max_steps / state.global_step, 9))
