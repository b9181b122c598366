"""How a configuration becomes the script's command line."""

import os.path
from dataclasses import dataclass, field
from typing import Any

from autoft.core.flag import Flag, plain
from autoft.core.space import Params

MODEL = "model"  # DIR, in a trial's folder
WORK = "work"  # there too: whatever else the trial wrote in its copy of the project


@dataclass(frozen=True)
class Recipe:
    """Detected once per search and kept in the journal, so fields hold only what JSON can."""

    cwd: str  # the user's working folder
    program: list[str]  # [interpreter, script] for a .py file, else the command's words
    script_file: str | None = None  # absolute; the source file behind the command, where known
    notes: list[str] = field(default_factory=list)  # what was chosen, a line each for the plan
    ranks: int = 1  # how many processes may each print the same score
    metric: str | None = None  # the one name that the script's source gives to autoft.report
    seed_flag: str | None = None
    epochs_flag: str = "epochs"
    weights_flag: str | None = "model_path"  # None where the script calls load_parent
    weights_file: bool = False  # that flag wants a file, not a folder

    start: int = 2  # how many of the program's words come before the script's own arguments
    args: list[str] = field(default_factory=list)  # those arguments, the same in every trial
    style: str = "--k=v"
    flags: dict[str, dict[str, Any]] = field(default_factory=dict)  # the fields of each Flag

    outputs: dict[str, str] = field(default_factory=dict)  # a flag's path in the trial's folder
    make: list[str] = field(default_factory=list)  # folders there that the script will not create
    saves: list[str] = field(default_factory=list)  # the model's paths in the working folder
    code: str = ""  # the version of the frozen code that trials run, within the output folder

    config_file: str | None = None
    config_text: str = ""
    config_at: int | None = None  # the word of `args` to which the copy's path is appended

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Recipe":
        """From a journal, which may have fields that an earlier autoft used."""
        return cls(**{name: stored[name] for name in stored if name in cls.__dataclass_fields__})

    def flag(self, name: str) -> Flag:
        for known in sorted(self.flags, key=lambda known: known != name):
            if plain(known) == plain(name):
                return Flag(**self.flags[known])
        return unknown_flag(name, self.style)

    def command(self, values: Params, config: str) -> list[str]:
        """A value replaces the one in `args`. Those for the config file are the caller's job."""
        args = [word + config * (at == self.config_at) for at, word in enumerate(self.args)]
        early: list[str] = []
        late: list[str] = []
        # A class or a config group must be chosen before its own settings.
        for name in sorted(values, key=lambda name: name.rpartition(".")[0] in values):
            flag = self.flag(name)
            if flag.parser != "config":
                dropped = {at for span, _ in flag.found_in(args) for at in span}
                args = [word for at, word in enumerate(args) if at not in dropped]
                (early if flag.early else late).extend(
                    flag.words(values[name], self.style == "--k v")
                )
        return [*self.program[: self.start], *early, *args, *late]

    def best_config(self, output_dir: str) -> str:
        return os.path.join(output_dir, "best_config" + os.path.splitext(self.config_file or "")[1])

    def retrain_values(self, params: Params, output_dir: str) -> Params:
        base = os.path.normpath(output_dir)
        if os.path.basename(base) in (os.curdir, os.pardir):
            base = os.path.normpath(os.path.join(self.cwd, base))
        paths = {}
        for name, path in self.outputs.items():
            # A file stands beside the folder, which the script would not create for it.
            tail = os.path.splitext(path)[1] or path.removeprefix(MODEL).replace("logs/", "_", 1)
            paths[name] = f"{base}_retrained{tail}"
        return {**paths, **params}

    def retrain(self, params: Params, output_dir: str) -> list[str]:
        """The command that trains a configuration from scratch, outside the output folder."""
        return self.command(self.retrain_values(params, output_dir), self.best_config(output_dir))


def unknown_flag(name: str, style: str) -> Flag:
    """The plain contract: the name as the user typed it."""
    dashes = "" if style == "k=v" or name.startswith("-") else "--"
    return Flag(name, [dashes + name])
