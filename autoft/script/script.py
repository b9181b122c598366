"""A script with its arguments, and its detected options."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from autoft.core.errors import InputError
from autoft.core.flag import Flag, plain
from autoft.core.space import Value
from autoft.frameworks import FRAMEWORKS
from autoft.script.config import read_config
from autoft.script.distributed import check_gpus_left_open
from autoft.script.notebook import Notebook, is_notebook, read_notebook
from autoft.script.probe import Probed, probe
from autoft.script.program import Program, find_program
from autoft.script.shell import Shell, find_shell
from autoft.script.source import SourceCode
from autoft.storage.paramfile.nodes import read_scalar


class Script:
    def __init__(
        self, script: str, args: list[str], python: str | None, config_file: str | None
    ) -> None:
        self.program = find_program(script, python)
        check_gpus_left_open(self.program.before)
        self.name = self.program.name
        self.args = [*self.program.words[self.program.start :], *args]
        self.config_file = config_file
        self.config_text, self.keys = read_config(config_file) if config_file else ("", [])
        self.python = self.program.python or [sys.executable]
        self.notebook = _notebook_of(self.program)
        self.source = SourceCode(self.program)
        self.shell = None if self.program.file else find_shell(self.program.words)
        self.wrapped_source = _source_behind(self.shell)
        if self.notebook:
            probed = Probed(open=False, missed="it is a notebook")
        else:
            probed = probe(self.program, self.source, self.args)
        self.open, self.missed, self.added = probed.open, probed.missed, probed.add
        self.timed_out = probed.timed_out and not probed.flags
        positionals = [flag for flag in probed.flags if flag.parser == "positional"]
        self.positional = positionals[0] if positionals else None  # one that collects words
        self.flags = self._with_abbreviations([f for f in probed.flags if f not in positionals])
        self.parser = probed.flags[0].parser if probed.flags else "unknown"
        if self.parser == "positional":
            self.parser = "argparse"
        leaves = {flag.leaf for flag in self.flags}
        fitting = (f for f in FRAMEWORKS if f.own_options and leaves.issuperset(f.own_options))
        self.framework = next(fitting, None)  # all of whose settings are options of the script
        if self.framework and len(self.args) == 1 and self.is_config(self.args[0]):
            # Such a script reads a file only where it stands alone, so all goes into the file.
            self.flags = [replace(f, parser="config", spellings=[f.name]) for f in self.flags]
        first = probed.add_first or self.parser == "click"
        self.args = [*self.added, *self.args] if first else [*self.args, *self.added]
        self.flags_at = self.args.index("--") if self.flags and "--" in self.args else None
        if self.positional and self.positional.lists == "remainder":
            self.put_flags_first()  # from its first word on, it swallows them
        self.settings: dict[str, Value] = {}  # fixed values that are no words of `args`

    def put_flags_first(self) -> None:
        subcommand = self.positional.after if self.positional else []
        self.flags_at = next((at + 1 for at, w in enumerate(self.args) if w in subcommand), 0)

    def add_args(self, words: list[str]) -> int:
        """Returns the index of the last."""
        at = len(self.args) if self.flags_at is None else self.flags_at
        self.args[at:at] = words
        if self.flags_at is not None:
            self.flags_at += len(words)
        return at + len(words) - 1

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
        texts = [word.rpartition("=")[2] for word in self.args]
        texts += sorted((self.wrapped_source or self.source).strings)
        texts += self.shell.code.split() if self.shell else []
        found = {}
        for text in texts:
            if text.lower().endswith((".yaml", ".yml", ".json")) and os.path.isfile(text):
                with suppress(InputError):  # it may be data
                    found[text] = read_config(text)[1]
        return found

    def config_with(self, name: str) -> str | None:
        """One of `named_configs` that has this key."""
        for file, keys in self.named_configs.items():
            if any(plain(name) in (key.leaf, plain(key.name)) for key in keys):
                return file
        return None

    def _with_abbreviations(self, flags: list[Flag]) -> list[Flag]:
        """argparse takes --learn for --learning_rate."""
        for head in {word.partition("=")[0] for word in self.args if word.startswith("--")}:
            longer = [flag for flag in flags if any(s.startswith(head) for s in flag.spellings)]
            if len(longer) == 1 and longer[0].parser == "argparse":
                longer[0].spellings.append(head)
        return flags

    def is_config(self, word: Value) -> bool:
        named = isinstance(word, str) and self.config_file and os.path.isfile(word)
        return bool(named and os.path.samefile(word, self.config_file or ""))

    @property
    def options(self) -> list[Flag]:
        return [*self.keys, *self.flags]

    def find(self, name: str, among: list[Flag] | None = None) -> Flag | None:
        """By any spelling; failing that, `lr` finds a lone `model.lr`."""
        flags = self.options if among is None else among
        wanted = plain(name)
        spelt = [flag for flag in flags if wanted in map(plain, flag.spellings)]
        exact = [flag for flag in spelt if name in (flag.name, str(flag).lstrip("-"))]
        if spelt:
            flag = (exact or spelt)[0]
            names_off = wanted != plain(str(flag)) and wanted in map(plain, flag.off or [])
            return _inverted(flag) if flag.switch and names_off else flag
        for flag in flags:
            if plain(flag.name) == wanted:
                return _inverted(flag) if flag.type == "inverse" else flag
        ends = {plain(f.name): f for f in flags[::-1] if plain(f.name).endswith(f".{wanted}")}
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


def _notebook_of(program: Program) -> Notebook | None:
    if program.file and is_notebook(program.file):
        return read_notebook(program.file, os.path.relpath(program.file.parent))
    return None


def _source_behind(shell: Shell | None) -> SourceCode | None:
    file = shell.python_file() if shell else None
    return SourceCode(Program([], 0, file, roots=[file.parent])) if file else None


def _inverted(switch: Flag) -> Flag:
    return replace(switch, on=switch.off, off=switch.on)
