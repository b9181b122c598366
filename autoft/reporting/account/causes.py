"""Which settings go with a group of failures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from autoft.core.record import Record
from autoft.core.space import Param, Value, is_number, position
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts

# The chance that luck alone put the failures where they are must be below:
CHANCE = 0.0005  # for one condition
SUSPECT_CHANCE = 0.2  # for large values of a parameter that is known to cause such failures
STRICTER_FOR_A_PAIR = 50  # there are many more pairs to choose from
STRICTER_IF_LOOSE = 20  # some trials with it worked, or it explains under half of the failures

MOST_CAUSES = 3  # of one group
MOST_LIMITS = 30  # that are tried for one parameter in one direction


@dataclass(frozen=True)
class Condition:
    """A statement about one parameter, such as `batch_size >= 64`."""

    name: str
    relation: Literal["=", ">=", "<="]
    value: Value

    def includes(self, value: Value) -> bool:
        if self.relation == "=":
            return position(value, [self.value]) is not None
        if not is_number(value):
            return False
        return bool(value >= self.value if self.relation == ">=" else value <= self.value)

    def holds(self, trial: Trial) -> bool:
        params = trial.params
        return self.name in params and self.includes(params[self.name])


@dataclass(frozen=True)
class Cause:
    conditions: tuple[Condition, ...]  # one, or two that fail only together
    failed: int  # how many trials of the group it explains
    worked: int  # how many trials meet it and worked all the same

    def holds(self, trial: Trial) -> bool:
        return all(condition.holds(trial) for condition in self.conditions)

    def text(self, record: Record) -> str:
        return " and ".join(
            f"{formatting.printable(c.name)} {c.relation} {formatting.brief(record, c.value)}"
            for c in self.conditions
        )


def causes_of(
    params: Sequence[Param],
    group: Sequence[Trial],
    worked: Sequence[Trial],
    is_suspect: Callable[[str], bool],
) -> list[Cause]:
    """Each explains trials that the ones before it do not."""
    found: list[Cause] = []
    while group and worked and len(found) < MOST_CAUSES:
        cause = _likeliest(params, group, worked, is_suspect)
        if cause is None:
            break
        found.append(cause)
        group = [trial for trial in group if not cause.holds(trial)]
    return found


def _likeliest(
    params: Sequence[Param],
    group: Sequence[Trial],
    worked: Sequence[Trial],
    is_suspect: Callable[[str], bool],
) -> Cause | None:
    """The matrices have a cell for each pair of conditions, and single ones on the diagonal."""
    conditions = [each for param in params for each in _conditions(param, group, worked)]
    if not conditions:
        return None
    failed, others = _both_met(conditions, group), _both_met(conditions, worked)
    is_single = np.eye(len(conditions), dtype=bool)
    names = np.array([condition.name for condition in conditions])
    suspects = np.array([c.relation == ">=" and is_suspect(c.name) for c in conditions])

    allowed = np.where(is_single, CHANCE, CHANCE / STRICTER_FOR_A_PAIR)
    is_tight = (others == 0) & (2 * failed >= len(group))
    allowed[~is_tight] /= STRICTER_IF_LOOSE
    allowed[is_single & suspects & (others == 0)] = SUSPECT_CHANCE
    evidence = np.log(allowed) - _log_chance(failed, len(group), others, len(worked))
    is_frequent = (failed >= others) & (failed * len(worked) > others * len(group))
    is_shown = (evidence > 0) & is_frequent & (is_single | (names[:, None] != names))

    # The simplest account first. One with which nothing worked can be acted on.
    for kind in (is_shown & is_tight & is_single, is_shown & is_tight, is_shown):
        if kind.any():
            cell = divmod(int(np.where(kind, evidence, 0).argmax()), len(conditions))
            chosen = tuple(conditions[index] for index in dict.fromkeys(cell))
            return Cause(chosen, int(failed[cell]), int(others[cell]))
    return None


def _conditions(
    param: Param, group: Sequence[Trial], worked: Sequence[Trial]
) -> Iterator[Condition]:
    """The values are the trials' own, since some may lie outside a range that has changed."""
    bad, good = facts.values(param, group), facts.values(param, worked)
    if not (bad and good):
        return
    is_ordered = param.ordered and all(map(is_number, [*bad, *good]))
    if is_ordered:
        values = sorted(set(bad))
        limits = values[:: len(values) // MOST_LIMITS + 1]
        lowest, highest = min(good), max(good)
        above = [value for value in values if value > highest][:1]
        below = [value for value in values if value < lowest][-1:]
        yield from (Condition(param.name, ">=", value) for value in sorted({*limits, *above}))
        yield from (Condition(param.name, "<=", value) for value in sorted({*limits, *below}))
    if param.values or not is_ordered:
        distinct = {repr(value): value for value in bad}
        yield from (Condition(param.name, "=", value) for value in distinct.values())


def _both_met(conditions: Sequence[Condition], trials: Sequence[Trial]) -> NDArray[np.int_]:
    """How many of the trials meet each pair of conditions."""
    rows = [trial.params for trial in trials]
    met = [[c.name in row and c.includes(row[c.name]) for row in rows] for c in conditions]
    matrix = np.array(met, dtype=float)
    return np.asarray(matrix @ matrix.T, dtype=int)


def _log_chance(
    failed: NDArray[np.int_], all_failed: int, others: NDArray[np.int_], all_others: int
) -> NDArray[np.float64]:
    """That so many failures meet a condition which has no effect: Fisher's test, its first term."""
    factorials = np.cumsum(np.log(np.arange(all_failed + all_others + 1).clip(1)))

    def ways(total: int, taken: NDArray[np.int_]) -> NDArray[np.float64]:
        return np.asarray(factorials[total] - factorials[taken] - factorials[total - taken])

    every_way = ways(all_failed + all_others, failed + others)
    return ways(all_failed, failed) + ways(all_others, others) - every_way
