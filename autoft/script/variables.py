"""Values that a script takes from environment variables."""

import ast
import re

from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.core.space import Params, Value
from autoft.core.syntax import literal
from autoft.script.literals import path_of, value_of
from autoft.script.script import Script

_SET_BY_AUTOFT = re.compile(r"AUTOFT_\w+|(CUDA|HIP)_VISIBLE_DEVICES|(PET_)?MASTER_PORT|PYTHONPATH")
_GETS = re.compile(r"(.*\.)?(getenv|environ\.(get|setdefault|pop))")


def read_variables(script: Script) -> Params:
    """Those that the script names, with any defaults."""
    found: Params = {}
    for node in script.training_source.nodes:
        if isinstance(node, ast.Call) and node.args and _GETS.fullmatch(path_of(node.func)):
            defaults = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
            found[str(literal(node.args[0]))] = value_of(defaults[0]) if defaults else None
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            is_variable = path_of(node.value).endswith("environ")
            if is_variable:
                found.setdefault(str(literal(node.slice)), None)
    if shell := script.shell:
        found = {name: value for name, value in found.items() if not shell.overwrites(name)}
        found |= shell.variables()
    return found


def variable_flag(script: Script, name: str, default: Value = None) -> Flag:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"'{name}' cannot be the name of an environment variable")
    if _SET_BY_AUTOFT.fullmatch(name):
        raise InputError(f"{name} cannot be tuned: autoft sets it for each trial")
    if script.shell and script.shell.overwrites(name):
        raise InputError(
            f"{script.shell.file.name} sets {name} itself, whatever the environment says. "
            "Write `via: code` to tune it there"
        )
    return Flag(name, [name], "env", default=None if default is None else str(default))
