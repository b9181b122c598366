"""The search space, and its map between points in [-1, 1]^d and the user's values."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from autoft.core.formula import Formula, NoValueError

Value = Any  # None, bool, int, float, str, or a list of them
Params = dict[str, Value]  # a configuration; inactive parameters are absent
Point = Sequence[float]
Kind = Literal["float", "int", "choice", "bool", "flag", "formula"]
ZERO_SHARE = 0.15  # how much of a log range from 0 stands for 0 itself


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def position(value: Value, values: Sequence[Value]) -> int | None:
    """Where a value stands in a list. 1 is 1.0, but it is not True."""
    for index, other in enumerate(values):
        if other == value and isinstance(other, bool) == isinstance(value, bool):
            return index
    return None


@dataclass(frozen=True)
class Param:
    """A range (`low` to `high`), a choice among `values`, or a `formula` over other parameters."""

    name: str
    type: Kind
    init: Value = None
    low: float = 0.0
    high: float = 0.0
    log: bool = False
    step: float | None = None  # never None for an int
    values: list[Value] = field(default_factory=list)  # sorted, where all are numbers
    when: dict[str, list[Value]] = field(default_factory=dict)
    zero: bool = False  # 0 is a value too, below a log range; `low` stays above 0
    formula: str = ""  # its result is rounded where the type is int
    via: str = ""  # flag, config, code or env; empty where it is to be detected

    @property
    def ordered(self) -> bool:
        """Whether nearby coordinates mean similar values."""
        return all(map(is_number, self.values))

    @property
    def count(self) -> int | None:
        """How many values there are; None for a continuous range."""
        if self.values:
            return len(self.values)
        if self.step:
            return self._steps + 1 + self.zero
        return 1 if self.low == self.high else None

    @property
    def _steps(self) -> int:
        return math.floor((self.high - self.low) / (self.step or 1) + 1e-9)

    @cached_property
    def span(self) -> tuple[float, float]:
        """What -1 and 1 stand for, on the range's own scale.

        A grid reaches half a step past its ends, so that they are drawn as often as the rest.
        """
        low, high = self.low, self.high
        if self.step:
            low, high = low - self.step / 2, self._on_grid(self._steps) + self.step / 2
        if not self.log:
            return low, high
        start, end = math.log(max(low, self.low / 2)), math.log(high)
        if self.zero:
            start = end - (end - start) / (1 - ZERO_SHARE)
        return start, end

    def nth(self, index: int) -> Value:
        if self.values:
            return self.values[index]
        if self.zero and index == 0:
            return 0 if self.type == "int" else 0.0
        return self._on_grid(index - self.zero)

    def _on_grid(self, steps: int) -> Value:
        value = self.low + steps * (self.step or 0)
        if self.type == "int":
            return round(value)
        noise = 12 - math.floor(math.log10(self.step or 1))  # 0.1 + 2 * 0.1 is 0.3
        return min(round(float(value), noise) + 0.0, self.high) if steps else float(value)

    def decode(self, x: float) -> Value:
        share = min(max((float(x) + 1) / 2, 0.0), 1.0)
        if self.values:
            return self.values[min(int(share * len(self.values)), len(self.values) - 1)]
        if self.zero and share < ZERO_SHARE - 1e-9:
            return self.nth(0)
        start, end = self.span
        value = start + share * (end - start)
        value = math.exp(value) if self.log else value
        if self.step:
            return self._on_grid(min(max(round((value - self.low) / self.step), 0), self._steps))
        if share in (0.0, 1.0):
            return self.high if share else self.low
        return min(max(value, self.low), self.high)

    def encode(self, value: Value) -> float:
        if self.values:
            return (2 * (position(value, self.values) or 0) + 1) / len(self.values) - 1
        start, end = self.span
        if start == end:
            return 0.0
        if self.log and value == 0:
            return -1.0
        share = ((math.log(value) if self.log else value) - start) / (end - start)
        return min(max(2 * share - 1, -1.0), 1.0)

    def at_its_start(self) -> "Param":
        """With its starting value as its only one."""
        values = [self.init]
        return Param(self.name, "choice", self.init, values=values, when=self.when, via=self.via)

    def applies(self, active: Params) -> bool:
        return all(
            name in active and position(active[name], allowed) is not None
            for name, allowed in self.when.items()
        )


@dataclass(frozen=True)
class Space:
    params: tuple[Param, ...]  # those that are searched: a point has a coordinate for each
    formulas: tuple[Param, ...] = ()  # each stands after the formulas that it uses
    pinned: tuple[Param, ...] = ()  # they have no effect, and keep their starting values

    @classmethod
    def of(cls, entries: Iterable[Param]) -> "Space":
        entries = list(entries)
        searched = tuple(entry for entry in entries if not entry.formula)
        return cls(searched, tuple(entry for entry in entries if entry.formula))

    def without(self, names: Collection[str]) -> "Space":
        params = tuple(param for param in self.params if param.name not in names)
        pinned = tuple(param for param in self.params if param.name in names)
        return Space(params, self.formulas, self.pinned + pinned)

    def with_pinned(self, params: Params) -> Params:
        """What the script gets for a configuration: it may well require a pinned value."""
        return {param.name: param.init for param in self.pinned if param.applies(params)} | params

    @property
    def entries(self) -> tuple[Param, ...]:
        """Every parameter that a configuration can hold."""
        return self.params + self.formulas

    @property
    def names(self) -> list[str]:
        return [param.name for param in self.params]

    @property
    def initial(self) -> Params:
        return self.active({param.name: param.init for param in self.params})

    @cached_property
    def _parents_first(self) -> list[Param]:
        by_name = {param.name: param for param in self.params}

        def depth(param: Param) -> int:
            return 1 + max((depth(by_name[name]) for name in param.when), default=0)

        return sorted(self.params, key=depth)

    def active(self, values: Params) -> Params:
        """From a value for every searched parameter: those that `when` leaves in, and formulas."""
        kept: Params = {}
        for param in self._parents_first:
            if param.applies(kept):
                kept[param.name] = values[param.name]
        return self._completed(kept)

    @cached_property
    def _parsed(self) -> list[Formula]:
        names = [entry.name for entry in self.entries + self.pinned]
        return [Formula(param.formula, names) for param in self.formulas]

    def _completed(self, searched: Params) -> Params:
        """In the file's order, then each formula whose operands are active and give a number."""
        params = {name: searched[name] for name in self.names if name in searched}
        for param, formula in zip(self.formulas, self._parsed, strict=True):
            operands = self.with_pinned(params)
            if param.applies(params) and all(name in operands for name in formula.names):
                with suppress(NoValueError):
                    params[param.name] = result_of(param, formula, operands)
        return params

    def decode(self, point: Point) -> Params:
        return self.active({p.name: p.decode(x) for p, x in zip(self.params, point, strict=True)})

    def encode(self, params: Params) -> list[float]:
        """An inactive parameter stands at its starting value."""
        return [param.encode(params.get(param.name, param.init)) for param in self.params]

    def size(self, limit: int) -> int:
        """How many configurations there are, counted as far as `limit`."""
        return sum(1 for _ in islice(self.configurations(), limit))

    def configurations(self) -> Iterator[Params]:
        """Every configuration, lazily. A continuous range gives only its starting value."""

        def extend(chosen: Params, rest: Sequence[Param]) -> Iterator[Params]:
            if not rest:
                yield self._completed(chosen)
            elif not rest[0].applies(chosen):
                yield from extend(chosen, rest[1:])
            else:
                param = rest[0]
                for value in map(param.nth, range(param.count)) if param.count else [param.init]:
                    yield from extend({**chosen, param.name: value}, rest[1:])

        return extend({}, self._parents_first)


def result_of(param: Param, formula: Formula, params: Params) -> Value:
    value = formula.evaluate(params)
    if is_number(value) and param.type != "formula":
        return round(value) if param.type == "int" else float(value)
    return value


def key(params: Params) -> str:
    """Equal for equal configurations, and hashable."""
    return repr(sorted(params.items()))
