"""Builds a recipe by matching the user's names to the script's options."""

import ast
import re
from dataclasses import replace
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.flag import Edit, Flag, normal_name
from autoft.core.options import Options, to_bool
from autoft.core.space import Param, Params, Space, Value, is_number
from autoft.frameworks import FRAMEWORKS
from autoft.script.code import CodePlace, as_flag, describe
from autoft.script.router import Router
from autoft.storage.paramfile.nodes import read_scalar


class RecipeBuilder:
    def __init__(self, router: Router, options: Options, space: Space) -> None:
        self.router, self.options, self.space = router, options, space
        self.script = router.script  # replaced by one with more arguments, as they are added
        self.style = router.by_flag.style
        self.spaced = self.style == "--k v"
        self.flags: dict[str, Flag] = {}
        self.fixed: Params = {}
        self.fields: dict[str, Any] = {}
        self.notes: list[str] = []
        self.added = list(self.script.probed.add)

    def fix(self, name: str, text: str) -> None:
        script = self.script
        flag = script.find(name, script.flags) or self.router.resolve(name)
        value = read_scalar(text)
        is_hydra_text = flag.parser == "hydra" and isinstance(value, str) and text[:1] not in "[{"
        if flag.parser == "config":
            self.script = script.with_setting(flag.name, flag.typed(value))
        elif flag.parser in ("code", "wandb"):
            self._fix_outside_args(name, flag, _as_python(text, flag))
        elif flag.parser in ("env", "pairs"):
            self._fix_outside_args(name, flag, text)
        elif flag.switch or (flag.parser == "argparse" and flag.type == "bool"):
            try:
                script = script.with_args(flag.words(to_bool(text), self.spaced))
            except InputError as error:
                raise InputError(f"{name} {error}") from None
            self.script = script.with_setting(flag.name, to_bool(text))  # it may leave no word
        elif is_hydra_text or flag.is_several_words(text):
            self.script = script.with_args(flag.words(text))
        elif flag.parser == "unknown":
            self.script = replace(script, args=[*script.args, *flag.assign(text, self.spaced)])
        else:
            self.script = script.with_args(flag.assign(text, self.spaced))

    def _fix_outside_args(self, name: str, flag: Flag, value: Value) -> None:
        self.flags[name], self.fixed[name] = flag, value
        self._note_route(name, flag)

    def tune(self, param: Param, may_be_evals: bool = False) -> None:
        """`may_be_evals`: the command of --eval takes it, so the training need not."""
        script, name = self.script, param.name
        try:
            flag = self.router.resolve(name, param.via)
        except InputError:
            if not may_be_evals or param.via:
                raise
            self.flags[name] = Flag(name, [name], "eval")
            self.notes.append(f"{name} goes to the command of --eval alone")
            return
        if flag.parser == "unknown" and script.keys and not script.flags and not param.via:
            raise InputError(self.router.not_found(name, "config"))
        if flag.parser == "unknown" and param.type == "flag" and self.style != "k=v":
            flag = replace(flag, switch=True, on=[str(flag)], off=[])
        other = self._name_of(flag)
        if script.given(flag) is not None or other in self.fixed:
            raise InputError(f"{name} is tuned, but is also given a fixed value")
        if word := self._overriding_word(flag):
            raise InputError(f"{name} is tuned, but the command also sets {word}; leave that out")
        if other:
            raise InputError(f"{name} and {other} are the same option of {script.name}")
        _check_values(param, flag)
        self.flags[name] = flag
        self._note_route(name, flag)

    def _overriding_word(self, flag: Flag) -> str | None:
        """A word of the command that sets the same value by another way, as `-o optim.lr=0.1`."""
        script = self.script
        if flag.on_command_line and flag.parser != "pairs":
            return None
        names = [flag.name]
        if flag.parser == "config" and sum(key.leaf == flag.leaf for key in script.keys) == 1:
            names.append(flag.leaf)  # --lr, for a lone optim.lr
        parents = [flag.name[: dot.start()] for dot in re.finditer(r"\.", flag.name)]
        for word, following in zip(script.args, [*script.args[1:], None], strict=False):
            for key, value in re.findall(r"(?:^|[=, ])([\w.+-]+)(?==(.?))", word):
                if normal_name(key) in map(normal_name, names) or (
                    key in parents and value in ("{", "[")
                ):
                    return str(key)
            stands_for_key = word.startswith("--") or flag.spaced or "." in word
            if following and stands_for_key and normal_name(word) in map(normal_name, names):
                return word
        return None

    def _note_route(self, name: str, flag: Flag) -> None:
        if flag.parser == "code":
            for place in self.router.by_code.places[name]:
                self.notes.append(f"{name} is set at {place.where} ({describe(place)})")
        elif flag.parser == "env":
            self.notes.append(f"{name} is passed in the environment variable {flag}")
        elif flag.parser == "wandb":
            self.notes.append(f"{name} is passed in wandb.config")
        elif flag.parser == "pairs":
            where = f"after {flag.after[0]}" if flag.after else "at the end of the command"
            form = f"{flag} VALUE" if flag.spaced else f"{flag}=VALUE"
            self.notes.append(f"{name} is passed as {form} {where}")
        elif normal_name(name) != normal_name(str(flag)):
            self.notes.append(f"{name} is passed as {flag}")

    def _name_of(self, flag: Flag) -> str | None:
        """The name under which the recipe already sets this option."""
        return next((name for name, known in self.flags.items() if _is_same(known, flag)), None)

    def is_tuned(self, flag: Flag) -> bool:
        return self._name_of(flag) not in (None, *self.fixed)

    def add(self, flag: Flag | None, value: Value) -> None:
        """Gives every trial a value that the search needs, unless the user has chosen one."""
        script = self.script
        if not flag or self._name_of(flag) or flag in script.keys or script.given(flag) is not None:
            return
        words = flag.words(value, self.spaced)
        self.added += words
        if flag.parser == "config":
            self.script = script.with_setting(flag.name, value)
        else:
            self.script = script.with_args(words)

    def add_in_code(self, name: str, value: Value, place: CodePlace) -> None:
        self.flags[name], self.fixed[name] = as_flag([place]), value
        self.added.append(f"{name}={value!r} at {place.where}")

    def keep(self, flag: Flag, purpose: str) -> str:
        """Keeps a flag that autoft itself sets, and returns its name in the recipe."""
        for name in (param.name for param in self.space.entries):
            tuned = self.flags[name]
            if _is_same(tuned, flag) or (
                not flag.edits and normal_name(tuned.name) == normal_name(flag.name)
            ):
                raise InputError(f"{name} cannot be tuned: autoft sets it to {purpose}")
        name = self._name_of(flag) or flag.name
        if name in self.flags and not _is_same(self.flags[name], flag):  # in the code, elsewhere
            name += "@all"
        self.flags[name] = flag
        return name

    def chosen(self, option: str) -> Flag | None:
        name = getattr(self.options, option)
        try:
            return self.router.resolve(name) if name else None
        except InputError as error:
            raise InputError(f"--{option}: {error}") from None


def _is_same(one: Flag, other: Flag) -> bool:
    if not (one.edits or other.edits):
        return one.name == other.name
    pairs = [(Edit(**a), Edit(**b)) for a in one.edits for b in other.edits]
    return any(
        a == b or (a.file == b.file and a.start < b.end and b.start < a.end) for a, b in pairs
    )


def _as_python(text: str, flag: Flag) -> Value:
    if isinstance(flag.default, str):
        return text
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return read_scalar(text)
    return list(value) if isinstance(value, tuple) else value


def _check_values(param: Param, flag: Flag) -> None:
    """Refuses values that the script's parser would refuse."""
    values = [value for value in param.values if value is not None]
    for framework in FRAMEWORKS:
        is_ratio = param.name.lower().endswith("ratio") and flag.leaf in framework.steps_or_ratio
        if is_ratio and max([param.high, *filter(is_number, values)]) >= 1:
            why = f"{framework.title} takes 1 for one step"
            raise InputError(f"{param.name} must stay below 1: {why}")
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
        is_list = isinstance(value, list) or flag.is_several_words(str(value))
        if not (is_list or value in flag.choices or flag.text(value) in allowed):
            hint = suggest(str(value), allowed) or f"; it takes {', '.join(allowed)}"
            raise InputError(f"{flag} does not take {value!r}{hint}")


def _has_fractions(param: Param) -> bool:
    if param.formula:
        return is_number(param.init) and bool(param.init % 1)
    if param.type == "float":
        return not param.step or bool(param.low % 1 or param.step % 1)
    return any(is_number(value) and value % 1 for value in param.values)
