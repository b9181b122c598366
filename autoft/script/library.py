"""Settings that a script leaves to a library's default, such as an optimizer's `weight_decay`."""

import ast
import json
import os
from dataclasses import dataclass

from autoft.core.errors import InputError
from autoft.core.space import Params
from autoft.frameworks import FRAMEWORKS
from autoft.metrics.terminal import shortened
from autoft.processes.environment import inherited, with_free_gpu
from autoft.processes.tree import run_briefly
from autoft.script.literals import TORCH_OPTIMIZER
from autoft.script.probe import SECONDS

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
    return _is_config_class(callee) or bool(_optimizer_defaults(callee))


def _is_config_class(callee: str) -> bool:
    return any(framework.config_classes.fullmatch(callee) for framework in FRAMEWORKS)


def read_defaults(
    callees: set[str], python: list[str], gpus: list[str] | None
) -> dict[str, Params]:
    """Config classes change with each release, so the script's own interpreter is asked."""
    classes = sorted(filter(_is_config_class, callees))
    found = {callee: _optimizer_defaults(callee) for callee in callees if callee not in classes}
    if not classes:
        return found
    argv = [*python, "-c", _READ_DEFAULTS, *classes]
    env = with_free_gpu(inherited(), gpus)
    status, stdout, stderr = run_briefly(argv, cwd=os.getcwd(), env=env, seconds=SECONDS)
    if status is None:
        raise InputError(f"cannot read the settings of {classes[0]}: it took over {SECONDS:g} s")
    if status != 0:
        lines = stderr.decode(errors="replace").strip().splitlines() or ["no answer"]
        raise InputError(f"cannot read the settings of {classes[0]}: {shortened(lines[-1])}")
    return found | dict(json.loads(stdout.splitlines()[-1]))


def _optimizer_defaults(callee: str) -> Params:
    """Nothing for what is no optimizer."""
    name = callee.rpartition(".")[2]
    if TORCH_OPTIMIZER.fullmatch(callee):
        rate = 1e-3 if name in ("Adam", "AdamW", "SGD") else None
        momentum = {"momentum": 0.0} if name in ("SGD", "RMSprop") else {}
        return {"lr": rate, "weight_decay": 0.01 if name == "AdamW" else 0.0, **momentum}
    for framework in FRAMEWORKS:
        if framework.optimizers.fullmatch(callee):
            return framework.optimizer_defaults(name)
    return {}
