"""Exact scores from PyTorch Lightning."""

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from autoft.runtime.frameworks.lightning import place_after_batch
from autoft.runtime.report import send

# Lightning goes by two names, and a Trainer takes only callbacks of its own.
if TYPE_CHECKING or ("pytorch_lightning" not in sys.modules and find_spec("lightning")):
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    from pytorch_lightning import Callback, LightningModule, Trainer

__all__ = ["ReportCallback"]


class ReportCallback(Callback):
    """Reports each validation: the one `metric`, or all of them for `--metric` to choose from."""

    def __init__(self, metric: str | None = None) -> None:
        self.metric = metric
        self._done = 0.0
        self._total: float | None = None

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._done, self._total = place_after_batch(trainer, batch_idx)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = {
            name: value
            for name, value in trainer.callback_metrics.items()
            if self.metric in (None, name) and value.numel() == 1
        }
        # Before the first step, as in the sanity check, the model is not the one that is saved.
        if scores and trainer.is_global_zero and self._done and not trainer.sanity_checking:
            send(scores, self._done, self._total)
