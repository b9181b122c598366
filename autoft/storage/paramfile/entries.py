"""The entries of `param_list`, checked and turned into a space."""

import graphlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from autoft.core.errors import InputError, suggest
from autoft.core.options import one_of, to_bool, to_number, to_text
from autoft.core.space import Kind, Param, Space, Value, is_number, position
from autoft.storage.paramfile.document import Section

MAX_PARAMS = 200
AUTO_LOG_RATIO = 100
_COMMON = ("name", "type", "init_value", "when")
_RANGE = ("greater_than", "lower_than", "scale", "step")
_KEYS = {"float": _RANGE, "int": _RANGE, "choice": ("values",), "bool": (), "flag": ()}
_KIND = one_of(*_KEYS, integer="int", boolean="bool", categorical="choice")

T = TypeVar("T")


class _Entry:
    def __init__(self, data: Any, place: str) -> None:
        self.table = Section.of(data, place)
        self.label = ""
        known = (*_COMMON, *_RANGE, "values")
        for word in self.table:
            if word not in known:
                hint = suggest(word, known) or f"; the keys are {', '.join(known)}"
                raise self.error(word, f"unknown key '{word}'{hint}")
        self.name = self.get("name", _name)
        self.label = f"{self.name}: "
        self.kind = cast(Kind, self.get("type", _KIND))
        for word in self.table:
            if word not in (*_COMMON, *_KEYS[self.kind]):
                raise self.error(word, f"{word} does not apply to type {self.kind}")

    def error(self, word: str, problem: str) -> InputError:
        return InputError(f"{self.table.at(word)}: {self.label}{problem}")

    def has(self, word: str) -> bool:
        return self.table.get(word) is not None

    def get(self, word: str, convert: Callable[[Any], T]) -> T:
        if word not in self.table:
            raise self.error(word, f"{word} is missing")
        try:
            return convert(self.table[word])
        except InputError as error:
            raise self.error(word, f"{word} {error}") from None


def read_space(items: Sequence[Any], place: str) -> tuple[Space, dict[str, str]]:
    """The space, and the place of each parameter."""
    if len(items) > MAX_PARAMS:
        raise InputError(f"{place}: param_list may have {MAX_PARAMS} parameters at most")
    entries: dict[str, _Entry] = {}
    for item in items:
        entry = _Entry(item, place)
        first = entries.setdefault(entry.name.replace("-", "_"), entry)
        if first is not entry:
            raise entry.error("name", f"duplicate name; it also stands at {first.table.at('name')}")
    params = {entry.name: _param(entry) for entry in entries.values()}
    for entry in entries.values():
        if entry.has("when"):
            when = entry.get("when", lambda value: _conditions(value, params))
            params[entry.name] = replace(params[entry.name], when=when)
    try:
        graphlib.TopologicalSorter({name: p.when for name, p in params.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        entry = entries[cycle[0].replace("-", "_")]
        raise entry.error("when", f"when forms a cycle: {' -> '.join(cycle)}") from None
    return Space(tuple(params.values())), {e.name: e.table.at("name") for e in entries.values()}


def _param(entry: _Entry) -> Param:
    if entry.kind in ("float", "int"):
        param = _range(entry)
        default = param.decode(0.0)
    else:
        values = entry.get("values", _values) if entry.kind == "choice" else [False, True]
        default = values[0]
        ordered = sorted(values) if all(map(is_number, values)) else values
        param = Param(entry.name, entry.kind, values=ordered)
    if entry.has("init_value") or ("init_value" in entry.table and None in param.values):
        return replace(param, init=entry.get("init_value", lambda value: _member(param, value)))
    return replace(param, init=default)


def _range(entry: _Entry) -> Param:
    number = _integer if entry.kind == "int" else _real
    low, high = entry.get("greater_than", number), entry.get("lower_than", number)
    if low > high:
        problem = f"greater_than ({low}) is above lower_than ({high}): the bounds are swapped"
        raise entry.error("greater_than", problem)
    log = low > 0 and high / low >= AUTO_LOG_RATIO * (1 - 1e-9)
    if entry.has("scale"):
        log = entry.get("scale", one_of("log", "linear")) == "log"
    if log and low <= 0:
        raise entry.error("scale", f"scale log needs bounds above 0, but greater_than is {low}")
    step = 1 if entry.kind == "int" else None
    if not entry.has("step"):
        return Param(entry.name, entry.kind, low=low, high=high, log=log, step=step)
    given = entry.get("step", number)
    if not (high - low) / 1e15 < given <= (high - low or math.inf) * (1 + 1e-9):
        raise entry.error("step", f"step ({given}) must be above 0 and fit between the bounds")
    return Param(entry.name, entry.kind, low=low, high=high, log=log, step=given)


def _name(value: Any) -> str:
    name = to_text(value).strip().lstrip("-")
    if not re.fullmatch(r"[\w+][\w.+/@:\[\]-]*", name):
        raise InputError(f"must be the name of one of the script's flags, not {value!r}")
    return name


def _real(value: Any) -> float:
    number = float(to_number(value))
    if abs(number) > 1e300:
        raise InputError(f"must lie within 1e300 of 0, not {value!r}")
    return number


def _integer(value: Any) -> float:
    number = to_number(value)
    if number != int(number) or abs(number) > 2**53:
        raise InputError(f"must be a whole number within 2^53 of 0, not {value!r}")
    return int(number)


def _values(given: Any) -> list[Value]:
    if not isinstance(given, list | tuple) or not given:
        raise InputError(f"must be a list such as [a, b], not {given!r}")
    values = [_choice(value) for value in given]
    seen = set()
    for value in values:
        if (mark := value if is_number(value) else repr(value)) in seen:
            raise InputError(f"has {value!r} twice")
        seen.add(mark)
    return values


def _choice(value: Any) -> Value:
    if isinstance(value, list | tuple):
        return [_choice(item) for item in value]
    if is_number(value):
        return to_number(value)
    if value is None or isinstance(value, bool) or (isinstance(value, str) and "\0" not in value):
        return value
    raise InputError(f"may hold numbers, text, true, false, null and lists, not {value!r}")


def _member(param: Param, value: Any) -> Value:
    """The parameter's own form of a value that it can take."""
    if param.type in ("bool", "flag"):
        return to_bool(value)
    if param.type == "choice":
        spellings = [str(other) for other in param.values]
        index = position(_choice(value), param.values)
        index = position(str(value), spellings) if index is None else index
        if index is None:
            hint = suggest(str(value), spellings)
            raise InputError(f"{value!r} is not among the values of {param.name}{hint}")
        return param.values[index]
    number = _integer(value) if param.type == "int" else _real(value)
    if not param.low <= number <= param.high:
        raise InputError(f"{number} lies outside the bounds {param.low} to {param.high}")
    return number


def _conditions(given: Any, params: Mapping[str, Param]) -> dict[str, list[Value]]:
    if not isinstance(given, Mapping):
        raise InputError(f"must look like {{optimizer: sgd}}, not {given!r}")
    when = {}
    for name, wanted in given.items():
        if name not in params:
            raise InputError(f"names no parameter: '{name}'{suggest(name, params)}")
        parent = params[name]
        if parent.count is None:
            raise InputError(f"cannot depend on {name}, which is a continuous range")
        several = isinstance(wanted, list) and position(wanted, parent.values) is None
        when[name] = [_member(parent, value) for value in (wanted if several else [wanted])]
        if not when[name]:
            raise InputError(f"lists no value of {name}")
    return when
