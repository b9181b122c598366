"""What one trial shows of its tuned values: whether they arrived, and where numbers acted."""

import math
from contextlib import suppress
from typing import Any

from autoft.core.observed import Arrival
from autoft.core.recipe import Recipe
from autoft.core.space import Params, Value, is_number
from autoft.metrics.events import TraceEvent

_MOST_NUMBERS = 40


class Arrivals:
    def __init__(self, recipe: Recipe, params: Params) -> None:
        self._recipe = recipe
        self._params = {name: value for name, value in params.items() if value is not None}
        self._flags = {name: recipe.flag(name) for name in self._params}
        self._given: set[str] = set()
        self._parsed: dict[str, list[tuple[Value, bool]]] = {}  # each, and if it is the default
        self._unknown: set[str] = set()
        self._left_over_read = self.declined = False
        self.optimizer: dict[str, dict[str, list[float]]] = {}
        self.in_use: dict[str, list[float]] = {}

    def runtime_settings(self) -> dict[str, Any]:
        """What the runtime should look for."""
        flags = {n: f for n, f in self._flags.items() if f.parser in ("argparse", "unknown")}
        return {
            "values": {name: f.text(self._params[name]) for name, f in self._flags.items()},
            "offered": [f"--{name}" for name in self._recipe.outputs if self._is_unknown(name)],
            "options": {name: (self._dest(name), str(flag)) for name, flag in flags.items()},
        }

    def apply(self, event: TraceEvent) -> None:
        match event["event"]:
            case "start":
                self._given.update(event["given"])
            case "parsed":
                for name, (value, is_default) in event["values"].items():
                    self._parsed.setdefault(name, []).append((value, is_default))
                self._unknown.update(event["unknown"])
            case "declined":
                self.declined = True
            case "left_over_read":
                self._left_over_read = True
            case "in_use":
                for place, numbers in event["numbers"].items():
                    self.note_use(place, numbers)
            case "optimizer":
                for setting, rates in event["settings"].items():
                    self.note_use(f"the optimizer's {setting.removeprefix('initial_')}", rates)
                    if rates and setting.endswith("lr"):
                        by_step, step = self.optimizer.setdefault(setting, {}), str(event["step"])
                        by_step[step] = sorted({*by_step.get(step, []), *rates})[-_MOST_NUMBERS:]

    def note_use(self, place: str, numbers: list[float]) -> None:
        """Keeps only those that may be a tuned value."""
        tuned = [value for value in self._params.values() if is_number(value)]
        if found := {v for v in tuned if any(math.isclose(v, x, rel_tol=1e-7) for x in numbers)}:
            self.in_use[place] = sorted({*self.in_use.get(place, []), *found})

    def values(self) -> dict[str, Arrival]:
        return {name: self._arrival(name) for name in self._params}

    def lost(self) -> dict[str, str]:
        """Values that have surely not arrived, and why. To be asked once the training has begun."""
        return {name: cause for name in self._params if (cause := self._cause(name))}

    def _is_unknown(self, name: str) -> bool:
        return self._recipe.flag(name).parser == "unknown"

    def _dest(self, name: str) -> str:
        flag = self._flags[name]
        return flag.name if flag.parser == "argparse" else name.lstrip("-").replace("-", "_")

    def _arrival(self, name: str) -> Arrival:
        if self._flags[name].parser in ("config", "code", "wandb", "eval"):
            return "written"
        if name in self._parsed:
            return "parsed"
        return "given" if name in self._given else "unseen"

    def _cause(self, name: str) -> str | None:
        flag, value = self._flags[name], self._params[name]
        if not flag.on_command_line:
            return None
        if name not in self._parsed:
            if name in self._unknown and not self._left_over_read:
                return (
                    f"the script has no option {flag}, and ignores the words that it does not know"
                )
            return None
        parsed = self._parsed[name]
        if isinstance(value, bool | list) or any(_may_be(value, seen) for seen, _ in parsed):
            return None
        seen, is_default = parsed[-1]
        if name in self._given:
            return (
                f"{flag} was given as {value}, but is parsed as {seen}: another word overrides it"
            )
        if is_default:
            return f"{flag} is lost on its way to the script, which uses its default, {seen}"
        return None


def _may_be(given: Value, parsed: Value) -> bool:
    if parsed is None or isinstance(parsed, bool) or str(given) == str(parsed):
        return True  # None: the parser made something else of it, which cannot be compared
    with suppress(ValueError):
        return math.isclose(float(given), float(parsed), rel_tol=1e-9)
    return is_number(parsed) and not is_number(given)
