"""The four ways by which a value reaches a script: a flag, a config, the environment, the code.

A route's `find` gives the Flag for a name, or None. `asked` is true where the user's `via` names
that route. Its `apply` adds a trial's values to the delivery, from the recipe alone.
"""

import difflib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from autoft.core.errors import InputError
from autoft.core.flag import Flag, normal_name
from autoft.core.recipe import WANDB_VARIABLE, Recipe, unknown_flag
from autoft.core.space import Params
from autoft.script import pairs
from autoft.script.code import CodeIndex, CodePlace, as_flag, pick
from autoft.script.config import edited
from autoft.script.editing import edited_files
from autoft.script.script import Script
from autoft.script.variables import read_variables, variable_flag
from autoft.storage.atomic import OWNER_ONLY

_SETTLED_IN_PLACE = ("keyword", "library", "shell")  # kinds of place that no config file replaces


@dataclass
class Delivery:
    folder: Path  # the trial's
    argv: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    config_in_copy: bool = False  # whether the trial has its own copy of the config file's folder
    # New contents for the trial's copies of the user's files, by their paths from recipe.cwd.
    edits: dict[str, bytes] = field(default_factory=dict)

    def config(self, recipe: Recipe) -> Path:
        return self.folder / os.path.basename(recipe.config_file or "")


class ConfigRoute:
    def __init__(self, script: Script) -> None:
        self.script = script

    def find(self, name: str) -> Flag | None:
        """Only for `via: config`. Otherwise a key is found among the script's options."""
        if not self.script.config_file:
            raise InputError(f"{name} has `via: config`, so name the file with --config_file")
        return self.script.find(name, self.script.keys)

    @staticmethod
    def apply(recipe: Recipe, values: Params, delivery: Delivery) -> None:
        if not recipe.config_file:
            return
        text = config_text(recipe, values)
        if recipe.config_in_place or delivery.config_in_copy:  # it may name a file beside it
            delivery.edits[recipe.config_in_place or recipe.config_file] = text.encode()
        if not recipe.config_in_place:
            delivery.config(recipe).touch(OWNER_ONLY)
            delivery.config(recipe).write_text(text, encoding="utf-8")


class EnvironmentRoute:
    """wandb.config belongs here too: a variable names its file."""

    def __init__(self, script: Script) -> None:
        self.script, self.variables = script, read_variables(script)

    def find(self, name: str, asked: bool = False) -> Flag | None:
        for spelling in (name, name.upper().replace("-", "_")):
            if spelling in self.variables:
                return variable_flag(self.script, spelling, self.variables[spelling])
        return variable_flag(self.script, name) if asked else None

    def wandb_config(self, name: str) -> Flag | None:
        source = self.script.source
        reads_config = source.uses("wandb") and "config" in source.attributes
        if reads_config and source.mentions(name.rpartition(".")[2]):
            return Flag(name, [name], "wandb")
        return None

    @staticmethod
    def apply(recipe: Recipe, values: Params, delivery: Delivery) -> None:
        delivery.variables |= recipe.variables_for(values)
        if text := wandb_text(recipe, values):
            file = delivery.folder / "wandb_config.yaml"
            file.write_text(text, encoding="utf-8")
            delivery.variables[WANDB_VARIABLE] = str(file)


class CodeRoute:
    def __init__(self, script: Script, code: CodeIndex, has_overrides: bool) -> None:
        self.script, self.code, self._has_overrides = script, code, has_overrides
        self.places: dict[str, list[CodePlace]] = {}  # of each name that was found

    def find(self, name: str, asked: bool = False) -> Flag | None:
        places = self.written_places(name, asked)
        if self._has_overrides and not asked and "@" not in name:
            # The fields of a config object are defaults, which the config file may replace.
            places = [place for place in places if place.kind in ("variable", "keyword")]
        flag = self._in_code(name, places)
        if flag and not asked:
            self._check_not_replaced(name)
        if asked and not flag:
            return self.left_out(name) or self._in_code(
                name, self.code.computed(name.partition("@")[0])
            )
        return flag

    def written_places(self, name: str, asked: bool = False) -> list[CodePlace]:
        """Unless `asked`, an option's default counts only where no command line can replace it."""
        script = self.script
        is_unparsed = bool(script.notebook) or not (script.source.has_parser or script.shell)
        places = self.code.written(name.partition("@")[0], asked or is_unparsed)
        if shell := script.shell:
            is_default = [p.kind == "option" and p.edit.form != "shell" for p in places]
            if all(is_default) and any(shell.passes(place.names) for place in places):
                return []
        return places

    def left_out(self, name: str) -> Flag | None:
        places = self.code.left_out(name.partition("@")[0])
        if any(place.name == "warmup_ratio" for place in places):
            for steps in self.code.written("warmup_steps"):
                if steps.value:
                    raise InputError(f"warmup_steps at {steps.where} overrides {name}; tune that")
        return self._in_code(name, places)

    def _in_code(self, name: str, places: list[CodePlace]) -> Flag | None:
        if not places:
            return None
        self.places[name] = pick(name, places)
        return as_flag(self.places[name])

    def _check_not_replaced(self, name: str) -> None:
        for place in self.places[name]:
            file = self.script.config_with(place.name)
            if file and place.kind not in _SETTLED_IN_PLACE:
                raise InputError(
                    f"{name} is set both at {place.where} and in {file}. If the script takes it "
                    f"from the file, add --config_file {file}; if not, write `via: code`"
                )

    @staticmethod
    def apply(recipe: Recipe, values: Params, delivery: Delivery) -> None:
        delivery.edits |= edited_files(recipe, values)


class FlagRoute:
    def __init__(
        self, script: Script, code: CodeIndex, channel: Flag | None, style: str | None
    ) -> None:
        self.script, self.code, self.channel, self._asked_style = script, code, channel, style
        self.guessed_style = not style and pairs.has_only_key_value_words(script)
        is_bare = script.parser == "hydra" or self.guessed_style
        self.style = "--k=v" if style == "k v" else style or ("k=v" if is_bare else "--k=v")

    def find(self, name: str, asked: bool = False) -> Flag | None:
        script = self.script
        if flag := self._option(name, script.flags if asked else script.options):
            return flag
        if asked or "." in name or self._asked_style == "k v":
            return self.pair(name, asked)
        return None

    def _option(self, name: str, among: list[Flag]) -> Flag | None:
        script = self.script
        if flag := script.find(name, among):
            return flag
        parent = name.rpartition(".")[0]
        if script.parser in ("hydra", "jsonargparse") and (name[0] == "+" or self._varies(parent)):
            return replace(unknown_flag(name, self.style), parser=script.parser)
        return script.steps_for_ratio(normal_name(name))

    def _varies(self, parent: str) -> bool:
        """Whether the keys under a class or a config group cannot be known yet."""
        names = [normal_name(flag.name) for flag in self.script.flags]
        parent = normal_name(parent).removesuffix(".init_args")
        unset = parent in names and not any(name.startswith(f"{parent}.") for name in names)
        return unset or parent in map(normal_name, self.script.chosen)

    def may_take(self, name: str) -> bool:
        """Whether code that autoft cannot follow may look for this name on the command line."""
        script, source = self.script, self.script.source
        if "@" in name or script.notebook:
            return False
        if self.is_read_by_hand(name):
            return True
        by_position = [normal_name(place.name) for place in self.code.positional()]
        if not script.open or source.drops_unknown or normal_name(name) in by_position:
            return False
        if script.shell:
            return script.shell.takes_arguments and not name.isupper()
        if source.has_parser or source.has_other_parser:
            return name not in read_variables(script)
        mentioned = {normal_name(text.rstrip("=")) for text in source.strings}
        if self._asked_style:
            return source.reads_argv
        return source.parses_by_hand and normal_name(name) in mentioned

    def is_read_by_hand(self, name: str) -> bool:
        source = self.script.source
        dashed = [text.rstrip("=") for text in source.strings if text.startswith("--")]
        return "argv" in source.attributes and normal_name(name) in map(normal_name, dashed)

    def pair(self, name: str, asked: bool = False) -> Flag | None:
        if not self.channel or "@" in name:
            return None
        known = [normal_name(str(flag)) for flag in self.script.flags]
        if difflib.get_close_matches(normal_name(name), known, cutoff=0.9):
            return None
        key = name if asked else self._full_key(name)
        return pairs.pair_flag(key, self.channel, self.script, self._asked_style)

    def _full_key(self, name: str) -> str:
        """Many configs take any key in silence, so a short or mistyped one would change nothing."""
        keys = [key.name for file in self.script.named_configs.values() for key in file]
        keys += self.code.config_keys()
        if name in keys:
            return name
        longer = sorted({key for key in keys if f".{key}".lower().endswith(f".{name.lower()}")})
        if len(longer) > 1:
            raise InputError(f"'{name}' could be any of {', '.join(longer)}; write it in full")
        if longer:
            return longer[0]
        for near in difflib.get_close_matches(name, keys, n=1, cutoff=0.93):
            raise InputError(
                f"the config has no key '{name}'; did you mean '{near}'? If it comes from another "
                "file, write `via: flag`"
            )
        return name  # it may come from a base config

    @staticmethod
    def apply(recipe: Recipe, values: Params, delivery: Delivery) -> None:
        config = recipe.config_file if delivery.config_in_copy else delivery.config(recipe)
        delivery.argv = recipe.command(values, str(config))


ROUTES = (FlagRoute, ConfigRoute, EnvironmentRoute, CodeRoute)


def config_text(recipe: Recipe, values: Params) -> str:
    keys = {flag.name: flag.typed(value) for flag, value in recipe.sent_by("config", values)}
    return edited(recipe.config_file or "", recipe.config_text, keys)


def wandb_text(recipe: Recipe, values: Params) -> str:
    """The file in which a W&B agent hands a run its `wandb.config`."""
    tree: dict[str, Any] = {}
    for flag, value in recipe.sent_by("wandb", values):
        *parents, leaf = flag.name.split(".")
        section = tree
        for parent in parents:
            section = section.setdefault(parent, {})
        section[leaf] = value
    return yaml.safe_dump({key: {"value": value} for key, value in tree.items()}) if tree else ""
