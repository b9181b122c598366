"""Why trials failed: their errors, in groups, and the settings that each group shares."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.space import Param, Value, position
from autoft.core.trial import EXIT_STATUS, NOT_FINITE, OUT_OF_MEMORY, Trial
from autoft.reporting import formatting

CHANCE = 0.02  # shared settings are named only if luck is less likely than this
TRIALS_NAMED = 6

_RANK = re.compile(r"^\[(rank|default)\d+\]: ?")
_ANY_EXCEPTION = re.compile(r"([\w.]+\.)?[A-Z]\w+(: |$)")
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception|Interrupt)(: |$)")
# A launcher raises these after the script's own error.
_LAUNCHER = re.compile(r"[\w.]*(ChildFailedError|CalledProcessError)")
_NUMBER = re.compile(r"0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class Condition:
    """A statement about one parameter, such as `batch_size >= 64`."""

    param: Param
    relation: Literal["=", ">=", "<="]
    value: Value

    def holds(self, trial: Trial) -> bool:
        params = trial.params
        if self.param.name not in params:
            return False
        value = params[self.param.name]
        if self.relation == "=":
            return position(value, [self.value]) is not None
        return bool(value >= self.value if self.relation == ">=" else value <= self.value)

    def text(self, record: Record) -> str:
        name = formatting.printable(self.param.name)
        return f"{name} {self.relation} {formatting.brief(record, self.value)}"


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
    return [Group(trials, _shared_settings(record, trials, worked)) for trials in by_error(record)]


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
    if history.mode == "min" and firsts and history.best and (history.best.score or 0) > 0:
        limit = 10 * statistics.median_low(firsts)
    found = set()
    for trial in history.results:
        last = trial.curve[-1].score if trial.curve else 0.0
        last = last if trial.score is None else trial.score
        if trial.reason.startswith(NOT_FINITE) or math.isnan(last) or last > limit:
            found.add(trial)
    return found


def luck(failures: int, all_failures: int, others: int, all_others: int) -> float:
    """The chance that so many failures meet a condition that has no effect (Fisher's test)."""
    met = failures + others
    ways = sum(
        math.comb(all_failures, count) * math.comb(all_others, met - count)
        for count in range(failures, min(all_failures, met) + 1)
    )
    return ways / math.comb(all_failures + all_others, met)


def _shared_settings(record: Record, trials: Sequence[Trial], worked: Sequence[Trial]) -> str:
    """Up to two conditions that all of `trials` meet, and that few of `worked` do."""
    if len(trials) < 2 or not worked:
        return ""
    candidates = [c for param in record.space.params for c in _met_by_all(param, trials)]
    chosen: list[Condition] = []
    while candidates and worked and len(chosen) < 2:
        best = min(candidates, key=lambda condition: sum(map(condition.holds, worked)))
        still = [trial for trial in worked if best.holds(trial)]
        chance = luck(len(trials), len(trials), len(still), len(worked))
        if chance * 2 * len(record.space.params) > CHANCE:
            break
        chosen.append(best)
        worked = still
    if not chosen:
        return "It is not known which settings cause this."
    conditions = " and ".join(condition.text(record) for condition in chosen)
    others = "No trial with that worked."
    if worked:
        others = f"{formatting.count(len(worked), 'trial')} with that worked."
    return f"All of them have {conditions}. {others}"


def _met_by_all(param: Param, trials: Sequence[Trial]) -> Iterator[Condition]:
    values = [trial.params[param.name] for trial in trials if param.name in trial.params]
    if len(values) < len(trials):
        return
    if all(position(value, values[:1]) is not None for value in values):
        yield Condition(param, "=", values[0])
    elif param.ordered:
        yield Condition(param, ">=", min(values))
        yield Condition(param, "<=", max(values))
