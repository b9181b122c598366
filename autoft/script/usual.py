"""The parameters that are usually worth tuning, as a script has them, with a range for each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from autoft.core.errors import InputError
from autoft.core.flag import Flag, normal_name
from autoft.core.space import Value, is_number
from autoft.core.vocabulary import ROLES, role_of
from autoft.frameworks import FRAMEWORKS
from autoft.script.code import CodePlace, as_flag, exact_name
from autoft.script.literals import SYNONYMS, path_of
from autoft.script.router import Router
from autoft.script.script import Script
from autoft.storage.paramfile.nodes import read_scalar

MAX_TUNED = 4  # the default budget does no justice to more
# The roles that are suggested, most important first.
_KINDS = ("lr", "rank", "batch_size", "weight_decay", "warmup", "dropout", "momentum", "epochs")
_RATE_OF_A_PART = re.compile(r"(?!min|end|final|warmup|last|best)\w+_(lr|learning_rate)")  # head_lr
_NOT_TRAINING = re.compile(r"(?i)^(map|filter|predict|evaluate)\.|(\b|_)(val|valid|eval|test)[_.]")
_HIGHEST = {"weight_decay": 0.1, "warmup": 0.2, "dropout": 0.5, "momentum": 0.99}


@dataclass(frozen=True)
class Suggestion:
    entry: dict[str, Any]  # for param_list
    remark: str = ""
    is_tuned: bool = True  # else it is written as a comment
    is_fixed: bool = False  # by the user's command


@dataclass(frozen=True)
class _Found:
    name: str
    value: Value  # the script's own
    flag: Flag
    where: str = ""  # in the code


def suggest_params(script: Script) -> list[Suggestion]:
    router = Router(script)
    suggestions: list[Suggestion] = []
    tuned = 0
    for kind in _KINDS:
        for found in _find(router, kind):
            one = _suggestion(router, kind, found)
            # A script with options has chosen which of its values matter.
            is_minor = kind == "epochs" or (bool(script.options and found.where) and kind != "lr")
            if is_minor or tuned == MAX_TUNED:
                one = replace(one, is_tuned=False)
            tuned += one.is_tuned
            suggestions.append(one)
            if kind == "rank":
                suggestions += _scaled_alpha(router, found, one)
    return suggestions if tuned else suggestions + _positional(router)


def _positional(router: Router) -> list[Suggestion]:
    """Fractions that the script takes from sys.argv: its author meant them to be varied."""
    suggestions = []
    for place in router.code.positional():
        if isinstance(place.value, float) and place.value > 0 and not role_of(place.name):
            entry = {"name": place.name, **_range("lr", place.value, as_flag([place]))}
            if place.value <= 1:  # it may be a share
                entry["max"] = min(entry["max"], 1.0)
            suggestions.append(Suggestion(entry, f"{place.where}; check its range"))
    return suggestions[:MAX_TUNED]


def config_with_rate(script: Script) -> str | None:
    """The script's config file, where no option and no override reaches the learning rate."""
    names = ROLES["lr"].common.split()
    if is_number(script.value(*names)) or Router(script).channel:
        return None
    files = [
        file
        for file, keys in script.named_configs.items()
        if any(key.leaf in names and is_number(key.default) for key in keys)
    ]
    return files[0] if len(files) == 1 else None


def _find(router: Router, kind: str) -> list[_Found]:
    script = router.script
    names = ROLES[kind].common.split() + (ROLES["penalty"].names if kind == "weight_decay" else [])
    switches = [name for framework in FRAMEWORKS for name in framework.lora_switches]
    if script.value(*switches, "use_lora") is False:
        names = [name for name in names if "lora" not in name]
    names += _options_passed_as(script, names)
    unset: list[_Found] = []  # rates with no default
    for group in _lookups(router, names):
        usable = [found for found in group if _range(kind, found.value, found.flag)]
        # A literal beside an option with no default is most likely that option's fallback.
        if usable and not (unset and usable[0].where):
            return _with_parts(router, usable) if kind == "lr" else usable[:1]
        if kind == "lr":
            unset += [found for found in group if found.value is None and not found.flag.switch]
    if unset or kind != "lr":
        return unset[:1]
    return _rates_of_parts(router)


def _options_passed_as(script: Script, names: list[str]) -> list[str]:
    """`--rank` may be a process's. It is LoRA's where the script passes it on as that."""
    passed = [
        path_of(value).rpartition(".")[2]
        for (callee, keyword), name in SYNONYMS.items()
        if name in names
        for value in script.training_source.keywords(keyword, callee)
    ]
    return [name for name in passed if script.named(name)]


def _with_parts(router: Router, rates: list[_Found]) -> list[_Found]:
    """`AdamW(lr=CFG.encoder_lr)` leads to one part's rate, and CFG may have those of others."""
    if not rates[0].where:
        return rates
    parts = [one for one in _rates_of_parts(router) if one.where and not role_of(one.flag.leaf)]
    return [rate for rate in rates if all(rate.flag.edits != p.flag.edits for p in parts)] + parts


def _rates_of_parts(router: Router) -> list[_Found]:
    known = [flag.leaf for flag in router.script.options] + router.code.names()
    names = [
        name for name in dict.fromkeys(map(str.lower, known)) if _RATE_OF_A_PART.fullmatch(name)
    ]
    rates = []
    for name in names:
        found = (one for group in _lookups(router, [name]) for one in group)
        rates += [one for one in found if _range("lr", one.value, one.flag)][:1]
    return rates


def _lookups(router: Router, names: list[str]) -> Iterator[list[_Found]]:
    """What each name finds, by each way into the script. Later ways cost more."""
    script = router.script
    for flag in filter(None, map(script.named, names)):
        name = flag.name if "." in flag.name or flag.parser == "config" else normal_name(str(flag))
        yield [_Found(name, script.value(flag.leaf), flag)]
    for name in names:
        if steps := script.steps_for_ratio(name):
            yield [_Found(name, script.value(steps.leaf), steps)]
    if router.channel:
        keys = [key for file in script.named_configs.values() for key in file]
        for name in names:
            yield [_Found(key.name, key.default, key) for key in keys if key.leaf == name][:1]
    for variable, default in router.by_environment.variables.items():
        if variable.lower() in names:
            yield [_Found(variable, _as_number(default), Flag(variable, [variable], "env"))]
    is_sealed = bool(script.shell and script.shell.ignores_arguments)
    for name in names:
        yield _in_code(router, name, router.by_code.written_places(name, asked=is_sealed))
    for name in names if not script.framework else []:
        yield _in_code(router, name, router.code.left_out(name))


def _in_code(router: Router, name: str, places: list[CodePlace]) -> list[_Found]:
    if not places:
        return []
    first = places[0]
    if router.channel and first.edit.file in router.script.args:  # a config file in Python
        key = first.names[-1].partition(".")[2]
        return [_Found(key, first.value, Flag(key, [key], "pairs"))]
    name = first.name if first.name.lower() == name else name
    if len(places) > 1 and all(place.value == first.value for place in places):
        where = ", ".join(place.where for place in places)
        return [_Found(f"{name}@all", _as_number(first.value), as_flag(places), where)]
    likeliest_first = sorted(places, key=lambda place: not place.value)
    return [
        _Found(exact_name(name, one, places), _as_number(one.value), as_flag([one]), one.where)
        for one in likeliest_first
        if not any(map(_NOT_TRAINING.search, one.names))
    ]


def _as_number(value: Value) -> Value:
    return read_scalar(value) if isinstance(value, str) else value


def _suggestion(router: Router, kind: str, found: _Found) -> Suggestion:
    script, value, remark = router.script, found.value, found.where
    if value is None:
        rates = (one.usual_rate for one in FRAMEWORKS if script.source.uses(one.name))
        value = next(filter(None, rates), 1e-3)
        remark = "the script has no default: set init_value to the rate that you would use"
    entry = {"name": found.name, **_range(kind, value, found.flag), **_via(router, found)}
    if script.given(found.flag) is not None:
        return Suggestion(entry, "to tune it, take it off the command line", False, True)
    return Suggestion(entry, remark)


def _via(router: Router, found: _Found) -> dict[str, str]:
    """Only where the name alone would take another way."""
    way = found.flag.parser
    try:
        is_needed = way in ("code", "env") and router.resolve(found.name).parser != way
    except InputError:
        is_needed = True
    return {"via": way} if is_needed else {}


def _scaled_alpha(router: Router, rank: _Found, tuned: Suggestion) -> list[Suggestion]:
    """LoRA's update is scaled by alpha / rank, so alpha follows the rank."""
    for group in _lookups(router, ["lora_alpha"]):
        for alpha in group:
            is_own = alpha.flag.edits != rank.flag.edits or not alpha.flag.edits
            if is_own and is_number(alpha.value) and router.script.given(alpha.flag) is None:
                formula = f"{alpha.value / rank.value:.12g} * {rank.name}"
                whole = {"type": "int"} if "." in formula.split()[0] else {}
                entry = {"name": alpha.name, "formula": formula, **whole, **_via(router, alpha)}
                return [Suggestion(entry, alpha.where, tuned.is_tuned)]
        if group:
            break
    return []


def _range(kind: str, value: Value, flag: Flag) -> dict[str, Value]:
    """Nothing where the default is no ordinary value of its kind, such as -1 for "automatic"."""
    if flag.switch or not is_number(value):
        return {}
    if flag.choices:
        return {"type": "choice", "init_value": value, "values": flag.choices}
    if kind in ("batch_size", "rank", "epochs"):
        sizes = sorted({max(int(value) // 2, 1), int(value), int(value) * 2})
        return {"type": "choice", "init_value": int(value), "values": sizes} if value >= 1 else {}
    if flag.type == "int" or value < 0 or (value == 0 and kind == "lr"):
        return {}
    if kind in ("lr", "weight_decay") and value > 0:
        low, high = float(f"{value / 10:.6g}"), float(f"{value * 10:.6g}")
    elif value < 1:
        low, high = min(value, 0.8) if kind == "momentum" else 0, max(value, _HIGHEST[kind])
    else:
        return {}
    scale = "log" if kind in ("lr", "weight_decay") else "linear"
    return {"type": "float", "init_value": float(value), "min": low, "max": high, "scale": scale}
