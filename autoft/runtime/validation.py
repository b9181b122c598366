"""Extra validations for a training that would show its first score too late to be stopped.

They run on part of the validation set, feed early stopping, and are never a trial's score.
"""

from __future__ import annotations

import random
import sys
from contextlib import contextmanager

from . import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

SHARES = (0.1, 0.25, 0.5)  # of the training
# A forward pass costs a third to a half of a training step. So three validations, each on this
# share of the examples that the whole training sees, add 2.5% to 4%.
EXAMPLES_SHARE = 0.025
LEAST_EXAMPLES = 16


def is_due(step: int, total_steps: float, own_validations: float) -> bool:
    if not channel.setting("early_validations") or own_validations > 1:
        return False
    return step < total_steps and step in [round(share * total_steps) for share in SHARES]


@contextmanager
def unnoticed(model: Any) -> Iterator[None]:
    """Puts back the random generators and each module's mode, so the training goes on the same."""
    torch, numpy = sys.modules["torch"], sys.modules.get("numpy")
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    modes = [(module, module.training) for module in model.modules()]
    python_state = random.getstate()
    numpy_state = numpy.random.get_state() if numpy else None
    try:
        with torch.random.fork_rng(devices), torch.no_grad():
            yield
    finally:
        random.setstate(python_state)
        if numpy:
            numpy.random.set_state(numpy_state)
        for module, training in modes:
            module.training = training


def can_hide(device: Any) -> bool:
    """Whether `unnoticed` knows this device's random generator."""
    return device.type in ("cpu", "cuda")
