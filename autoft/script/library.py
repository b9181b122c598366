"""Settings that a script leaves to a library's default, such as the Trainer's `weight_decay`."""

import ast
import json
import os
import re
from dataclasses import dataclass

from autoft.core.errors import InputError
from autoft.core.space import Params
from autoft.metrics.terminal import shortened
from autoft.processes.environment import inherited
from autoft.processes.tree import run_briefly
from autoft.script.literals import KERAS_OPTIMIZER, TORCH_OPTIMIZER
from autoft.script.probe import NO_GPU, SECONDS

TRAINING_ARGUMENTS = re.compile(r"[\w.]+\.\w*TrainingArguments|(trl|unsloth)\.[\w.]*Config")
_CONFIG_CLASS = re.compile(rf"{TRAINING_ARGUMENTS.pattern}|peft\.[\w.]*Config")
KERAS_OPTIMIZERS = {
    name.lower(): name for name in ("Adam", "AdamW", "Adamax", "Nadam", "RMSprop", "SGD", "Adagrad")
}
_READ_DEFAULTS = """import importlib, inspect, json, sys
found = {}
for name in sys.argv[1:]:
    module, _, cls = name.rpartition(".")
    fields = inspect.signature(getattr(importlib.import_module(module), cls)).parameters.values()
    found[name] = {f.name: f.default for f in fields if f.kind.name.find("VAR_")}
print("\\n" + json.dumps(found, default=lambda value: None))"""


@dataclass(frozen=True)
class LibraryCall:
    callee: str  # dotted, as imported
    call: ast.Call
    given: frozenset[str]  # the names of its arguments


def has_settings(callee: str) -> bool:
    return any(kind.fullmatch(callee) for kind in (_CONFIG_CLASS, TORCH_OPTIMIZER, KERAS_OPTIMIZER))


def read_defaults(callees: set[str], python: list[str]) -> dict[str, Params]:
    """Config classes change with each release, so the script's own interpreter is asked."""
    classes = sorted(filter(_CONFIG_CLASS.fullmatch, callees))
    found = {callee: optimizer_defaults(callee) for callee in callees if callee not in classes}
    if not classes:
        return found
    argv = [*python, "-c", _READ_DEFAULTS, *classes]
    env = inherited() | NO_GPU
    status, stdout, stderr = run_briefly(argv, cwd=os.getcwd(), env=env, seconds=SECONDS)
    if status is None:
        raise InputError(f"cannot read the settings of {classes[0]}: it took over {SECONDS:g} s")
    if status != 0:
        lines = stderr.decode(errors="replace").strip().splitlines() or ["no answer"]
        raise InputError(f"cannot read the settings of {classes[0]}: {shortened(lines[-1])}")
    return found | dict(json.loads(stdout.splitlines()[-1]))


def optimizer_defaults(callee: str) -> Params:
    name = callee.rpartition(".")[2]
    momentum: Params = {"momentum": 0.0} if name in ("SGD", "RMSprop") else {}
    if TORCH_OPTIMIZER.fullmatch(callee):
        rate = 1e-3 if name in ("Adam", "AdamW", "SGD") else None
        return {"lr": rate, "weight_decay": 0.01 if name == "AdamW" else 0.0, **momentum}
    rate = {"SGD": 0.01}.get(name, 1e-3) if name in KERAS_OPTIMIZERS.values() else None
    return {"learning_rate": rate, "weight_decay": 0.004 if name == "AdamW" else None, **momentum}
