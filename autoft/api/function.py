"""Makes a script of a function, so that its search is like any other."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from autoft.api.returned import is_minimised
from autoft.backends.local.imports import HEAVY
from autoft.core import repeats
from autoft.core.errors import InputError, suggest
from autoft.storage.atomic import write_bytes
from autoft.storage.paramfile import ParamFile

FOLDER = "autoft_functions"
_SCRIPT = '''\
"""Written by autoft.run. It calls the function in the .pickle file of the same name."""

import argparse
{imports}
from autoft.runtime import function

parser = argparse.ArgumentParser(allow_abbrev=False)
{flags}
function.main(__file__, {paths!r}, vars(parser.parse_args()))
'''


def script_for(
    function: Callable[..., Any],
    file: ParamFile,
    given: dict[str, Any],
    args: Sequence[str],
    fixed: Mapping[str, object],
) -> str:
    """The script's path. Its name tells its content, so a search's script never changes."""
    options = file.options | given | {"args": [*file.args, *args]}
    for option in ("args", "flag_style", "config_file"):
        if options.get(option):
            raise InputError(f"{option!r} is for a script; a function takes keyword arguments")
    inner = _unwrapped(function)
    name = re.sub(r"\W", "", getattr(inner, "__name__", type(inner).__name__), flags=re.A)
    tuned = {entry.name: list(entry.values) for entry in file.space.entries}
    tuned |= dict(map(repeats.parse, options.get("repeat", [])))
    if both := tuned.keys() & fixed.keys():
        raise InputError(f"{min(both)} is both tuned and fixed")
    defaults = _defaults(function, name, [*tuned, *fixed])
    text = _SCRIPT.format(
        imports="".join(f"import {module}\n" for module in _heavy_modules(inner)),
        flags="\n".join(_flag(n, x, tuned.get(n)) for n, x in defaults.items() if n not in fixed),
        paths=[os.path.abspath(path) for path in sys.path if not _is_pythons(path)],
    )
    try:
        pickled = cloudpickle.dumps(partial(function, **fixed))
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise InputError(
            f"{name} uses an object that cannot be sent to a trial's process ({error}). "
            "Create that object inside the function"
        ) from None
    digest = hashlib.sha256(text.encode())
    digest.update(pickled)
    script = Path(FOLDER, f"{name}_{digest.hexdigest()[:8]}.py")
    script.parent.mkdir(exist_ok=True)
    for path, content in [(script.with_suffix(".pickle"), pickled), (script, text.encode())]:
        if not path.exists():
            write_bytes(path, content, private=True)  # the function's data may hold a token
    return str(script)


def mode_of(function: Callable[..., Any], file: ParamFile, given: dict[str, Any]) -> dict[str, str]:
    """The option that keeps a loss from being maximised, as a score without a name is."""
    is_said = {"metric", "mode"} & {*file.options, *given}
    return {"mode": "min"} if not is_said and is_minimised(_unwrapped(function)) else {}


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _defaults(function: Callable[..., Any], name: str, given: list[str]) -> dict[str, object]:
    """For the given names, and for each other argument whose default a flag can hold."""
    arguments = inspect.signature(function).parameters.values()
    named = {a.name: a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}
    takes_any = any(a.kind == a.VAR_KEYWORD for a in arguments)
    for word in given:
        if word not in named and not takes_any:
            hint = suggest(word, named) or f"; it takes: {', '.join(named) or 'none'}"
            raise InputError(f"{name} has no argument '{word}'{hint}")
    for a in arguments:
        is_needed = a.default is a.empty and a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)
        if is_needed and a.name not in given:
            raise InputError(f"{name} needs '{a.name}'; tune it, or give it in fixed={{...}}")
    defaults = {key: a.default for key, a in named.items() if a.default is not a.empty}
    simple = {key: x for key, x in defaults.items() if type(x) in (int, float, str, bool)}
    simple = {key: x for key, x in simple.items() if repr(x) not in ("inf", "-inf", "nan")}
    # A parameter that does not apply gets no flag. It keeps its default, or else is None.
    return {word: ... if word in defaults else None for word in given} | simple


def _flag(name: str, default: object, choices: list[Any] | None) -> str:
    values = [default] if choices is None else choices
    kind = "str" if values and all(isinstance(x, str) for x in values) else "function.value"
    default = None if None in values else default  # the value None comes as no flag
    shown = "argparse.SUPPRESS" if default is ... else repr(default)
    return f"parser.add_argument({'--' + name!r}, dest={name!r}, type={kind}, default={shown})"


def _heavy_modules(function: Callable[..., Any]) -> list[str]:
    """Those behind the global names of its file. At the script's top, they are imported once."""
    things = getattr(function, "__globals__", {})
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    used = [things[name] for name in names if name in things]
    modules = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "") for x in used
    )
    return sorted({m for m in modules if isinstance(m, str) and m.partition(".")[0] in HEAVY})


def _is_pythons(path: str) -> bool:
    """The trial's interpreter, which may be another, has its own of these."""
    own = (os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix))
    return os.path.abspath(path).lower().startswith(tuple(map(str.lower, own)))
