"""`autoft init`: a first params.yaml, from the script's own values."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoft.cli.common import say
from autoft.cli.first_trial import SECONDS, metrics_shown
from autoft.core.errors import InputError
from autoft.core.flag import yaml_float
from autoft.core.space import Value
from autoft.planning.plan import Request
from autoft.script.likely_metric import likely_metric
from autoft.script.reading import read_script
from autoft.script.script import Script
from autoft.script.usual import Suggestion, config_with_rate, suggest_params

_IDLE = "changed nothing at the start of the training"
_HEAD = """\
# Drafted by `autoft init`. Each init_value is the script's own, and trial 0 runs exactly those.
# Bounds are inclusive. Fewer parameters and narrower ranges make a faster search.
"""


def init(
    script: str,
    args: list[str],
    *,
    param_file: str = "params.yaml",
    python: str | None = None,
    config_file: str | None = None,
) -> dict[str, Any]:
    if Path(param_file).exists():
        raise InputError(f"{param_file} exists already; name another with --param_file")
    found = read_script(script, args, python, config_file)
    if found.source.has_parser and found.open and not found.options:
        raise InputError(f"cannot detect the options of {found.name}: {found.probed.missed}")
    if not config_file and (config_file := config_with_rate(found)):
        found = found.with_config(config_file)
    suggestions = suggest_params(found)
    tuned = [one.entry["name"] for one in suggestions if one.is_tuned]
    if not tuned:
        raise InputError(_nothing_to_tune(found, suggestions, param_file))
    options = {
        key: value for key, value in [("python", python), ("config_file", config_file)] if value
    }
    entries = {"param_list": [one.entry for one in suggestions if one.is_tuned]}
    say(f"Running {found.name} for at most {SECONDS} s at a time, to see what it does.")
    guess = likely_metric(found)
    shown = metrics_shown(Request(script, args, {}, entries, options), guess)
    if shown.unseen:
        say(
            f"It showed no metric before it ended ({shown.unseen}), so the draft goes by the "
            "source."
        )
    metric = shown.validation or guess
    idle = [one for one in suggestions if one.is_tuned and one.entry["name"] in shown.idle]
    if idle and len(shown.idle) < len(tuned):
        suggestions = _without(idle, suggestions)
        tuned = [one.entry["name"] for one in suggestions if one.is_tuned]
        say(f"Left out, since it {_IDLE}: {', '.join(shown.idle)}.")
    elif idle:
        say(f"Check the draft: each of its parameters {_IDLE}.")
    text = _draft(metric, options, suggestions)
    try:
        with open(param_file, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {param_file}: {error.strerror}") from None

    words = ["autoft", "check", script]
    if param_file != "params.yaml":
        words += ["--param_file", param_file]
    if metric is None and not found.source.calls("report_final_result"):
        words += ["--metric", shown.test or "NAME"]
        if shown.test:
            say(f"It shows no validation. To tune on the test set, name '{shown.test}'.")
    if args:
        words += ["--", *args]
    by = f" for the best {metric}" if metric else ""
    say(f"Wrote {param_file}, which tunes {', '.join(tuned)}{by}.")
    say(f"Look it over, then try one trial: {shlex.join(words)}")
    return {"param_file": param_file, "metric": metric, "tuned": tuned}


def _without(idle: list[Suggestion], suggestions: list[Suggestion]) -> list[Suggestion]:
    """A formula goes with the parameter that it follows."""
    names = {one.entry["name"] for one in idle}
    return [
        replace(one, is_tuned=False, remark=f"it {_IDLE}")
        if one in idle or names & set(one.entry.get("formula", "").split())
        else one
        for one in suggestions
    ]


def _nothing_to_tune(script: Script, suggestions: list[Suggestion], param_file: str) -> str:
    if fixed := [one.entry["name"] for one in suggestions if one.is_fixed]:
        advice = f"take {fixed[0]} off the command line"
    else:
        advice = f"write {param_file} yourself, or name its YAML or JSON with --config_file"
    return f"{script.name} leaves none of the usual parameters to tune; {advice}"


def _draft(metric: str | None, options: dict[str, str], suggestions: list[Suggestion]) -> str:
    first = f"metric: {_yaml(metric)}" if metric else "# metric: val_accuracy"
    lines = [f"{first}  # the score's name in the output; with none, the last line is the score"]
    lines += [f"{key}: {_yaml(value)}" for key, value in options.items()]
    lines.append("param_list:")
    lines += [_line(one) for one in suggestions if one.is_tuned]
    if others := [f"# {_line(one)}" for one in suggestions if not one.is_tuned]:
        lines += ["# These can be tuned too:", *others]
    return _HEAD + "\n".join(lines) + "\n"


def _line(suggestion: Suggestion) -> str:
    fields = ", ".join(f"{key}: {_yaml(value)}" for key, value in suggestion.entry.items())
    remark = " ".join(suggestion.remark.split())
    return f"- {{{fields}}}  # {remark}" if remark else f"- {{{fields}}}"


def _yaml(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, float):
        return yaml_float(value)
    is_plain = isinstance(value, str) and re.fullmatch(r"([A-Za-z]|[\d.]+ \* )[\w./@ -]*", value)
    return value if is_plain else json.dumps(value)
