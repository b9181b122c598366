"""`autoft init`: a first params.yaml, from the script's own options."""

import json
import re
import shlex
import sys
from pathlib import Path

from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.flag import Flag, plain, yaml_float
from autoft.core.space import Value, is_number
from autoft.script import outputs
from autoft.script.script import Script
from autoft.script.source import literal
from autoft.storage.paramfile.nodes import read_scalar

# A kind of parameter, and the names that it goes by, likeliest first.
_USUAL = {
    "rate": "learning_rate lr base_lr init_lr max_lr lr0 blr lr_base",
    "decay": "weight_decay wd l2",
    "batch": "per_device_train_batch_size train_batch_size batch_size global_batch_size batchsize "
    "batch bs",
    "warmup": "warmup_ratio warmup_proportion",
    "dropout": "dropout dropout_rate drop_rate drop lora_dropout",
    "momentum": "momentum",
    "rank": "lora_r lora_rank",
}
_MAY_WRITE = "(?i).*(save|checkpoint|write|export|logger|trainer).*|dump|mkdir|makedirs"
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
) -> int:
    taken = InputError(f"{param_file} exists already; name another with --param_file")
    if Path(param_file).exists():
        raise taken
    found = Script(script, args, python, config_file)
    if not found.options:
        raise InputError(
            f"cannot detect the options of {found.name}: {found.missed}. Write {param_file} "
            "yourself, or name the script's YAML or JSON with --config_file"
        )
    options = {"python": python, "config_file": config_file, "saves": _saves(found)}
    metric = _metric(found)
    entries, tuned = _entries(found)
    text = _HEAD + (f"metric: {_yaml(metric)}" if metric else "# metric: val_accuracy")
    text += "  # the score's name in the script's output; with none, its last line is the score\n"
    text += "".join(f"{key}: {_yaml(value)}\n" for key, value in options.items() if value)
    try:
        with open(param_file, "x", encoding="utf-8") as file:
            file.write(f"{text}param_list:\n{entries}")
    except OSError as error:
        raise InputError(f"cannot write {param_file}: {error.strerror}") from None
    words = ["autoft", "check", script]
    words += ["--param_file", param_file] * (param_file != "params.yaml")
    unnamed = metric is None and not found.source.calls("report_final_result")
    words += ["--metric", "NAME"] * unnamed + (["--", *args] if args else [])
    sys.stdout.write(f"Wrote {param_file}, which tunes {', '.join(tuned)}.\n")
    sys.stdout.write(f"Look it over, then try one trial: {shlex.join(words)}\n")
    return 0


def _entries(script: Script) -> tuple[str, list[str]]:
    """The lines of param_list, and the names that they tune."""
    lines = []
    tuned: list[str] = []
    fixed: list[str] = []
    no_lora = script.value("use_peft", "use_lora") is False
    for kind, names in _USUAL.items():
        usable = (name for name in names.split() if not (no_lora and "lora" in name))
        for flag in filter(None, map(script.named, usable)):
            given = script.given(flag)
            value = flag.default if given is None else given
            value = read_scalar(value) if isinstance(value, str) else value
            if value is None and flag.required and kind == "rate":
                value = 1e-3
            if flag.switch or not is_number(value) or not (fields := _range(kind, value, flag)):
                continue
            name = flag.name if "." in flag.name or flag.parser == "config" else plain(str(flag))
            pairs = {"name": name, **fields}.items()
            line = f"- {{{', '.join(f'{key}: {_yaml(value)}' for key, value in pairs)}}}\n"
            if given is not None:
                line = f"# To tune {flag} too, take it off the command line:\n# {line}"
            (tuned if given is None else fixed).append(name)
            lines.append(line)
            break
    if not tuned:
        advice = f"take {fixed[0]} off the command line" if fixed else "write the file yourself"
        raise InputError(f"{script.name} leaves none of the usual parameters to tune; {advice}")
    return "".join(lines), tuned


def _range(kind: str, value: float, flag: Flag) -> dict[str, Value]:
    """Nothing where the default is no ordinary value of its kind, such as -1 for "automatic"."""
    if flag.choices:
        return {"type": "choice", "init_value": value, "values": flag.choices}
    if kind in ("batch", "rank"):
        sizes = sorted({max(int(value) // 2, 1), int(value), int(value) * 2})
        return {"type": "choice", "init_value": int(value), "values": sizes} if value >= 1 else {}
    log = kind == "rate" or (kind == "decay" and value > 0)
    if flag.type == "int" or not (value > 0 if log else 0 <= value < 1):
        return {}
    if log:
        low, high = value / 10, value * 10
    else:
        low = min(value, 0.8) if kind == "momentum" else 0.0
        high = max(value, {"decay": 0.1, "warmup": 0.2, "dropout": 0.5, "momentum": 0.99}[kind])
    return {
        "type": "float",
        "init_value": float(value),
        "greater_than": float(f"{low:.6g}") if log else low,
        "lower_than": float(f"{high:.6g}") if log else high,
        "scale": "log" if log else "linear",
    }


def _saves(script: Script) -> list[str] | None:
    """Left out where the source does not say; `autoft check` then asks for it."""
    if script.open or outputs.model_flags(script) or script.source.calls_of("autoft.torch.save"):
        return None
    may_write = script.source.calls(_MAY_WRITE)
    return script.source.maybe_written() or (None if may_write else ["none"])


def _metric(script: Script) -> str | None:
    source = script.source
    names = [source.reported(), *map(literal, source.keywords("monitor", "ModelCheckpoint"))]
    names += [flag.default for flag in script.options if flag.leaf == "monitor"]
    if script.hf or script.named("eval_strategy") or source.calls(r"\w*TrainingArguments"):
        best = [script.value("metric_for_best_model")]
        best += [*map(literal, source.keywords("metric_for_best_model")), "loss"]
        names += [f"eval_{str(name).removeprefix('eval_')}" for name in best if name]
    if source.lightning:
        logged = (literal(call.args[0]) for call in source.calls("log") if call.args)
        names += sorted(name for name in map(str, logged) if name.startswith("val"))
    if source.keywords("validation_data", "fit") or source.keywords("validation_split", "fit"):
        names.append("val_loss")
    for name in filter(None, names):
        try:
            mode_for(name)
        except InputError:
            continue
        return str(name)
    return None


def _yaml(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, float):
        return yaml_float(value)
    return value if re.fullmatch(r"[a-z][\w./-]*", str(value)) else json.dumps(value)
