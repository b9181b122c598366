"""`autoft explain`: what was decided about a trial, and on what evidence."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from autoft.cli.common import trial_numbered
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import observations
from autoft.storage import selection
from autoft.storage.journal import read_record

_MOST_FILES = 20


def explain(folder: str, number: int) -> list[tuple[str, str]]:
    record = read_record(Path(folder))
    found = _entries(record, trial_numbered(record, number, folder), Path(folder))
    entries = [(label, formatting.safe(record, text)) for label, text in found]
    sys.stdout.writelines(f"{label:<9}{text}\n" for label, text in entries)
    return entries


def _entries(record: Record, trial: Trial, folder: Path) -> Iterator[tuple[str, str]]:
    yield "Trial", f"{trial.id}, {trial.state}" + (f": {trial.reason}" if trial.reason else "")
    if trial.score is not None:
        source = record.sources.get(trial.id, "")
        yield "Score", f"{trial.score!r} ({formatting.direction(record)}): {source}"
    observed = record.observed.get(trial.id)
    if observed is None:
        yield "Note", "nothing more is recorded of this trial"
        return
    yield from (("Value", line) for line in observations.value_lines(trial.params, observed))
    if record.metric:
        yield "Series", observations.series_line(observed)
    yield from (("Other", f"not chosen: {line}") for line in observed.other_series)
    yield from (("Saved", line) for line in observed.saves)
    if trial.saved:
        yield "Model", observations.model_line(record, observed)
    if trial.model and (folder / trial.model).is_dir():
        left_out = selection.left_out(folder / trial.model, folder / trial.folder)
        for name, why in list(left_out.items())[:_MOST_FILES]:
            yield "Left out", f"{name}: {why}"
    yield from (("Note", line) for line in observations.notes(observed))
    yield "Log", os.path.join(folder, trial.folder, "log.txt")
