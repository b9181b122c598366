"""The options of a search: one table for the command line, the parameter file and Python."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from autoft.core import repeats
from autoft.core.constraint import Constraint, folded
from autoft.core.direction import mode_for
from autoft.core.errors import InputError, suggest
from autoft.core.space import Params

DEFAULT_POPSIZE = 5
DEFAULT_ROUNDS = 10
DEFAULT_TRAININGS = 20.0
AUTO = "auto"
NO_CAP = 0  # as `round`, after a finished search was given a budget
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*(s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?\s*"


def to_number(value: Any) -> float:
    """An int stays an int, so that it loses no digits."""
    for convert in (int, float):
        try:
            number: float = convert(str(value))
            if math.isfinite(number):
                return number
        except (ValueError, OverflowError):
            continue
    raise InputError(f"must be a finite number, not {value!r}")


def to_bool(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InputError(f"must be true or false, not {value!r}")
    return word in ("true", "yes", "on", "1")


def to_text(value: Any) -> str:
    text = "" if value is None or isinstance(value, bool | list | dict) else str(value)
    if not text.strip() or re.search("[\0\ud800-\udbff]", text):  # no path can hold these
        raise InputError(f"must be text, not {value!r}")
    return text


def one_of(*names: str, **aliases: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        word = str(value).strip().lower()
        word = aliases.get(word, word)
        if word not in names:
            raise InputError(
                f"must be one of {', '.join(names)}, not {value!r}{suggest(word, names)}"
            )
        return word

    return convert


def whole(least: int, most: int = 2**63) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        number = to_number(value)
        if number != int(number) or not least <= number <= most:
            limit = f"from {least} to {most}" if most < 2**63 else f"of {least} or more"
            raise InputError(f"must be a whole number {limit}, not {value!r}")
        return int(number)

    return convert


def _duration(value: Any) -> float | None:
    """The seconds in `90m` or `1h30m`; None where the value names no unit."""
    text = str(value).strip().lower()
    if not re.fullmatch(f"({_AMOUNT})+", text):
        return None
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))


def _positive(value: Any, examples: str) -> float:
    try:
        number = _duration(value) or to_number(value)
    except InputError:
        number = 0
    if not 0 < number < math.inf:
        raise InputError(f"must be above 0 and look like {examples}, not {value!r}")
    return number


def _budget(value: Any) -> str:
    if _positive(value, "20 (trainings), 90m or 2h") < 1 and _duration(value) is None:
        raise InputError(f"must allow one training at least, not {value!r}")
    return str(value).strip()


def _timeout(value: Any) -> float:
    return _positive(value, "600 (seconds), 90m or 2h")


def _keep(value: Any) -> int | str:
    return "all" if str(value).lower() == "all" else whole(1)(value)


def _trials_per_gpu(value: Any) -> int | str:
    try:
        return AUTO if str(value).lower() == AUTO else whole(1, 1024)(value)
    except InputError:
        raise InputError(f"must be auto or a whole number from 1 to 1024, not {value!r}") from None


def _texts(value: Any) -> list[str]:
    return [to_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _constraints(value: Any) -> list[str]:
    return [str(Constraint.parse(text)) for text in _texts(value)]


def _repeats(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = [f"{name}={','.join(_texts(values))}" for name, values in value.items()]
    repeats.combinations(_texts(value))
    return _texts(value)


def _gpus(value: Any) -> list[str]:
    ids = [word.strip() for word in ",".join(_texts(value)).split(",")]
    for word in ids:
        if not re.fullmatch(r"[0-9]+|(GPU|MIG)-[\w/-]+", word):
            raise InputError(
                f"must be GPU numbers or UUIDs with commas, such as 0,1, not {value!r}"
            )
    ids = [str(int(word)) if word.isdigit() else word for word in ids]
    if len(set(ids)) < len(ids):
        raise InputError("names a GPU twice; trials_per_gpu puts several trials on one GPU")
    return ids


def _option(default: Any, convert: Callable[[Any], Any], metavar: str, help: str) -> Any:
    return field(default=default, metadata={"convert": convert, "metavar": metavar, "help": help})


@dataclass(frozen=True)
class Options:
    """None stands for an option that was left out and whose default depends on the others."""

    metric: str | None = _option(
        None,
        to_text,
        "NAME",
        "the score's name in the output (default: its last line); twice: a front",
    )
    mode: str | None = _option(
        None,
        one_of("max", "min", maximize="max", minimize="min", maximise="max", minimise="min"),
        "max|min",
        "the better direction (default: from the metric's name)",
    )
    score: str | None = _option(
        None, one_of("last", "best"), "last|best", "the report that belongs to the saved model"
    )
    eval: str | None = _option(
        None, to_text, "COMMAND", "scores each trained {model}; --metric is read from it"
    )
    stop_metric: str | None = _option(
        None, to_text, "NAME", "with --eval: the training's own validation (default: found)"
    )
    test: str | None = _option(
        None, to_text, "COMMAND", "scores the winner's and the baseline's {model}, at the end"
    )
    repeat: list[str] | None = _option(
        None, _repeats, "NAME=A,B", "a trial trains once for each value, and scores their mean"
    )
    budget: str | None = _option(
        None, _budget, "B", "20: the time of 20 full trainings (the default); 90m, 2h: wall time"
    )
    n_trials: int | None = _option(None, whole(1), "N", "exactly N trials, the baseline included")
    constraint: list[str] | None = _option(
        None, _constraints, "'NAME<=X'", "only a trial that meets it can win; may be repeated"
    )
    gpu: list[str] | None = _option(
        None, _gpus, "0,1", "GPUs to use (default: every visible one, else the CPU)"
    )
    output_dir: str | None = _option(None, to_text, "DIR", "default: output_YYYYmmddHHMMSS")
    resume: bool = _option(False, to_bool, "", "go on if --output_dir holds this search")
    tuning_strategy: str = _option(
        "gp",
        one_of("gp", "pshe2", "hazero", "random", "grid"),
        "NAME",
        "gp (default), pshe2, hazero, random, grid",
    )
    evaluator: str = _option(
        "earlystop",
        one_of("earlystop", "fulltrail", "populationbased", modelbased="populationbased"),
        "NAME",
        "earlystop (default), fulltrail, populationbased",
    )
    popsize: int | None = _option(None, whole(1, 10_000), "N", "trials in a round (default: 5)")
    round: int | None = _option(None, whole(1), "N", "rounds to run (default: 10)")
    warm_start: list[str] | None = _option(
        None, _texts, "DIR", "output folders of earlier searches to learn from"
    )
    seed: int | None = _option(None, whole(0), "N", "the search's seed (default: random)")
    timeout: float | None = _option(None, _timeout, "T", "the limit for a trial: seconds, 90m, 2h")
    max_to_keep: int | str = _option(
        5, _keep, "N|all", "how many models stay (default: the best 5)"
    )
    workers: int = _option(1, whole(1, 1024), "N", "trials at a time on the CPU, on each rank")
    gpus_per_trial: int = _option(1, whole(1, 1024), "N", "GPUs that each trial gets")
    trials_per_gpu: int | str = _option(
        AUTO, _trials_per_gpu, "N|auto", "trials that share each GPU (default: as many as help)"
    )
    cold_start: bool = _option(False, to_bool, "", "never do the script's imports ahead of a trial")
    python: str | None = _option(None, to_text, "PATH", "the interpreter for a .py script")
    checkpoint_flag: str | None = _option(
        None, to_text, "FLAG", "the script's flag for its output folder (default: found)"
    )
    saves: list[str] | None = _option(
        None, _texts, "PATH", "the model, among what the script writes (default: found)"
    )
    shared: list[str] | None = _option(
        None, _texts, "PATH", "a file or folder that all trials write to in place (default: none)"
    )
    starts_from: list[str] | None = _option(
        None, _texts, "PATH", "starting weights that the script saves over (default: none)"
    )
    new_code: bool = _option(False, to_bool, "", "on resume, run the code as it is now")
    flag_style: str | None = _option(
        None,
        one_of("--k=v", "--k v", "k=v", "k v", equals="--k=v", space="--k v", hydra="k=v"),
        "STYLE",
        "--k=v, '--k v', k=v or 'k v' (default: found)",
    )
    config_file: str | None = _option(
        None, to_text, "FILE", "the script's YAML or JSON; each trial gets a copy with its values"
    )
    epochs_flag: str | None = _option(
        None, to_text, "FLAG", "populationbased: the script's flag for epochs (default: found)"
    )
    weights_flag: str | None = _option(
        None, to_text, "FLAG", "populationbased: its flag for starting weights (default: found)"
    )
    seed_flag: str | None = _option(
        None, to_text, "FLAG", "confirm: the script's flag for its seed (default: found)"
    )
    # What a second and a third --metric and --mode have said.
    more_metrics: list[str] = field(default_factory=list)
    more_modes: list[str] = field(default_factory=list)

    @property
    def objectives(self) -> dict[str, str]:
        """Those besides the score, each with its mode."""
        if len(self.more_modes) not in (0, len(self.more_metrics)):
            raise InputError(
                f"--mode is given {1 + len(self.more_modes)} times for "
                f"{1 + len(self.more_metrics)} of --metric; give one for each, in the same order"
            )
        modes = self.more_modes or map(mode_for, self.more_metrics)
        return dict(zip(self.more_metrics, modes, strict=True))

    @cached_property
    def repeats(self) -> list[Params]:
        """The values of each training of a trial."""
        return repeats.combinations(self.repeat or [])

    @property
    def population(self) -> int:
        return self.popsize or DEFAULT_POPSIZE

    @property
    def slots_per_gpu(self) -> int:
        """Without the extra ones of `auto`."""
        return self.trials_per_gpu if isinstance(self.trials_per_gpu, int) else 1

    @property
    def in_rounds(self) -> bool:
        return self.tuning_strategy in ("pshe2", "hazero") or self.continues_models

    @property
    def constraints(self) -> list[Constraint]:
        return [Constraint.parse(text) for text in self.constraint or []]

    @property
    def continues_models(self) -> bool:
        return self.evaluator == "populationbased"

    @property
    def trial_cap(self) -> int | None:
        if self.n_trials:
            return self.n_trials
        if self.round == NO_CAP:
            return None
        if self.popsize or self.round or (self.in_rounds and self.budget is None):
            return self.population * (self.round or DEFAULT_ROUNDS)
        return None

    @property
    def wall_seconds(self) -> float | None:
        return _duration(self.budget)

    @property
    def trainings(self) -> float | None:
        """The budget in whole trials, where it counts full trainings."""
        if self.budget is None:
            return None if self.trial_cap or self.tuning_strategy == "grid" else DEFAULT_TRAININGS
        return None if self.wall_seconds else max(float(self.budget) / len(self.repeats), 1.0)


OPTIONS = {option.name: option for option in fields(Options) if option.metadata}
# These say where and how long a search runs, so they may change when it is resumed.
MACHINE = ("gpu", "workers", "gpus_per_trial", "trials_per_gpu", "cold_start", "python", "timeout")
CHANGEABLE = (
    *MACHINE,
    "budget",
    "round",
    "n_trials",
    "max_to_keep",
    "shared",
    "starts_from",
    "new_code",
    "test",
)
# These may change until a trial has finished: they answer a question about the score.
SCORING = ("metric", "mode", "score", "constraint", "eval")


def option_name(word: str) -> str:
    return word.strip().lower().replace("-", "_")


def convert_options(given: Mapping[str, Any], where: Callable[[str], str]) -> dict[str, Any]:
    """Checked values under their fields' names. `where` starts a message about a given key."""
    converted: dict[str, Any] = {}
    for word, value in given.items():
        name = option_name(word)
        if name not in OPTIONS:
            raise InputError(f"{where(word)} is not an option{suggest(name, OPTIONS)}")
        if name in converted:
            raise InputError(f"{where(word)} is given twice")
        if value is not None:
            try:
                converted |= _converted(name, value)
            except InputError as error:
                raise InputError(f"{where(word)} {error}") from None
    return converted


def _converted(name: str, value: Any) -> dict[str, Any]:
    convert = OPTIONS[name].metadata["convert"]
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if name not in ("metric", "mode"):
        return {name: convert(value)}
    first, *more = map(convert, value if isinstance(value, list | tuple) and value else [value])
    if name == "metric" and len(set(map(folded, [first, *more]))) <= len(more):
        raise InputError("names one metric twice")
    return {name: first, f"more_{name}s": more}
