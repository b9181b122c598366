"""By which way a name reaches the script: a flag, a config key, a variable, or its code."""

import difflib
from dataclasses import replace
from functools import cached_property

from autoft.core.errors import InputError, suggest
from autoft.core.flag import Flag, plain
from autoft.core.recipe import unknown_flag
from autoft.core.space import Params
from autoft.core.vocabulary import ROLES
from autoft.script import pairs
from autoft.script.code import Code, Place, as_flag, pick
from autoft.script.script import Script
from autoft.script.variables import read_variables, variable_flag

_SETTLED_IN_PLACE = ("keyword", "library", "shell")  # kinds of place that no config file replaces


class Router:
    def __init__(self, script: Script, flag_style: str | None, tuned: list[str]) -> None:
        self.script, self._asked_style, self._tuned = script, flag_style, tuned
        self.guessed_style = not flag_style and pairs.has_only_key_value_words(script)
        is_bare = script.parser == "hydra" or self.guessed_style
        self.style = flag_style or ("k=v" if is_bare else "--k=v")
        self.channel = pairs.find_channel(script)
        if flag_style == "k=v" and script.parser == "argparse":
            script.open = True  # it takes them as positional words
            if self.channel is script.positional:
                self.channel = None
        if flag_style == "k v":
            self.style = "--k=v"
            script.positional = script.positional or Flag("", [""], "positional")
            self.channel = self.channel or script.positional
        if self.channel and self.channel is script.positional:
            script.put_flags_first()  # argparse takes no such words after a flag
        self.places: dict[str, list[Place]] = {}  # of each name that was found in the code

    @cached_property
    def code(self) -> Code:
        return Code(self.script)

    @cached_property
    def variables(self) -> Params:
        return read_variables(self.script)

    def resolve(self, name: str, via: str = "") -> Flag:
        script = self.script
        if via == "flag":
            flag = self._option(name, script.flags)
            flag = flag or self._pair(name, asked=True) or self._as_typed(name)
        elif via == "config":
            if not script.config_file:
                raise InputError(f"{name} has `via: config`, so name the file with --config_file")
            flag = script.find(name, script.keys)
        elif via == "env":
            flag = self._variable(name) or variable_flag(script, name)
        elif via == "code":
            flag = self._written(name, asked=True) or self._left_out(name)
            flag = flag or self._in_code(name, self.code.computed(name.partition("@")[0]))
        else:
            flag = self._detect(name)
        if flag is None:
            raise InputError(self._not_found(name, via))
        return flag

    def _detect(self, name: str) -> Flag | None:
        if flag := self._option(name, self.script.options):
            return flag
        if ("." in name or self._asked_style == "k v") and (flag := self._pair(name)):
            return flag
        if self._may_take_flag(name):
            return self._as_typed(name)
        return (
            self._variable(name)
            or self._written(name)
            or self._pair(name)
            or self._wandb_config(name)
            or self._left_out(name)
            or self._as_typed(name)
        )

    def _option(self, name: str, among: list[Flag]) -> Flag | None:
        script = self.script
        if flag := script.find(name, among):
            return flag
        parent = name.rpartition(".")[0]
        if script.parser in ("hydra", "jsonargparse") and (name[0] == "+" or self._varies(parent)):
            return replace(unknown_flag(name, self.style), parser=script.parser)
        return script.steps_for_ratio(plain(name))

    def _varies(self, parent: str) -> bool:
        """Whether the keys under a class or a config group cannot be known yet."""
        names = [plain(flag.name) for flag in self.script.flags]
        parent = plain(parent).removesuffix(".init_args")
        unset = parent in names and not any(name.startswith(f"{parent}.") for name in names)
        return unset or parent in map(plain, self._tuned)

    def _may_take_flag(self, name: str) -> bool:
        """Whether code that autoft cannot follow may look for this name on the command line."""
        script, source = self.script, self.script.source
        if "@" in name or script.notebook:
            return False
        if self._is_read_by_hand(name):
            return True
        if not script.open or source.drops_unknown:
            return False
        if script.shell:
            return script.shell.takes_arguments and not name.isupper()
        if source.has_parser or source.has_other_parser:
            return name not in self.variables
        mentioned = {plain(text.rstrip("=")) for text in source.strings}
        if self._asked_style:
            return source.reads_argv
        return source.parses_by_hand and plain(name) in mentioned

    def _is_read_by_hand(self, name: str) -> bool:
        source = self.script.source
        dashed = [text.rstrip("=") for text in source.strings if text.startswith("--")]
        return "argv" in source.attributes and plain(name) in map(plain, dashed)

    def _as_typed(self, name: str) -> Flag | None:
        script = self.script
        if self._is_read_by_hand(name):
            return unknown_flag(name, self.style)
        if not script.open or script.source.drops_unknown or "@" in name:
            return None
        known = [str(flag) for flag in script.options]
        if not script.reads_arguments and not self._may_take_flag(name):
            is_sealed = script.shell and script.shell.ignores_arguments
            is_in_code = self.places or self.code.computed(name)
            if is_in_code or is_sealed or script.source.trains_alone:
                return None
            known += self.code.names()
        if difflib.get_close_matches(plain(name), map(plain, known), cutoff=0.9):
            return None  # a typing error
        return unknown_flag(name, self.style)

    def _pair(self, name: str, asked: bool = False) -> Flag | None:
        if not self.channel or "@" in name:
            return None
        known = [plain(str(flag)) for flag in self.script.flags]
        if difflib.get_close_matches(plain(name), known, cutoff=0.9):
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

    def _variable(self, name: str) -> Flag | None:
        for spelling in (name, name.upper().replace("-", "_")):
            if spelling in self.variables:
                return variable_flag(self.script, spelling, self.variables[spelling])
        return None

    def _wandb_config(self, name: str) -> Flag | None:
        source = self.script.source
        reads_config = source.uses("wandb") and "config" in source.attributes
        if reads_config and source.mentions(name.rpartition(".")[2]):
            return Flag(name, [name], "wandb")
        return None

    def written_places(self, name: str, asked: bool = False) -> list[Place]:
        """Unless `asked`, an option's default counts only where no command line can replace it."""
        script = self.script
        is_unparsed = bool(script.notebook) or not (script.source.has_parser or script.shell)
        places = self.code.written(name.partition("@")[0], asked or is_unparsed)
        if shell := script.shell:
            is_default = [p.kind == "option" and p.edit.form != "shell" for p in places]
            if all(is_default) and any(shell.passes(place.names) for place in places):
                return []
        return places

    def _written(self, name: str, asked: bool = False) -> Flag | None:
        places = self.written_places(name, asked)
        if self.channel and not asked and "@" not in name:
            # The fields of a config object are defaults, which the config file may replace.
            places = [place for place in places if place.kind in ("variable", "keyword")]
        flag = self._in_code(name, places)
        if flag and not asked:
            self._check_not_replaced(name)
        return flag

    def _left_out(self, name: str) -> Flag | None:
        places = self.code.left_out(name.partition("@")[0])
        if any(place.name == "warmup_ratio" for place in places):
            for steps in self.code.written("warmup_steps"):
                if steps.value:
                    raise InputError(f"warmup_steps at {steps.where} overrides {name}; tune that")
        return self._in_code(name, places)

    def _in_code(self, name: str, places: list[Place]) -> Flag | None:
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

    def _not_found(self, name: str, via: str) -> str:
        script = self.script
        options = [str(flag).lstrip("-") for flag in script.options]
        if via == "config" or (script.keys and not script.flags and not via):
            keys = [key.name for key in script.keys]
            return f"{script.config_file} has no key '{name}'{suggest(name, keys)}"
        base = name.partition("@")[0]
        if script.shell and not via and base == name:
            problem = f"{name} would not reach the training: {script.shell.file.name} passes on "
            problem += 'no arguments. End its training command with "$@"'
            if self.written_places(name, asked=True):
                return f"{problem}, or write `via: code`"
        elif via == "code" or base != name or not script.flags:
            problem = f"{script.name} sets no value named '{base}' in its code"
            if not via and base == name:
                problem += ", and does not take it from its command line"
        else:
            problem = f"{script.name} has no option '{name}'"
            if script.keys:
                problem += f", and {script.config_file} no such key"
        if file := script.config_with(base):
            return f"{problem}; {file} has it, so add --config_file {file}"
        if computed := self.code.computed(base) if not (via or script.flags) else []:
            return (
                f"{base} is computed at {computed[0].where}. Tune what it is computed from, or "
                "write `via: code` to put a fixed value in its place"
            )
        known = [*self.code.names(), *self.variables]
        rates = ROLES["lr"].names[:2]  # the others may stand beside these, and mean another rate
        synonyms = [word for word in [*options, *known] if plain(word) in rates]
        if plain(base) in rates and synonyms and base not in synonyms:
            return f"{problem}; did you mean '{synonyms[0]}'?"
        return problem + (suggest(base, options) or suggest(base, known))
