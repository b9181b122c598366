"""Why a trial failed: the script's own error."""

import re
from itertools import pairwise

from autoft.core.record import Record
from autoft.core.trial import EXIT_STATUS, OUT_OF_MEMORY, Trial
from autoft.reporting import formatting

_RANK = re.compile(r"^\[(rank|default)\d+\]: ?")
_ANY_EXCEPTION = re.compile(r"([\w.]+\.)?[A-Z]\w+(: |$)")
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception|Interrupt)(: |$)")
# A launcher raises these after the script's own error.
_LAUNCHER = re.compile(r"[\w.]*(ChildFailedError|CalledProcessError)")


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
