"""The trials that failed or diverged, in groups, each with the settings that cause it."""

import re
from dataclasses import dataclass
from typing import Literal

from autoft.core.record import Record
from autoft.core.trial import OUT_OF_MEMORY, Trial
from autoft.core.vocabulary import role_of
from autoft.reporting import formatting
from autoft.reporting.account import failures
from autoft.reporting.account.causes import Cause, causes_of
from autoft.search.divergence import is_rate

Kind = Literal["diverged", "out of memory", "error"]

_MEMORY = re.compile(r"(?i)batch|(?<![a-z])bsz?(?![a-z])|(seq|max).*len")
_NUMBER = re.compile(r"0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class Problem:
    kind: Kind
    title: str  # the first trial's error
    trials: list[Trial]  # of the whole search, also those outside a space that has changed
    worked: list[Trial]  # those that are known to be free of it
    causes: list[Cause]

    @property
    def unexplained(self) -> int:
        return len(self.trials) - sum(cause.failed for cause in self.causes)

    def explanation(self, record: Record) -> str:
        """Empty for a single trial with no known cause."""
        sentences, rest = list[str](), self.unexplained
        for cause in self.causes:
            which = f"{cause.failed} {'more' if sentences else 'of them'}"
            if cause.failed == len(self.trials):
                which = "All of them" if cause.failed > 1 else "It"
            others = formatting.count(cause.worked, "trial") if cause.worked else "No trial"
            sentences.append(f"{which} had {cause.text(record)}. {others} with that worked.")
        if rest and sentences:
            sentences.append(f"No setting explains the other {rest}.")
        elif rest > 1:
            sentences.append("It is not known which settings cause this.")
        return " ".join(sentences)


def takes_memory(name: str) -> bool:
    return bool(_MEMORY.search(name)) or role_of(name, by_ending=True) in ("rank", "model_size")


def _got_past(record: Record, group: list[Trial], diverged: set[Trial]) -> list[Trial]:
    """A trial that was stopped before the point at which the group went wrong shows nothing."""
    needed = min(len(trial.curve) + (trial.state == "failed") for trial in group)
    sound = [t for t in record.history.results if t.state != "failed" and t not in diverged]
    return [trial for trial in sound if trial.state == "finished" or len(trial.curve) >= needed]


def problems(record: Record, diverged: set[Trial]) -> list[Problem]:
    """The largest first. Errors that differ only in their numbers are one."""
    groups: dict[tuple[Kind, str], list[Trial]] = {}
    for trial in sorted({*failures.failed(record), *diverged}, key=lambda trial: trial.id):
        kind: tuple[Kind, str] = "error", _NUMBER.sub("#", failures.error(record, trial))
        if trial in diverged:
            kind = "diverged", ""
        elif trial.reason.startswith(OUT_OF_MEMORY):  # its message differs from place to place
            kind = "out of memory", ""
        groups.setdefault(kind, []).append(trial)
    suspects = {"diverged": is_rate, "out of memory": takes_memory}
    found = []
    for (name, _), trials in groups.items():
        worked = _got_past(record, trials, diverged)
        causes = causes_of(record.space.params, trials, worked, suspects.get(name, lambda _: False))
        title = "diverged" if name == "diverged" else failures.error(record, trials[0])
        found.append(Problem(name, title, trials, worked, causes))
    return sorted(found, key=lambda problem: len(problem.trials), reverse=True)
