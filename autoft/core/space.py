"""The search space, and its map between points in [-1, 1]^d and the user's values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Value = Any  # None, bool, int, float, str, or a list of them
Params = dict[str, Value]  # a configuration; inactive parameters are absent
Point = Sequence[float]
Kind = Literal["float", "int", "choice", "bool", "flag"]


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
    """A range (`low` to `high`) or, where it has `values`, a choice."""

    name: str
    type: Kind
    init: Value = None
    low: float = 0.0
    high: float = 0.0
    log: bool = False
    step: float | None = None  # never None for an int
    values: list[Value] = field(default_factory=list)  # sorted, where all are numbers
    when: dict[str, list[Value]] = field(default_factory=dict)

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
            return math.floor((self.high - self.low) / self.step + 1e-9) + 1
        return 1 if self.low == self.high else None

    @cached_property
    def span(self) -> tuple[float, float]:
        """What -1 and 1 stand for, on the range's own scale.

        A grid reaches half a step past its ends, so that they are drawn as often as the rest.
        """
        low, high = self.low, self.high
        if self.step and self.count:
            low, high = low - self.step / 2, self.nth(self.count - 1) + self.step / 2
        return (math.log(max(low, self.low / 2)), math.log(high)) if self.log else (low, high)

    def nth(self, index: int) -> Value:
        if self.values:
            return self.values[index]
        value = self.low + index * (self.step or 0)
        if self.type == "int":
            return round(value)
        noise = 12 - math.floor(math.log10(self.step or 1))  # 0.1 + 2 * 0.1 is 0.3
        return min(round(float(value), noise) + 0.0, self.high) if index else float(value)

    def decode(self, x: float) -> Value:
        share = min(max((float(x) + 1) / 2, 0.0), 1.0)
        if self.values:
            return self.values[min(int(share * len(self.values)), len(self.values) - 1)]
        start, end = self.span
        value = start + share * (end - start)
        value = math.exp(value) if self.log else value
        if self.step and self.count:
            return self.nth(min(max(round((value - self.low) / self.step), 0), self.count - 1))
        if share in (0.0, 1.0):
            return self.high if share else self.low
        return min(max(value, self.low), self.high)

    def encode(self, value: Value) -> float:
        if self.values:
            return (2 * (position(value, self.values) or 0) + 1) / len(self.values) - 1
        start, end = self.span
        if start == end:
            return 0.0
        share = ((math.log(value) if self.log else value) - start) / (end - start)
        return min(max(2 * share - 1, -1.0), 1.0)

    def applies(self, active: Params) -> bool:
        return all(
            name in active and position(active[name], allowed) is not None
            for name, allowed in self.when.items()
        )


@dataclass(frozen=True)
class Space:
    params: tuple[Param, ...]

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
        """Those of a value for every parameter that `when` leaves in, in the file's order."""
        kept: Params = {}
        for param in self._parents_first:
            if param.applies(kept):
                kept[param.name] = values[param.name]
        return {name: kept[name] for name in self.names if name in kept}

    def decode(self, point: Point) -> Params:
        return self.active({p.name: p.decode(x) for p, x in zip(self.params, point, strict=True)})

    def encode(self, params: Params) -> list[float]:
        """An inactive parameter stands at its starting value."""
        return [param.encode(params.get(param.name, param.init)) for param in self.params]

    def configurations(self) -> Iterator[Params]:
        """Every configuration, lazily. A continuous range gives only its starting value."""

        def extend(chosen: Params, rest: Sequence[Param]) -> Iterator[Params]:
            if not rest:
                yield {name: chosen[name] for name in self.names if name in chosen}
            elif not rest[0].applies(chosen):
                yield from extend(chosen, rest[1:])
            else:
                param = rest[0]
                for value in map(param.nth, range(param.count)) if param.count else [param.init]:
                    yield from extend({**chosen, param.name: value}, rest[1:])

        return extend({}, self._parents_first)


def key(params: Params) -> str:
    """Equal for equal configurations, and hashable."""
    return repr(sorted(params.items()))
