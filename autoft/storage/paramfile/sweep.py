"""A Weights & Biases sweep file, translated into the keys of a parameter file."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.options import OPTIONS, to_number
from autoft.storage.paramfile.document import Section

_STRATEGIES = {"bayes": "gp", "random": "random", "grid": "grid"}
_LABELS = ("program", "name", "description", "project", "entity")  # no part of the search
_NOT_USED = {
    "early_terminate": "--evaluator decides when a trial stops",
    "controller": "",
    "scheduler": "",
    "job": "",
    "launch_scheduler": "",
}
_OWN_KEYS = ("init_value", "via", "when")  # autoft's, which a user may add to a parameter
_RANGE_KEYS = ("distribution", "min", "max", "q", "mu", "sigma")
_PARAMETER_KEYS = (*_RANGE_KEYS, "value", "values", "probabilities", *_OWN_KEYS)
_RANGES = """uniform int_uniform q_uniform log_uniform log_uniform_values q_log_uniform
q_log_uniform_values inv_log_uniform inv_log_uniform_values normal q_normal log_normal
q_log_normal"""
_SIGMAS = 3


class Sweep:
    def __init__(self, file: Section) -> None:
        self.args: list[str] = []  # the fixed words of its `command`
        self.notes: list[str] = []  # what cannot be honoured
        self._file = file
        self._rows: list[tuple[str, Any, str]] = []
        for word, value in file.items():
            self._read(word, value)
        self.top = Section(file.place, self._rows)

    def _read(self, word: str, value: Any) -> None:
        place = self._file.at(word)
        if word == "parameters":
            self._rows.append(("param_list", list(self._entries(value, place, "")), place))
        elif word == "metric" and isinstance(value, Mapping):
            self._read_metric(Section.of(value, place))
        elif word == "method":
            if str(value).lower() not in _STRATEGIES:
                raise InputError(f"{place}: method must be bayes, random or grid, not {value!r}")
            self._rows.append(("tuning_strategy", _STRATEGIES[value.lower()], place))
        elif word == "run_cap":
            self._rows.append(("n_trials", value, place))
        elif word == "command":
            self._read_command(value, place)
        elif word in _NOT_USED:
            self._not_used(place, word, _NOT_USED[word])
        elif word in OPTIONS:
            self._rows.append((word, value, place))
        elif word not in _LABELS:
            known = ["method", "command", "run_cap", *_LABELS, *_NOT_USED, *OPTIONS]
            raise InputError(f"{place}: unknown key '{word}'{suggest(word, known)}")

    def _not_used(self, place: str, what: str, instead: str = "") -> None:
        self.notes.append(f"{place}: {what} is not used" + (f"; {instead}" if instead else ""))

    def _read_metric(self, metric: Section) -> None:
        for word, value in metric.items():
            if option := {"name": "metric", "goal": "mode"}.get(word):
                self._rows.append((option, value, metric.at(word)))
            elif hint := suggest(word, ["name", "goal"]) if word != "target" else "":
                raise InputError(f"{metric.at(word)}: unknown key '{word}'{hint}")
            else:
                self._not_used(metric.at(word), f"the metric's {word}")

    def _read_command(self, command: Any, place: str) -> None:
        if not isinstance(command, list):
            raise InputError(f"{place}: command must be a list of words")
        words = [str(word) for word in command]
        program = ("${program}", self._file.get("program"))
        scripts = [at for at, word in enumerate(words) if word in program or word.endswith(".py")]
        start = scripts[0] if scripts else len(words)
        usual = ("${env}", "${interpreter}", "python", "python3", "-u", "${args}")
        if launcher := [word for word in words[:start] if word not in usual]:
            self._not_used(place, f"the command's `{' '.join(launcher)}`", "make it part of SCRIPT")
        for word in words[start + 1 :]:
            if word == "${args_no_hyphens}":
                self._rows.append(("flag_style", "k=v", place))
            elif word == "${args_no_equals}":
                self._rows.append(("flag_style", "--k v", place))
            elif word in ("${args}", "${args_no_boolean_flags}"):
                continue
            elif "${" in word:
                raise InputError(f"{place}: autoft cannot fill in {word}; pass it after --")
            else:
                self.args.append(word)

    def _entries(self, parameters: Any, place: str, prefix: str) -> Iterator[Section]:
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError(f"{place}: parameters must map each name to its values or range")
        for name, data in parameters.items():
            at = parameters.at(name) if isinstance(parameters, Section) else place
            given = Section.of(data, at)
            if "parameters" in given:
                yield from self._entries(given["parameters"], at, f"{prefix}{name}.")
                continue
            try:
                fields = {"name": f"{prefix}{name}", **self._fields(given, f"{at}: {name}")}
            except InputError as error:
                raise InputError(f"{at}: {name}: {error}") from None
            yield Section(at, [(word, value, at) for word, value in fields.items()])

    def _fields(self, given: Section, place: str) -> dict[str, Any]:
        kind = str(given.get("distribution", "")).lower()
        if kind not in ("", "constant", "categorical", *_RANGES.split()):
            raise InputError(f"the distribution {kind} is not supported; give min and max")
        for word in given:
            if word not in _PARAMETER_KEYS:
                raise InputError(f"unknown key '{word}'{suggest(word, _PARAMETER_KEYS)}")
        own = {word: given[word] for word in _OWN_KEYS if word in given}
        if "probabilities" in given:
            self._not_used(place, "probabilities")
        if "value" in given:
            return {"type": "choice", "values": [given["value"]], **own}
        if "values" in given:
            return {"type": "choice", "values": given["values"], **own}
        if "normal" in kind:
            self.notes.append(f"{place}: {kind} is searched as a range, mu +/- {_SIGMAS} sigma")
        try:
            return {**_range(kind, given), **own}
        except (OverflowError, ZeroDivisionError):
            raise InputError(f"{kind} cannot take these numbers") from None


def _range(kind: str, given: Section) -> dict[str, Any]:
    if "normal" in kind:
        mu, sigma = _number(given, "mu", 0), _number(given, "sigma", 1)
        low, high = mu - _SIGMAS * sigma, mu + _SIGMAS * sigma
    else:
        low, high = _number(given, "min"), _number(given, "max")
    is_whole = kind == "int_uniform" or (not kind and type(low) is type(high) is int)
    if "log" in kind and not kind.endswith("_values"):  # its bounds are natural logarithms
        low, high = math.exp(low), math.exp(high)
    if kind == "inv_log_uniform":
        low, high = 1 / high, 1 / low
    fields: dict[str, Any] = {"scale": "log" if "log" in kind else "linear"}
    if kind.startswith("q_"):  # multiples of q
        step = fields["step"] = _number(given, "q", 1)
        low = float(f"{math.ceil(low / step - 1e-9) * step:.12g}")
        high = float(f"{math.floor(high / step + 1e-9) * step:.12g}")
        is_whole = step == int(step)
    return {"type": "int" if is_whole else "float", "min": low, "max": high, **fields}


def _number(given: Section, word: str, default: float | None = None) -> float:
    if given.get(word, default) is None:
        raise InputError(f"{word} is missing")
    try:
        return to_number(given.get(word, default))
    except InputError as error:
        raise InputError(f"{word} {error}") from None
