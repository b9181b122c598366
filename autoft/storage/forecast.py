"""Says after the first finished trial whether the disk will last."""

import math
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoft.core import events
from autoft.core.record import Record


class DiskForecast:
    def __init__(self, folder: Path, note: Callable[[str], None]) -> None:
        self._folder, self._note, self._done = folder, note, False

    def update(self, record: Record, news: list[events.Event]) -> None:
        best = record.history.best
        if self._done or not best or not any(isinstance(e, events.Ended) for e in news):
            return
        self._done = True
        size = _size(self._folder / best.folder)
        if not (size and self._folder.is_dir()):
            return
        options = record.options
        trials = options.trial_cap or options.trainings or math.inf
        kept = options.max_to_keep if isinstance(options.max_to_keep, int) else trials
        if options.continues_models:
            kept += options.population
        # Besides: the running trials, and best_model/ with the copy that replaces it.
        models = min(kept + len(record.open_slots), trials) + 2
        used = _size(self._folder / "trials") + _size(self._folder / "best_model")
        room = shutil.disk_usage(self._folder).free + used
        if models * size <= room or (math.isinf(models) and room > 1000 * size):
            return
        needs = "all" if math.isinf(models) else f"up to {math.ceil(models)}"
        self._note(
            f"The disk may not last: a trial writes {_shown(size)}, the search keeps {needs} "
            f"such models, and there is room for {room // size}. Make room, or stop it and resume "
            "with a lower --max_to_keep."
        )


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a running trial has removed it
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _shown(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
