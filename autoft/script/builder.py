"""Builds a recipe by matching the user's names to the script's options."""

import difflib
from dataclasses import replace
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.flag import Flag, plain
from autoft.core.options import Options, to_bool
from autoft.core.recipe import unknown_flag
from autoft.core.space import Param, Space, Value, is_number
from autoft.script.script import Script
from autoft.storage.paramfile.nodes import read_scalar


class RecipeBuilder:
    def __init__(self, script: Script, options: Options, space: Space) -> None:
        self.script, self.options, self.space = script, options, space
        self.style = options.flag_style or ("k=v" if script.parser == "hydra" else "--k=v")
        if self.style == "k=v" and script.parser == "argparse":
            script.open = True  # it takes them as positional words
        self.spaced = self.style == "--k v"
        self.flags: dict[str, Flag] = {}
        self.fields: dict[str, Any] = {}
        self.notes = [_options_note(script)]
        self.added = list(script.added)

    def resolve(self, name: str) -> Flag:
        script = self.script
        if flag := script.find(name):
            return flag
        parent = name.rpartition(".")[0]
        if script.parser in ("hydra", "jsonargparse") and (name[0] == "+" or self._varies(parent)):
            return replace(unknown_flag(name, self.style), parser=script.parser)
        known = [str(flag).lstrip("-") for flag in script.options]
        takes_any = script.open and not script.source.drops_unknown
        is_typo = difflib.get_close_matches(plain(name), map(plain, known), cutoff=0.9)
        if (takes_any and not is_typo) or self._is_read_by_hand(name):
            return unknown_flag(name, self.style)
        problem = f"{script.name} has no option '{name}'"
        if script.keys:
            problem += f", and {script.config_file} no such key"
        raise InputError(problem + suggest(name, known))

    def _is_read_by_hand(self, name: str) -> bool:
        """Whether the script looks for this flag in sys.argv itself."""
        source = self.script.source
        dashed = [text.rstrip("=") for text in source.strings if text.startswith("--")]
        return "argv" in source.attributes and plain(name) in map(plain, dashed)

    def _varies(self, parent: str) -> bool:
        """Whether the keys under a class or a config group cannot be known yet."""
        names = [plain(flag.name) for flag in self.script.flags]
        parent = plain(parent).removesuffix(".init_args")
        unset = parent in names and not any(name.startswith(f"{parent}.") for name in names)
        return unset or parent in map(plain, self.space.names)

    def fix(self, name: str, text: str) -> None:
        script = self.script
        flag = script.find(name, script.flags) or self.resolve(name)
        value = read_scalar(text)
        if flag.parser == "config":
            script.settings[flag.name] = flag.typed(value)
        elif flag.switch or (flag.parser == "argparse" and flag.type == "bool"):
            try:
                script.args += flag.words(to_bool(text), self.spaced)
            except InputError as error:
                raise InputError(f"{name} {error}") from None
            script.settings.setdefault(flag.name, to_bool(text))  # a switch may leave no word
        elif flag.parser == "hydra" and isinstance(value, str) and text[:1] not in "[{":
            script.args += flag.words(text)
        else:
            script.args += flag.assign(text, self.spaced)

    def tune(self, param: Param) -> None:
        script, name = self.script, param.name
        flag = self.resolve(name)
        if flag.parser == "unknown" and script.keys and not script.flags:
            keys = [key.name for key in script.keys]
            raise InputError(f"{script.config_file} has no key '{name}'{suggest(name, keys)}")
        if flag.parser == "unknown" and param.type == "flag" and self.style != "k=v":
            flag = replace(flag, switch=True, on=[str(flag)], off=[])
        if script.given(flag) is not None:
            raise InputError(f"{name} is tuned, but is also given a fixed value")
        if other := self._name_of(flag):
            raise InputError(f"{name} and {other} are the same option of {script.name}")
        _check_values(param, flag)
        self.flags[name] = flag
        if plain(name) != plain(str(flag)):
            self.notes.append(f"{name} is passed as {flag}")

    def _name_of(self, flag: Flag) -> str | None:
        """The name under which the recipe already sets this option."""
        return next((name for name, known in self.flags.items() if known.name == flag.name), None)

    def add(self, flag: Flag | None, value: Value) -> None:
        """Gives every trial a value that the search needs, unless the user has chosen one."""
        script = self.script
        if not flag or self._name_of(flag) or flag in script.keys or script.given(flag) is not None:
            return
        words = flag.words(value, self.spaced)
        self.added += words
        if flag.parser == "config":
            script.settings[flag.name] = value
        else:
            script.args += words

    def keep(self, flag: Flag, purpose: str) -> str:
        """Keeps a flag that autoft itself sets, and returns its name in the recipe."""
        for name in (param.name for param in self.space.entries):
            if plain(self.flags[name].name) == plain(flag.name):
                raise InputError(f"{name} cannot be tuned: autoft sets it to {purpose}")
        self.flags[flag.name] = flag
        return flag.name

    def chosen(self, option: str) -> Flag | None:
        name = getattr(self.options, option)
        try:
            return self.resolve(name) if name else None
        except InputError as error:
            raise InputError(f"--{option}: {error}") from None


def _options_note(script: Script) -> str:
    if not script.flags:
        return f"options: not detected ({script.missed}); names are passed as typed"
    origin = "its top-level constants" if script.parser == "globals" else script.parser
    return f"options: detected from {origin}"


def _check_values(param: Param, flag: Flag) -> None:
    """Refuses values that the script's parser would refuse."""
    values = [value for value in param.values if value is not None]
    if flag.switch:
        if not values or not all(isinstance(value, bool) for value in values):
            raise InputError(f"{flag} takes no value, so {param.name} must have the type flag")
        if flag.on is None or flag.off is None:
            raise InputError(f"{flag} is on by default, and the script has no flag to turn it off")
    if flag.type == "int" and _has_fractions(param):
        raise InputError(f"{flag} takes whole numbers, so {param.name} must have the type int")
    if not flag.choices or flag.parser != "argparse":
        return
    allowed = [str(choice) for choice in flag.choices]
    for value in values:
        if not (isinstance(value, list) or value in flag.choices or flag.text(value) in allowed):
            hint = suggest(str(value), allowed) or f"; it takes {', '.join(allowed)}"
            raise InputError(f"{flag} does not take {value!r}{hint}")


def _has_fractions(param: Param) -> bool:
    if param.formula:
        return is_number(param.init) and bool(param.init % 1)
    if param.type == "float":
        return not param.step or bool(param.low % 1 or param.step % 1)
    return any(is_number(value) and value % 1 for value in param.values)
