"""What `autoft check` prints."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from autoft.core.job import Read
from autoft.core.observed import Observed
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import observations
from autoft.reporting.masking import masker
from autoft.reporting.terminal.layout import entry
from autoft.reporting.terminal.screen import Screen

FILES_SHOWN = 8


class Checkup:
    def __init__(self, record: Record, remarks: Sequence[str]) -> None:
        self._record, self._screen = record, Screen(sys.stdout)
        self._screen.print(
            [[("Running the first trial only, in a folder that is removed", "bold")]]
        )
        for note in record.recipe.notes:
            self._entry("Script", note)
        for remark in remarks:
            self._entry("Note", remark)

    def command(self, argv: Sequence[str]) -> None:
        # Masked first: a secret that has been quoted for a shell is not found again.
        self._entry("Command", formatting.command(list(map(masker(self._record), argv))))

    def reading(self, message: Read) -> None:
        reading = message.reading
        if reading.restarts:
            self._entry("Note", "those were of another series; the score's own values follow")
        progress = "" if reading.progress is None else f" at {reading.progress:g}"
        progress += f" of {reading.total:g}" if progress and reading.total else ""
        when = formatting.duration(message.seconds)
        self._entry("Report", f"{reading.score!r}{progress}, after {when}, from {reading.source}")

    def end(self, result: Trial, files: Sequence[str], left_out: Mapping[Path, str]) -> None:
        record = self._record
        if result.score is None:
            lines = formatting.output_lines(record, result.output)
            Screen(sys.stderr).print([[("  | ", "dim"), line] for line in lines])
            return
        self._entry(
            "Score",
            f"{result.score!r} ({formatting.direction(record)}): {record.sources[result.id]}",
        )
        observed = record.observed.get(result.id, Observed())
        for line in observations.value_lines(record.history.trials[0].params, observed):
            self._entry("Value", line)
        if record.recipe.validation if record.options.eval else record.metric:
            self._entry("Series", observations.series_line(observed))
        listing = ", ".join([*files[:FILES_SHOWN], *["..."] * (len(files) > FILES_SHOWN)])
        self._entry("Model", listing or "the script saved nothing, so there will be no best_model/")
        for name, why in list(left_out.items())[:FILES_SHOWN]:
            self._entry("Left out", f"{name}: {why}")
        if (checkpoint := record.checkpoints.get(result.id, ".")) != ".":
            self._entry("Model", f"the checkpoint that scored is {checkpoint}")
        if files:
            self._entry("Model", observations.model_line(record, observed))
        for note in observations.notes(observed):
            self._entry("Note", note)
        self._entry("Time", f"{formatting.duration(result.seconds or 0.0)} for one full training")

    def _entry(self, label: str, text: str) -> None:
        self._screen.print([entry(label, formatting.safe(self._record, text))])
