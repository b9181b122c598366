"""Which route a name takes, or why it takes none."""

import difflib

from autoft.core.errors import InputError, suggest
from autoft.core.flag import Flag, normal_name
from autoft.core.recipe import unknown_flag
from autoft.core.vocabulary import ROLES
from autoft.script import pairs
from autoft.script.code import CodeIndex
from autoft.script.routes import CodeRoute, ConfigRoute, EnvironmentRoute, FlagRoute
from autoft.script.script import Script


class Router:
    def __init__(self, script: Script, flag_style: str | None = None) -> None:
        self.script, self.channel = pairs.in_style(script, flag_style)
        self.code = CodeIndex(self.script)
        self.by_flag = FlagRoute(self.script, self.code, self.channel, flag_style)
        self.by_config = ConfigRoute(self.script)
        self.by_environment = EnvironmentRoute(self.script)
        self.by_code = CodeRoute(self.script, self.code, bool(self.channel))

    def resolve(self, name: str, via: str = "") -> Flag:
        if via == "flag":
            flag = self.by_flag.find(name, asked=True) or self._as_typed(name)
        elif via == "config":
            flag = self.by_config.find(name)
        elif via == "env":
            flag = self.by_environment.find(name, asked=True)
        elif via == "code":
            flag = self.by_code.find(name, asked=True)
        else:
            flag = self._detect(name)
        if flag is None:
            raise InputError(self.not_found(name, via))
        return flag

    def _detect(self, name: str) -> Flag | None:
        if flag := self.by_flag.find(name):  # a config's key too, since the two may share a name
            return flag
        if self.by_flag.may_take(name):
            return self._as_typed(name)
        return (
            self.by_environment.find(name)
            or self.by_code.find(name)
            or self.by_flag.pair(name)
            or self.by_environment.wandb_config(name)
            or self.by_code.left_out(name)
            or self._as_typed(name)
        )

    def config_for(self, name: str, via: str = "") -> str | None:
        """The one file that the script names and that has this value, if no other route has it."""
        script = self.script
        if via != "config":
            takes_words = self.channel or self.by_flag.guessed_style or self.by_flag.may_take(name)
            if via or takes_words or self.by_flag.find(name) or self.by_environment.find(name):
                return None
        tail = f".{normal_name(name)}"
        files = [
            file
            for file, keys in script.named_configs.items()
            if any(f".{normal_name(key.name)}".endswith(tail) for key in keys)
        ]
        if len(files) != 1:
            return None
        is_literal = any(place.value is not None for place in self.by_code.written_places(name))
        is_elsewhere = is_literal or self.by_environment.wandb_config(name)
        return files[0] if via or not is_elsewhere else None

    def _as_typed(self, name: str) -> Flag | None:
        script = self.script
        if self.by_flag.is_read_by_hand(name):
            return unknown_flag(name, self.by_flag.style)
        if not script.open or script.source.drops_unknown or "@" in name:
            return None
        known = [str(flag) for flag in script.options]
        if not script.reads_arguments and not self.by_flag.may_take(name):
            is_sealed = script.shell and script.shell.ignores_arguments
            is_in_code = self.by_code.places or self.code.computed(name)
            if is_in_code or is_sealed or script.source.trains_alone:
                return None
            known += self.code.names()
        if difflib.get_close_matches(normal_name(name), map(normal_name, known), cutoff=0.9):
            return None  # a typing error
        return unknown_flag(name, self.by_flag.style)

    def not_found(self, name: str, via: str) -> str:
        script = self.script
        options = [str(flag).lstrip("-") for flag in script.options]
        if via == "config" or (script.keys and not script.flags and not via):
            keys = [key.name for key in script.keys]
            return f"{script.config_file} has no key '{name}'{suggest(name, keys)}"
        base = name.partition("@")[0]
        if script.shell and not via and base == name:
            problem = f"{name} would not reach the training: {script.shell.file.name} passes on "
            problem += 'no arguments. End its training command with "$@"'
            if self.by_code.written_places(name, asked=True):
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
        known = [*self.code.names(), *self.by_environment.variables]
        rates = ROLES["lr"].names[:2]  # the others may stand beside these, and mean another rate
        synonyms = [word for word in [*options, *known] if normal_name(word) in rates]
        if normal_name(base) in rates and synonyms and base not in synonyms:
            return f"{problem}; did you mean '{synonyms[0]}'?"
        return problem + (suggest(base, options) or suggest(base, known))
