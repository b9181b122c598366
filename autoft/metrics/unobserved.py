"""The saved model's score where the runtime could not start, from what the trial left on disk."""

import filecmp
from pathlib import Path

from autoft.metrics.scoring import Verdict, judged
from autoft.metrics.tables import TrainerState


def kept_by_trainer(state: TrainerState, trial_dir: Path) -> Verdict | None:
    """The score of the Trainer's best checkpoint, if the saved model is that one."""
    if not state.best or not state.series:
        return None
    name, epoch = state.best
    folder = (trial_dir / state.name).parent
    if folder.name.startswith("checkpoint-"):
        folder = folder.parent
    saved = [file.name for kind in ("*.safetensors", "*model*.bin") for file in folder.glob(kind)]
    same, _, _ = filecmp.cmpfiles(folder, folder / name, saved, shallow=False)
    if same != saved:
        return None
    source = f"{state.name}: the value at {name}, which the Trainer kept as its best"
    values = state.series[min(state.series)].values
    return next((judged(value.score, source) for value in values if value.progress == epoch), None)
