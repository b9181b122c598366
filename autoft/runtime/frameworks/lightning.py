"""Lightning: each validation's metrics, and extra validations for a training of one epoch."""

from __future__ import annotations

import math
import sys
from typing import Any

from .. import channel, snapshot, training, validation
from ..patching import wrap

TESTED = "lightning 2.6"
_progress = 0.0
_total: float | None = None
snapshot.trust("lightning", "pytorch_lightning", "lightning_fabric", "lightning_utilities")


def place_after_batch(trainer: Any, batch_idx: int) -> tuple[float, float | None]:
    """The epochs done and the epochs planned; steps for a stream, whose epochs have no length."""
    epochs = trainer.max_epochs if (trainer.max_epochs or 0) > 0 else None
    steps = trainer.max_steps if trainer.max_steps > 0 else None
    if math.isinf(trainer.num_training_batches):
        return trainer.global_step, steps
    done = trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches
    by_steps = steps and trainer.global_step and done * steps / trainer.global_step
    return done, min((round(end, 9) for end in (epochs, by_steps) if end), default=None)


def _before_hook(trainer: Any, hook_name: str, *args: Any, **_: Any) -> None:
    global _progress, _total
    if hook_name == "on_train_batch_end":
        _progress, _total = place_after_batch(trainer, args[2])
        _validate_early(trainer, args[2] + 1)
    elif hook_name == "on_validation_end" and not trainer.sanity_checking:
        training.metrics("Lightning", trainer.callback_metrics, progress=_progress, total=_total)


def _validate_early(trainer: Any, batches_done: int) -> None:
    if trainer.current_epoch or not _total or math.isinf(trainer.num_training_batches):
        return
    batches = round(_total * trainer.num_training_batches)
    if not validation.is_due(batches_done, batches, math.ceil(batches / trainer.val_check_batch)):
        return
    module = trainer.lightning_module
    if trainer.world_size > 1 or not (
        trainer.enable_validation and validation.can_hide(module.device)
    ):
        return
    if metrics := validation.without_a_trace(lambda: _validate(trainer, batches), [trainer], {}):
        training.metrics("Lightning", metrics, progress=_progress, total=_total, early=True)


def _validate(trainer: Any, training_batches: int) -> dict[str, Any]:
    """Calls the module directly, so that callbacks and loggers see nothing."""
    module, loader = trainer.lightning_module, trainer.val_dataloaders
    if loader is None:  # no sanity check has set it up
        loader = trainer.fit_loop.epoch_loop.val_loop._data_source.dataloader()
    examples = validation.EXAMPLES_SHARE * training_batches * trainer.train_dataloader.batch_size
    count = int(examples / loader.batch_size)
    if not count:
        return {}
    loader = sys.modules["torch.utils.data"].DataLoader(  # with no workers, which are unwatched
        loader.dataset, loader.batch_size, collate_fn=loader.collate_fn
    )
    logged: dict[str, list[Any]] = {}
    module.log = lambda name, value, *_, **__: logged.setdefault(name, []).append(value)
    module.eval()
    module.on_validation_epoch_start()
    for index, batch in zip(range(count), loader):
        batch = trainer.strategy.batch_to_device(trainer.precision_plugin.convert_input(batch))
        with trainer.precision_plugin.val_step_context():
            module.validation_step(batch, index)
    module.on_validation_epoch_end()
    return {name: channel.number(_reduce(values)) for name, values in logged.items()}


def _reduce(values: list[Any]) -> Any:
    return values[-1].compute() if hasattr(values[-1], "compute") else sum(values) / len(values)


def patch_hooks(module: Any) -> None:
    wrap(module, "_call_callback_hooks", _before_hook)


PATCHES = {"lightning.pytorch.trainer.call": patch_hooks}
