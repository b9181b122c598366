"""A limit on another metric, such as `latency_ms<=30`. Only a trial that meets it can win."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from autoft.core.errors import InputError

_FORM = re.compile(r"\s*([^<>=]*[^<>=\s])\s*(<=?|>=?)\s*([-+.\deE]+)\s*")


@dataclass(frozen=True)
class Constraint:
    name: str
    relation: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Constraint":
        found = _FORM.fullmatch(text.replace("\u2264", "<=").replace("\u2265", ">="))
        try:
            if found and math.isfinite(limit := float(found[3])):
                return cls(found[1], found[2], limit)
        except ValueError:
            pass
        raise InputError(f"must look like 'latency_ms<=30', in quotes, not {text!r}")

    def __str__(self) -> str:
        return f"{self.name} {self.relation} {self.limit:.15g}"

    def value_in(self, metrics: Mapping[str, float]) -> float | None:
        return value_in(metrics, self.name)

    def holds(self, metrics: Mapping[str, float]) -> bool:
        value = self.value_in(metrics)
        if value is None or value == self.limit:
            return value is not None and "=" in self.relation
        return value < self.limit if "<" in self.relation else value > self.limit

    def margin(self, metrics: Mapping[str, float]) -> float | None:
        """Positive within the limit. For a positive limit, the log of the ratio to it."""
        value = self.value_in(metrics)
        if value is None:
            return None
        above = value - self.limit
        if self.limit > 0:
            above = math.log(max(value / self.limit, 1e-3))
        return -above if "<" in self.relation else above


def value_in(metrics: Mapping[str, float], name: str) -> float | None:
    wanted = folded(name)
    return next((x for other, x in metrics.items() if folded(other) == wanted), None)


def folded(name: str) -> str:
    """`Val Loss` and `val_loss` are the same name."""
    return re.sub(r"[_/. -]+", " ", name.lower()).strip()
