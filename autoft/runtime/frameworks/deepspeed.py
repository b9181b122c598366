"""deepspeed's launcher takes GPU numbers only, and fails on a UUID."""

from __future__ import annotations

import os
from typing import Any

from ..patching import wrap
from ..stdlib.os import OWN_GPUS


def _count_gpus_from_zero(*_: Any, **__: Any) -> None:
    """Each rank's runtime turns the numbers back into the trial's own GPUs."""
    own = os.environ.get(OWN_GPUS, "0").split(",")
    if not all(entry.isdigit() for entry in own):
        numbers = ",".join(map(str, range(len(own))))
        os.environb[b"CUDA_VISIBLE_DEVICES"] = numbers.encode()  # os.environ would turn them back


def patch_launcher(module: Any) -> None:
    wrap(module, "main", _count_gpus_from_zero)


PATCHES = {"deepspeed.launcher.runner": patch_launcher}
