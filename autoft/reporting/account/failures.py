"""Why trials failed: each one's error, and the failures grouped by error."""

import math
import re
import statistics
from dataclasses import dataclass
from itertools import pairwise

from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.trial import EXIT_STATUS, NOT_FINITE, OUT_OF_MEMORY, Trial
from autoft.reporting import formatting
from autoft.reporting.account.causes import shared_settings

TRIALS_NAMED = 6

_RANK = re.compile(r"^\[(rank|default)\d+\]: ?")
_ANY_EXCEPTION = re.compile(r"([\w.]+\.)?[A-Z]\w+(: |$)")
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception|Interrupt)(: |$)")
# A launcher raises these after the script's own error.
_LAUNCHER = re.compile(r"[\w.]*(ChildFailedError|CalledProcessError)")
_NUMBER = re.compile(r"0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class Group:
    """Trials that failed with the same error, apart from its numbers."""

    trials: list[Trial]
    shared: str  # a sentence on the settings that they share; may be empty

    @property
    def heading(self) -> str:
        ids = [str(trial.id) for trial in self.trials[:TRIALS_NAMED]]
        if len(self.trials) == 1:
            return f"Trial {ids[0]}"
        more = ", ..." if len(self.trials) > TRIALS_NAMED else ""
        return f"{len(self.trials)} trials ({', '.join(ids)}{more})"


def failed(record: Record) -> list[Trial]:
    return [trial for trial in record.history.results if trial.state == "failed"]


def error_line(record: Record, trial: Trial) -> str:
    """The script's own error. Empty where it printed none, as when it was killed."""
    if not trial.reason.startswith((EXIT_STATUS, OUT_OF_MEMORY)):
        return ""
    lines = [_RANK.sub("", line) for line in formatting.output_lines(record, trial.output)]
    raised = []
    for before, line in pairwise(["", *lines]):
        ends_traceback = before.startswith("  ") and _ANY_EXCEPTION.match(line)
        if (ends_traceback or _EXCEPTION.match(line)) and not _LAUNCHER.match(line):
            raised.append(line)
    return (raised or lines or [""])[-1].strip()


def error(record: Record, trial: Trial) -> str:
    """Why a trial failed, on one line."""
    reason, line = formatting.safe(record, trial.reason), error_line(record, trial)
    return f"{reason}: {formatting.shortened(line, 200)}" if line else reason


def groups(record: Record) -> list[Group]:
    """The largest first."""
    worked = [trial for trial in record.history.results if trial.state != "failed"]
    return [Group(trials, shared_settings(record, trials, worked)) for trials in by_error(record)]


def by_error(record: Record) -> list[list[Trial]]:
    found: dict[str, list[Trial]] = {}
    for trial in sorted(failed(record), key=lambda trial: trial.id):
        if trial.reason.startswith(OUT_OF_MEMORY):  # its message differs from place to place
            kind = OUT_OF_MEMORY
        else:
            kind = _NUMBER.sub("#", error(record, trial))
        found.setdefault(kind, []).append(trial)
    return sorted(found.values(), key=len, reverse=True)


def diverged(history: History) -> set[Trial]:
    """The trials whose score became NaN, or whose loss exploded."""
    firsts = [t.curve[0].score for t in history.results if t.curve and t.curve[0].score > 0]
    limit = math.inf
    if (
        history.mode == "min"
        and not history.curve_mode
        and firsts
        and history.best
        and (history.best.score or 0) > 0
    ):
        limit = 10 * statistics.median_low(firsts)
    found = set()
    for trial in history.results:
        last = trial.curve[-1].score if trial.curve else 0.0
        last = last if trial.score is None else trial.score
        # A loss that is high but falling is only slow. One report cannot show which it is.
        is_rising = len(trial.curve) > 1 and last > trial.curve[0].score
        exploded = last > (limit if is_rising else 100 * limit)
        if trial.reason.startswith(NOT_FINITE) or math.isnan(last) or exploded:
            found.add(trial)
    return found
