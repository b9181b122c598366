"""A script with its arguments, and its detected options."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from autoft.core.errors import InputError
from autoft.core.flag import Flag, normal_name
from autoft.core.space import Params, Value
from autoft.frameworks import FRAMEWORKS, Framework
from autoft.script.config import CONFIG_SUFFIXES, read_config
from autoft.script.notebook import Notebook
from autoft.script.probe import Probed
from autoft.script.program import Program
from autoft.script.shell import Shell
from autoft.script.source import SourceCode
from autoft.storage.paramfile.nodes import read_scalar


@dataclass(frozen=True)
class Script:
    """It never changes: each `with_` method returns another one."""

    program: Program
    source: SourceCode
    args: list[str]
    probed: Probed
    flags: list[Flag]
    open: bool  # it may take flags besides these
    positional: Flag | None  # an argument that collects words
    notebook: Notebook | None
    shell: Shell | None
    wrapped_source: SourceCode | None  # of the one Python file that the shell script names
    chosen: Mapping[str, list[Value]]  # the values that the user fixes or tunes, by name
    gpus: list[str] | None  # those that the user allows
    flags_at: int | None = None  # where in `args` flags go, if the parser would miss them last
    config_file: str | None = None
    config_text: str = ""
    keys: list[Flag] = field(default_factory=list)  # of that file
    settings: Params = field(default_factory=dict)  # fixed values that are no words of `args`

    def with_args(self, words: list[str]) -> Self:
        at = self.end_of_flags
        flags_at = None if self.flags_at is None else at + len(words)
        return replace(self, args=[*self.args[:at], *words, *self.args[at:]], flags_at=flags_at)

    def with_flags_first(self) -> Self:
        subcommand = self.positional.after if self.positional else []
        at = next((at + 1 for at, word in enumerate(self.args) if word in subcommand), 0)
        return replace(self, flags_at=at)

    def with_setting(self, name: str, value: Value) -> Self:
        return replace(self, settings=self.settings | {name: value})

    def with_config(self, file: str) -> Self:
        text, keys = read_config(file)
        new = replace(self, config_file=file, config_text=text, keys=keys)
        if new.framework and len(new.args) == 1 and new.is_config(new.args[0]):
            # Such a script reads a file only where it stands alone, so all goes into the file.
            flags = [replace(f, parser="config", spellings=[f.name]) for f in new.flags]
            return replace(new, flags=flags)
        return new

    @property
    def end_of_flags(self) -> int:
        return len(self.args) if self.flags_at is None else self.flags_at

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def parser(self) -> str:
        parser = self.probed.flags[0].parser if self.probed.flags else "unknown"
        return "argparse" if parser == "positional" else parser

    @cached_property
    def framework(self) -> Framework | None:
        """One all of whose settings are options of the script."""
        leaves = {flag.leaf for flag in self.flags}
        fitting = (f for f in FRAMEWORKS if f.own_options and leaves.issuperset(f.own_options))
        return next(fitting, None)

    @property
    def training_source(self) -> SourceCode:
        return self.wrapped_source or self.source

    @property
    def words(self) -> list[str]:
        """What the user's command says, without the names of its flags."""
        fixed = [str(values[0]) for values in self.chosen.values() if len(values) == 1]
        return [*(word.rpartition("=")[2] for word in self.args), *fixed]

    @property
    def reads_arguments(self) -> bool:
        """False where the source shows nothing that could take a flag."""
        source = self.source
        if self.shell:
            return self.shell.takes_arguments
        if self.notebook:
            return False
        if not self.program.file or not self.program.is_own:
            return True
        return source.has_parser or source.has_other_parser or source.reads_argv

    @cached_property
    def named_configs(self) -> dict[str, list[Flag]]:
        """The YAML and JSON files that the command or the code names, with their keys."""
        texts = [*self.words, *sorted(self.training_source.strings)]
        texts += self.shell.code.split() if self.shell else []
        found = {}
        for text in texts:
            if text.lower().endswith(CONFIG_SUFFIXES) and (file := self._locate(text)):
                with suppress(InputError):  # it may be data
                    found[file] = read_config(file)[1]
        return found

    def config_with(self, name: str) -> str | None:
        """One of `named_configs` that has this key."""
        for file, keys in self.named_configs.items():
            if any(normal_name(name) in (key.leaf, normal_name(key.name)) for key in keys):
                return file
        return None

    def _locate(self, name: str) -> str | None:
        """The code may join a name to its own folder, to one that it names, or to an option's."""
        if os.path.isfile(name):
            return os.path.normpath(name)
        source = self.training_source
        homes = {Path.cwd(), *(file.parent for file in source.modules)}
        folders = ["", *filter(re.compile(r"[\w.-][\w./-]*").fullmatch, source.path_parts)]
        paths = (os.path.join(home, part, name.lstrip("/")) for home in homes for part in folders)
        files = {os.path.relpath(path) for path in paths if os.path.isfile(path)}
        if not files:
            paths = (os.path.join(folder, name.lstrip("/")) for folder in self._input_folders)
            files = {os.path.relpath(path) for path in paths if os.path.isfile(path)}
        return files.pop() if len(files) == 1 else None

    @cached_property
    def _input_folders(self) -> list[str]:
        """Those that options name. One that the script makes has only an earlier run's files."""
        passes = self.training_source.passes
        values = {flag.leaf: str(self.value(flag.leaf)) for flag in self.flags}
        return [
            folder
            for leaf, folder in values.items()
            if os.path.isdir(folder)
            and passes(leaf, "join|Path")
            and not passes(leaf, "mkdir|makedirs")
        ]

    def is_config(self, word: Value) -> bool:
        named = isinstance(word, str) and self.config_file and os.path.isfile(word)
        return bool(named and os.path.samefile(word, self.config_file or ""))

    @property
    def options(self) -> list[Flag]:
        return [*self.keys, *self.flags]

    def find(self, name: str, among: list[Flag] | None = None) -> Flag | None:
        """By any spelling; failing that, `lr` finds a lone `model.lr`."""
        flags = self.options if among is None else among
        wanted = normal_name(name)
        spelt = [flag for flag in flags if wanted in map(normal_name, flag.spellings)]
        exact = [flag for flag in spelt if name in (flag.name, str(flag).lstrip("-"))]
        if spelt:
            flag = (exact or spelt)[0]
            names_off = wanted != normal_name(str(flag)) and wanted in map(
                normal_name, flag.off or []
            )
            return _inverted(flag) if flag.switch and names_off else flag
        for flag in flags:
            if normal_name(flag.name) == wanted:
                return _inverted(flag) if flag.type == "inverse" else flag
        ends = {
            normal_name(f.name): f
            for f in flags[::-1]
            if normal_name(f.name).endswith(f".{wanted}")
        }
        if len(ends) > 1:
            raise InputError(
                f"'{name}' could be any of {', '.join(sorted(ends))}; write it in full"
            )
        return next(iter(ends.values()), None)

    def named(self, *leaves: str) -> Flag | None:
        """The outermost option whose name ends in the earliest of these."""
        found = (flag for flag in self.options if flag.leaf in leaves and flag.type != "inverse")
        return min(found, key=lambda f: (leaves.index(f.leaf), f.name.count(".")), default=None)

    def steps_for_ratio(self, name: str) -> Flag | None:
        """The option that takes this ratio in place of a number of steps."""
        for steps in self.framework.steps_or_ratio if self.framework else ():
            if name == steps.replace("steps", "ratio") and (flag := self.named(steps)):
                return flag if flag.type == "float" else None
        return None

    def given(self, flag: Flag) -> Value:
        """What the user's command says of an option, through any flag for it; None if nothing."""
        same = [flag, *(other for other in self.flags if other.name == flag.name)]
        found: dict[int, Value] = {}
        for other in same:
            if not other.on_command_line:
                continue
            negates = other.type == "inverse" and other is not flag
            for span, value in other.found_in(self.args):
                found.setdefault(span.start, not value if negates else value)
        return found[max(found)] if found else self.settings.get(flag.name)

    def value(self, *leaves: str) -> Value:
        """What an option will be, given or not."""
        if (flag := self.named(*leaves)) is None:
            return None
        given = self.given(flag)
        value = flag.default if given is None else given
        return read_scalar(value) if isinstance(value, str) else value


def _inverted(switch: Flag) -> Flag:
    return replace(switch, on=switch.off, off=switch.on)
