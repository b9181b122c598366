"""The search that follows the advice: its parameter file, and the command that starts it."""

import hashlib
import itertools
import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from autoft.core.formula import Formula
from autoft.core.options import Options
from autoft.core.record import Record
from autoft.core.space import Param, Params, Value, position
from autoft.reporting import formatting
from autoft.reporting.account import retraining
from autoft.reporting.account.advice import Advice
from autoft.reporting.files.summary import to_yaml
from autoft.reporting.masking import masker
from autoft.storage.atomic import write_text

_NOT_COPIED = ("output_dir", "resume", "seed", "warm_start")


def next_params(record: Record, advice: Advice) -> str | None:
    """The file's text. None where no advice changes the space."""
    if not advice.changed or record.history.best is None:
        return None
    space = record.space
    params = [advice.changed.get(param.name, param) for param in space.entries]
    params += [param.at_its_start() for param in space.pinned if _is_needed(param, record)]
    params = _reachable(params, [param.name for param in record.declared.entries])
    start = _start(record, params)
    entries = [_entry(param, start.get(param.name, param.init)) for param in params]
    lines = [f"{name}: {to_yaml(value, flow=True)}" for name, value in _options(record).items()]
    lines += ["param_list:", *(f"- {to_yaml(entry, flow=True)}" for entry in entries)]
    return "\n".join(lines) + "\n"


def next_command(record: Record, advice: Advice, shown: str) -> str | None:
    shown, _ = retraining.from_working_folder(record, shown)
    if advice.changed:
        return _with_new_space(record, shown)
    if any(tip.kind == "go on" for tip in advice.tips):
        return formatting.command(["autoft", "resume", shown, *_double_budget(record.options)])
    return None


def file_name(folder: Path) -> str:
    """next_params.yaml, with a number once the user has edited that file."""
    numbered = (f"next_params_{number}.yaml" for number in itertools.count(2))
    names = itertools.chain(["next_params.yaml"], numbered)
    return next(name for name in names if not _is_edited(folder / name))


def write_next_params(record: Record, advice: Advice, folder: Path) -> None:
    path = folder / file_name(folder)
    if text := next_params(record, advice):
        write_text(path, f"{_heading(text)}\n{text}", private=masker(record)(text) != text)
    else:
        path.unlink(missing_ok=True)


def _is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    heading, _, text = path.read_text("utf-8", "replace").partition("\n")
    return heading != _heading(text)


def _heading(text: str) -> str:
    checksum = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]
    return f"# The ranges that autoft advises. If you edit this file, autoft keeps it. ({checksum})"


def _with_new_space(record: Record, shown: str) -> str:
    return formatting.command(
        ["autoft", "resume", shown, "--param_file", os.path.join(shown, file_name(Path(shown)))]
    )


def _double_budget(options: Options) -> list[str]:
    words = []
    if options.n_trials:
        words += ["--n_trials", str(2 * options.n_trials)]
    elif options.trial_cap:
        words += ["--round", str(2 * options.trial_cap // options.population)]
    if options.wall_seconds:
        words += ["--budget", f"{math.ceil(2 * options.wall_seconds / 60)}m"]
    elif options.trainings:
        words += ["--budget", f"{2 * options.trainings:g}"]
    return words


def _options(record: Record) -> dict[str, Any]:
    defaults, options = asdict(Options()), asdict(record.options)
    options["round"] = options["round"] or None  # 0 stands for no limit, and is not valid input
    for name in ("metric", "mode"):
        if more := options.pop(f"more_{name}s"):
            options[name] = [options[name], *more]
    return {k: v for k, v in options.items() if v != defaults[k] and k not in _NOT_COPIED}


def _is_needed(param: Param, record: Record) -> bool:
    """One that has no effect still needs a value if the script has none, or a formula uses it."""
    names = [each.name for each in record.declared.entries]
    operands = [
        name for each in record.space.formulas for name in Formula(each.formula, names).names
    ]
    return param.name not in record.recipe.own_values or param.name in operands


def _reachable(params: list[Param], names: list[str]) -> list[Param]:
    """Updates each `when`, and drops the parameters that can no longer get a value."""
    by_name = {param.name: param for param in params}
    kept = []
    for param in params:
        when = {
            name: [value for value in allowed if name in by_name and _allows(by_name[name], value)]
            for name, allowed in param.when.items()
        }
        operands = Formula(param.formula, names).names if param.formula else []
        if all(when.values()) and all(name in by_name for name in operands):
            kept.append(replace(param, when=when))
    return kept if len(kept) == len(params) else _reachable(kept, names)


def _allows(param: Param, value: Any) -> bool:
    if param.values:
        return position(value, param.values) is not None
    return bool(param.low <= value <= param.high or (param.log and value == 0))


def _start(record: Record, params: list[Param]) -> Params:
    """The old start, or else the winner. A mix of the two has never run, and may well fail."""
    history = record.history
    searched = [param for param in params if not param.formula]
    is_allowed = all(_allows(param, param.init) for param in searched)
    if history.best is None or (is_allowed and history.trials[0].state == "finished"):
        return {}
    return history.best.params


def _entry(param: Param, start: Value) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": param.name}
    if param.type != "formula":
        entry["type"] = param.type
    if param.formula:
        entry["formula"] = param.formula
    elif _allows(param, start):
        entry["init_value"] = start
    if param.type == "choice":
        entry["values"] = param.values
    elif not (param.values or param.formula):
        entry |= {"min": param.nth(0), "max": param.high, "scale": "log" if param.log else "linear"}
        if param.step and (param.type == "float" or param.step != 1):
            entry["step"] = param.step
    if param.when:
        entry["when"] = param.when
    if param.via:
        entry["via"] = param.via
    return entry
