"""The entries of `param_list`, checked and turned into a space."""

import graphlib
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from autoft.core.errors import InputError, suggest
from autoft.core.formula import Formula, NoValueError
from autoft.core.options import one_of, to_bool, to_number, to_text
from autoft.core.space import Kind, Param, Space, Value, is_number, position, result_of
from autoft.storage.paramfile.document import Section
from autoft.storage.paramfile.nodes import read_scalar

MAX_PARAMS = 200
AUTO_LOG_RATIO = 100
ZERO_LOG_RATIO = 1000  # a log range from 0 spans this much below its max
_COMMON = ("name", "type", "when", "via")
_RANGE = ("init_value", "min", "max", "greater_than", "lower_than", "scale", "step")
_KEYS = {
    "float": _RANGE,
    "int": _RANGE,
    "choice": ("init_value", "values"),
    "bool": ("init_value",),
    "flag": ("init_value",),
}
_KIND = one_of(*_KEYS, integer="int", boolean="bool", categorical="choice")
_VIA = one_of("flag", "config", "code", "env")
_MAX_PROBES = 2000  # how many combinations of its operands a formula is tried on

T = TypeVar("T")


class _Entry:
    def __init__(self, data: Any, place: str) -> None:
        self.table = Section.of(data, place)
        self.label = ""
        known = (*_COMMON, *_RANGE, "values", "formula")
        for word in self.table:
            if word not in known:
                hint = suggest(word, known) or f"; the keys are {', '.join(known)}"
                raise self.error(word, f"unknown key '{word}'{hint}")
        self.name = self.get("name", _name)
        self.label = f"{self.name}: "
        self.is_formula = "formula" in self.table
        if self.is_formula:
            kind = self.get("type", one_of("int", "float")) if self.has("type") else "formula"
            keys, subject = ["formula"], "a formula"
        else:
            kind = self.get("type", _KIND)
            keys, subject = list(_KEYS[kind]), f"type {kind}"
        self.kind = cast(Kind, kind)
        for word in self.table:
            if word not in (*_COMMON, *keys):
                raise self.error(word, f"{word} does not apply to {subject}")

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
    by_name = {entry.name: entry for entry in entries.values()}
    params = {name: _param(entry) for name, entry in by_name.items()}
    for name, entry in by_name.items():
        if entry.has("when"):
            when = entry.get("when", lambda value: _conditions(value, params))
            params[name] = replace(params[name], when=when)
        if entry.has("via"):
            params[name] = replace(params[name], via=entry.get("via", _VIA))
    _in_order({name: list(param.when) for name, param in params.items()}, by_name, "when")
    searched = tuple(param for param in params.values() if not param.formula)
    if not searched:
        raise InputError(f"{place}: param_list has only formulas, so there is nothing to search")
    places = {name: entry.table.at("name") for name, entry in by_name.items()}
    return Space(searched, _formulas(params, by_name)), places


def _in_order(uses: dict[str, list[str]], entries: dict[str, _Entry], word: str) -> list[str]:
    """The names, each after those that it uses."""
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise entries[cycle[0]].error(word, f"{word} forms a cycle: {' -> '.join(cycle)}") from None


def _formulas(params: dict[str, Param], entries: dict[str, _Entry]) -> tuple[Param, ...]:
    """Each is tried on the ends of its operands, so that no trial meets a division by zero."""
    parsed = {
        name: entries[name].get("formula", lambda text: Formula(str(text), params))
        for name, param in params.items()
        if param.formula
    }
    uses = {name: formula.names for name, formula in parsed.items()}
    order = [name for name in _in_order(uses, entries, "formula") if name in parsed]
    probes = {name: _probes(param) for name, param in params.items() if not param.formula}
    for name in order:
        formula = parsed[name]
        combinations = itertools.product(*(probes[operand] for operand in formula.names))
        probes[name] = []
        for values in itertools.islice(combinations, _MAX_PROBES):
            operands = dict(zip(formula.names, values, strict=True))
            try:
                probes[name].append(result_of(params[name], formula, operands))
            except NoValueError as error:
                problem = f"formula has no value for {operands}: {error}"
                raise entries[name].error("formula", problem) from None
    return tuple(replace(params[name], init=probes[name][0]) for name in order)


def _probes(param: Param) -> list[Value]:
    """The starting value first."""
    if param.values:
        return [param.init, *param.values]
    zero = [0] if param.zero or param.low < 0 < param.high else []
    return [param.init, param.low, param.high, *zero]


def _param(entry: _Entry) -> Param:
    if entry.is_formula:
        return Param(entry.name, entry.kind, formula=entry.get("formula", to_text))
    if entry.kind in ("float", "int"):
        param = _range(entry)
        default = param.decode(0.0)
    else:
        values = entry.get("values", _values) if entry.kind == "choice" else [False, True]
        default = values[0]
        ordered = sorted(values) if all(map(is_number, values)) else values
        param = Param(entry.name, entry.kind, values=ordered)
    if param.zero and entry.has("init_value"):
        param = _reaching_down_to(param, entry.get("init_value", _real))
    if entry.has("init_value") or ("init_value" in entry.table and None in param.values):
        return replace(param, init=entry.get("init_value", lambda value: _member(param, value)))
    return replace(param, init=default)


def _range(entry: _Entry) -> Param:
    number = _integer if entry.kind == "int" else _real
    low_key = _bound_key(entry, "min", "greater_than")
    high_key = _bound_key(entry, "max", "lower_than")
    low, high = entry.get(low_key, number), entry.get(high_key, number)
    if low > high:
        problem = f"{low_key} ({low}) is above {high_key} ({high}): the bounds are swapped"
        raise entry.error(low_key, problem)
    log = low > 0 and high / low >= AUTO_LOG_RATIO * (1 - 1e-9)
    if entry.has("scale"):
        log = entry.get("scale", one_of("log", "linear")) == "log"
    if log and (low < 0 or high < 1e-300):
        problem = f"scale log needs a range from 0 or above, not {low} to {high}"
        raise entry.error("scale", problem)
    step: float | None = 1 if entry.kind == "int" else None
    if entry.has("step"):
        step = given = entry.get("step", number)
        if not (high - low) / 1e15 < given <= (high - low or math.inf) * (1 + 1e-9):
            raise entry.error("step", f"step ({given}) must be above 0 and fit between the bounds")
    zero = log and low == 0
    if zero:
        low = high / ZERO_LOG_RATIO
        low = math.ceil(low / step) * step if step else float(f"{low:.12g}")
    return Param(entry.name, entry.kind, low=low, high=high, log=log, step=step, zero=zero)


def _reaching_down_to(param: Param, init: float) -> Param:
    """A log range from 0 spans more than its usual decades where the starting value needs that."""
    if not 0 < init < param.low:
        return param
    low = max(math.floor(init / param.step), 1) * param.step if param.step else init
    return replace(param, low=low)


def _bound_key(entry: _Entry, key: str, synonym: str) -> str:
    if key in entry.table and synonym in entry.table:
        raise entry.error(synonym, f"{key} and {synonym} are the same; give one of them")
    return synonym if synonym in entry.table else key


def _name(value: Any) -> str:
    name = to_text(value).strip().lstrip("-")
    if not re.fullmatch(r"[\w+][\w.+/@:\[\]-]*", name):
        raise InputError(f"must be the name of one of the script's values, not {value!r}")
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
    if not (param.low <= number <= param.high or (param.log and number == 0)):
        low = 0 if param.zero else param.low
        raise InputError(f"{number} lies outside the bounds {low} to {param.high}")
    return number


def _conditions(given: Any, params: Mapping[str, Param]) -> dict[str, list[Value]]:
    if not isinstance(given, Mapping):
        raise InputError(f"must look like {{optimizer: sgd}}, not {given!r}")
    when = {}
    for name, wanted in given.items():
        if name not in params:
            raise InputError(f"names no parameter: '{name}'{suggest(name, params)}")
        parent = params[name]
        if parent.formula:
            raise InputError(f"cannot depend on {name}, which is a formula")
        if parent.count is None:
            raise InputError(f"cannot depend on {name}, which is a continuous range")
        several = isinstance(wanted, list) and position(wanted, parent.values) is None
        when[name] = [_member(parent, value) for value in (wanted if several else [wanted])]
        if not when[name]:
            raise InputError(f"lists no value of {name}")
    return when


def read_value(param: Param, text: str) -> Value:
    """A value of the parameter, as typed on a command line."""
    return _member(param, read_scalar(text.strip()))
