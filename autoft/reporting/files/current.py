"""Keeps the files that users read current while a search runs."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from autoft.core import events
from autoft.core.record import Record
from autoft.reporting.files.summary import write_summary
from autoft.reporting.files.tensorboard import TensorBoardWriter
from autoft.reporting.masking import masker
from autoft.script import write_best_config
from autoft.storage import provenance
from autoft.storage.atomic import write_text
from autoft.storage.folder import CONFIG

_RESULTS = events.Ended | events.Discarded | events.Requeued | events.Dropped | events.Ran


class SummaryFiles:
    def __init__(self, folder: Path, shown: str, note: Callable[[str], None]) -> None:
        self._folder, self._shown, self._note = folder, shown, note
        self._tensorboard: TensorBoardWriter | None = TensorBoardWriter(folder)
        self._started = False

    def update(self, record: Record, new_events: list[events.Event]) -> None:
        first, self._started = not self._started, True
        if first:
            (self._folder / "report.html").unlink(missing_ok=True)  # it is from before the resume
        if first or any(isinstance(event, events.Named) for event in new_events):
            write_text(self._folder / CONFIG, json.dumps(_config(record), indent=2) + "\n")
        if first or any(isinstance(event, _RESULTS) for event in new_events):
            write_results(record, self._folder, self._shown)
            self._update_tensorboard(record)

    def _update_tensorboard(self, record: Record) -> None:
        try:
            if self._tensorboard:
                self._tensorboard.update(record)
        except Exception as error:  # a broken tensorboard install must not end the search
            self._tensorboard = None
            self._note(f"visualization/ is no longer written: {error!r}")


def write_results(record: Record, folder: Path, shown: str) -> None:
    write_summary(record, folder, shown)
    if best := record.history.best:
        write_best_config(record.recipe, best.params, folder)
    else:  # the scores may have been found to mean nothing
        for file in folder.glob("best_*.*"):
            file.unlink()


def _config(record: Record) -> dict[str, object]:
    options, recipe, request = record.options, record.recipe, record.opened.request
    fixed = [f"--{name}={value}" for name, value in request["fixed"].items()]
    return {
        "command": list(map(masker(record), [*recipe.program, *request["args"], *fixed])),
        "working_folder": recipe.cwd,
        "options": asdict(options)
        | {"metric": record.metric, "mode": record.history.mode}
        | {"popsize": options.population, "trial_cap": options.trial_cap}
        | {"budget": options.budget or options.trainings}
        | {name: " ".join(map(masker(record), words)) for name, words in recipe.commands.items()}
        | {"flag_style": recipe.style, "seed_flag": recipe.seed_flag},
        "script": list(map(masker(record), recipe.notes)),
        "versions": provenance.versions(),
        "started_utc": record.opened.utc,
        **record.opened.git,
    }
