"""Which of all the values that a trial showed is its score."""

import filecmp
import math
from dataclasses import replace
from pathlib import Path

from autoft.metrics.series import FILE, OUTPUT, Series, Value
from autoft.metrics.tables import TrainerState


def leading(candidates: list[Series]) -> Series:
    """The series that gives the score. The choice never depends on timing, or one trial might
    be scored by a printed percentage and the next by a file's fraction."""

    def standing(series: Series) -> tuple[object, ...]:
        placed = series.place.mark is not None
        is_curve = series.count > 1 and (placed or series.kind == OUTPUT)
        return series.rank, not is_curve, series.kind, not placed, -series.count

    first = min(candidates, key=standing)
    if first.place.epoch is None or first.kind < OUTPUT:
        return first
    in_epochs = [s for s in candidates if s.rank == first.rank and s.place.epoch is not None]
    curves = [series for series in in_epochs if series.count > 1]
    return max([first, *curves], key=lambda series: series.values[-1].progress or 0)


def sharpened(series: Series, candidates: list[Series]) -> list[tuple[Value, str]]:
    """Each value with where it was read: a file's, where that has more digits of the same."""
    values = [(value, series.source) for value in series.values]
    for other in candidates:
        if other.kind != FILE:
            continue
        by_progress = {value.progress: value for value in other.values if value.progress}
        for index, (value, _) in enumerate(values):
            closing = other.values[-1] if index == len(values) - 1 else None
            for twin in filter(None, (by_progress.get(value.progress or 0), closing)):
                # Less than 1e-7 apart is the noise of single precision, and no more digits.
                apart = abs(twin.score - value.score)
                if twin.slack < value.slack and 1e-7 * abs(value.score) < apart <= value.slack:
                    exact = replace(value, score=twin.score, slack=twin.slack)
                    values[index] = exact, f"{series.source}, in full from {other.source}"
                    break
    return values


def best(values: list[tuple[Value, str]], mode: str) -> tuple[Value, str]:
    finite = [pair for pair in values if math.isfinite(pair[0].score)]
    trained = [pair for pair in finite if pair[0].progress != 0] or finite
    return (max if mode == "max" else min)(trained, key=lambda pair: pair[0].score)


def kept_by_trainer(
    state: TrainerState, trial_dir: Path, rule: str | None
) -> tuple[float, str] | None:
    """The score and source of the Trainer's best checkpoint, if that is the trial's model.

    The Trainer may choose by another metric than ours, so this need not be our best value.
    """
    if not state.best or not state.series:
        return None
    name, epoch = state.best
    folder = (trial_dir / state.name).parent
    if folder.name.startswith("checkpoint-"):
        folder = folder.parent
    saved = [file.name for kind in ("*.safetensors", "*model*.bin") for file in folder.glob(kind)]
    if not saved and rule == "last":
        return None
    if rule != "best" and filecmp.cmpfiles(folder, folder / name, saved, False)[0] != saved:
        return None
    source = f"{state.name}: the value at {name}, which the Trainer kept as its best"
    values = state.series[min(state.series)].values
    return next(((value.score, source) for value in values if value.progress == epoch), None)
