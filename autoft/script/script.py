"""A script with its arguments, and its detected options."""

import os
from dataclasses import replace

from autoft.core.errors import InputError
from autoft.core.flag import Flag, plain
from autoft.core.space import Value
from autoft.script.config import read_config
from autoft.script.distributed import check_gpus_left_open
from autoft.script.probe import probe
from autoft.script.program import find_program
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
        self.source = SourceCode(self.program)
        if self.source.ignores_arguments and not config_file:
            raise InputError(
                f"{self.name} never reads its command line, so every trial would train the same "
                "model. Give it a flag for each value to tune, with argparse for example"
            )
        probed = probe(self.program, self.source, self.args)
        self.open, self.missed, self.added = probed.open, probed.missed, probed.add
        self.flags = self._with_abbreviations(probed.flags)
        self.parser = self.flags[0].parser if self.flags else "unknown"
        self.hf = {"num_train_epochs", "load_best_model_at_end"} <= {f.leaf for f in self.flags}
        if self.hf and len(self.args) == 1 and self.is_config(self.args[0]):
            # Such a script reads a file only where it stands alone, so all goes into the file.
            self.flags = [replace(f, parser="config", spellings=[f.name]) for f in self.flags]
        first = probed.add_first or self.parser == "click"
        self.args = [*self.added, *self.args] if first else [*self.args, *self.added]
        self.settings: dict[str, Value] = {}  # fixed values for the config file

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

    def listed_classes(self, word: str) -> list[dict[str, Value]]:
        """The settings of jsonargparse's listed objects with this word in their class's name."""
        items = (item for f in self.flags if isinstance(f.default, list) for item in f.default)
        classes = (item for item in items if isinstance(item, dict) and "class_path" in item)
        return [item.get("init_args") or {} for item in classes if word in item["class_path"]]

    def given(self, flag: Flag) -> Value:
        """What the user's command says of an option, through any flag for it; None if nothing."""
        same = [flag, *(other for other in self.flags if other.name == flag.name)]
        found: dict[int, Value] = {}
        for other in same:
            if other.parser == "config":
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
