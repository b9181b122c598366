"""Which settings go with a group of failures."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from autoft.core.record import Record
from autoft.core.space import Param, Value, position
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts

# The chance that luck alone put the failures where they are must be below:
SHARED_CHANCE = 0.02  # to name the settings that they share
CAUSE_CHANCE = 0.0005  # to advise against those settings
LIKELY_CAUSE_CHANCE = 0.2  # the same, for a parameter that is known to cause such failures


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


def cause(
    params: Sequence[Param],
    group: Sequence[Trial],
    worked: Sequence[Trial],
    likely_cause: re.Pattern[str] | None,
) -> Condition | None:
    """The condition that no working trial meets, and that explains the failures best."""
    best, least = None, 1.0
    for param in params:
        for condition in _never_worked(param, group, worked):
            count = sum(map(condition.holds, group))
            is_named = bool(likely_cause and likely_cause.search(param.name))
            is_likely = is_named and condition.relation == ">="
            if not is_likely and count < 0.8 * len(group):
                continue
            chance = _luck(count, len(group), 0, len(worked))
            chance /= LIKELY_CAUSE_CHANCE if is_likely else CAUSE_CHANCE
            if chance < least:
                best, least = condition, chance
    return best


def _never_worked(
    param: Param, group: Sequence[Trial], worked: Sequence[Trial]
) -> Iterator[Condition]:
    good, bad = facts.values(param, worked), facts.values(param, group)
    if not good:
        return
    if not param.ordered:
        unproven = [value for value in param.values if position(value, good) is None]
        yield from (Condition(param, "=", value) for value in unproven)
        return
    lowest, highest = min(good), max(good)
    if above := [value for value in bad if value > highest]:
        yield Condition(param, ">=", min(above))
    if below := [value for value in bad if value < lowest]:
        yield Condition(param, "<=", max(below))


def _luck(failures: int, all_failures: int, others: int, all_others: int) -> float:
    """The chance that so many failures meet a condition that has no effect (Fisher's test)."""
    met = failures + others
    ways = sum(
        math.comb(all_failures, count) * math.comb(all_others, met - count)
        for count in range(failures, min(all_failures, met) + 1)
    )
    return ways / math.comb(all_failures + all_others, met)


def shared_settings(record: Record, trials: Sequence[Trial], worked: Sequence[Trial]) -> str:
    """Up to two conditions that all of `trials` meet, and that few of `worked` do."""
    if len(trials) < 2 or not worked:
        return ""
    candidates = [c for param in record.space.params for c in _met_by_all(param, trials)]
    chosen: list[Condition] = []
    while candidates and worked and len(chosen) < 2:
        best = min(candidates, key=lambda condition: sum(map(condition.holds, worked)))
        still = [trial for trial in worked if best.holds(trial)]
        chance = _luck(len(trials), len(trials), len(still), len(worked))
        if chance * 2 * len(record.space.params) > SHARED_CHANCE:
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
