"""How a configuration becomes the script's command line and variables."""

import os.path
import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from autoft.core.flag import Flag, normal_name
from autoft.core.space import Params, Value
from autoft.core.vocabulary import role_of

MODEL = "model"  # DIR, in a trial's folder
WORK = "work"  # there too: whatever else the trial wrote in its copy of the project
BEST_PATCH = "best_code.patch"
BEST_NOTEBOOK = "best_notebook"  # as .ipynb, and as .py
BEST_WANDB = "best_wandb_config.yaml"
ANY_SEED = "@any"  # as the option seed_flag: whatever seeds the script, also in its code
WANDB_VARIABLE = "WANDB_SWEEP_PARAM_PATH"


@dataclass(frozen=True)
class Recipe:
    """Detected once per search and kept in the journal, so fields hold only what JSON can."""

    cwd: str  # the user's working folder
    program: list[str]  # [interpreter, script] for a .py file, else the command's words
    script_file: str | None = None  # absolute; the source file behind the command, where known
    notes: list[str] = field(default_factory=list)  # what was chosen, a line each for the plan
    ranks: int = 1  # how many processes may each print the same score
    metric: str | None = None  # the one name that the script's source gives to autoft.report
    reads_number: bool = False  # it asks for its trial's number, so no trial can be repeated
    commands: dict[str, list[str]] = field(default_factory=dict)  # the words of --eval and --test
    validation: str | None = None  # with --eval: the training's own metric, for early stopping
    validation_mode: str = "max"
    needs_score: bool = True  # False for a retraining, which may have no validation left
    seed_flag: str | None = None
    is_unseeded: bool = False  # so a rerun needs no seed flag. Known only after ANY_SEED
    epochs_flag: str = "epochs"
    weights_flag: str | None = "model_path"  # None where the script calls load_parent
    weights_file: bool = False  # that flag wants a file, not a folder

    start: int = 2  # how many of the program's words come before the script's own arguments
    args: list[str] = field(default_factory=list)  # those arguments, the same in every trial
    style: str = "--k=v"
    flags: dict[str, dict[str, Any]] = field(default_factory=dict)  # the fields of each Flag
    flags_at: int | None = None  # where in `args` flags go, if the parser would miss them last
    fixed: Params = field(default_factory=dict)  # values for every trial that are not in `args`
    own_values: Params = field(default_factory=dict)  # the script's own, for tuned parameters
    variables: dict[str, str] = field(default_factory=dict)  # for every trial

    # The files that values are written into, as they were at the start. A character is a byte.
    sources: dict[str, str] = field(default_factory=dict)
    notebook: str = ""  # without its outputs; `sources` has it as a script

    outputs: dict[str, str] = field(default_factory=dict)  # a flag's path in the trial's folder
    make: list[str] = field(default_factory=list)  # folders there that the script will not create
    saves: list[str] = field(default_factory=list)  # the model's paths in the working folder
    code: str = ""  # the version of the frozen code that trials run, within the output folder

    config_file: str | None = None
    config_text: str = ""
    config_at: int | None = None  # the word of `args` to which the copy's path is appended
    config_names_neighbour: bool = False  # as with `_base_: base.yaml`, so it works only there

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Recipe":
        """From a journal, which may have fields that an earlier autoft used."""
        return cls(**{name: stored[name] for name in stored if name in cls.__dataclass_fields__})

    def flag(self, name: str) -> Flag:
        for known in sorted(self.flags, key=lambda known: known != name):
            if normal_name(known) == normal_name(name):
                return Flag(**self.flags[known])
        return unknown_flag(name, self.style)

    def epochs(self, params: Params) -> float | None:
        """How many a trial is asked to train, by a tuned value or on its command line."""
        words = [part for word in (*self.program, *self.args) for part in word.split("=", 1)]
        given = [*pairwise(words), *self.fixed.items(), *params.items()]
        counts = [str(value) for name, value in given if role_of(name.lstrip("-")) == "epochs"]
        return float(counts[-1]) if counts and re.fullmatch(r"\d+(\.\d+)?", counts[-1]) else None

    def with_args(self, words: list[str]) -> "Recipe":
        """After the user's own, so that a parser lets them win."""
        at = len(self.args) if self.flags_at is None else self.flags_at
        moves = self.config_at is not None and self.config_at >= at
        return replace(
            self,
            args=[*self.args[:at], *words, *self.args[at:]],
            flags_at=None if self.flags_at is None else at + len(words),
            config_at=(self.config_at or 0) + len(words) if moves else self.config_at,
        )

    def source(self, file: str) -> bytes:
        return self.sources[file].encode("latin-1")

    def has_sources_of(self, other: "Recipe") -> bool:
        """Whether each file that both hold is the same in both."""
        return all(self.sources.get(file, text) == text for file, text in other.sources.items())

    def sent_by(self, parser: str, values: Params) -> list[tuple[Flag, Value]]:
        """Those of these values, and of the fixed ones, that take one way to the script."""
        flags = [(self.flag(name), value) for name, value in (self.fixed | values).items()]
        return [(flag, value) for flag, value in flags if flag.parser == parser]

    def sets(self, parser: str) -> bool:
        return any(fields["parser"] == parser for fields in self.flags.values())

    def variables_for(self, values: Params) -> dict[str, str]:
        sent = self.sent_by("env", values)
        texts = {flag.name: flag.text(value) for flag, value in sent if value is not None}
        return self.variables | texts

    def command(self, values: Params, config: str) -> list[str]:
        """With those values that go on the command line. Each replaces any in `args`."""
        values = self.fixed | values
        args = [word + config * (at == self.config_at) for at, word in enumerate(self.args)]
        head, tail = args[: self.flags_at], args[len(args[: self.flags_at]) :]
        early: list[str] = []
        pairs: list[str] = []
        pairs_option: list[str] = []
        # A class or a config group must be chosen before its own settings.
        for name in sorted(values, key=lambda name: name.rpartition(".")[0] in values):
            flag = self.flag(name)
            if not flag.on_command_line:
                continue
            head, tail = _without(flag, head), _without(flag, tail)
            words = flag.words(values[name], self.style == "--k v")
            if flag.early:
                early += words
            elif flag.parser == "pairs" and not flag.lists:
                pairs, pairs_option = pairs + words, flag.after
            elif flag.parser == "unknown" and self.flags_at is not None:
                tail += words
            else:
                head += words
        args = _with_pairs([*head, *tail], pairs_option, pairs)
        return [*self.program[: self.start], *early, *args]

    @property
    def notebook_file(self) -> str:
        return next((file for file in self.sources if file.lower().endswith(".ipynb")), "")

    @property
    def config_in_place(self) -> str:
        """The config file, where the script opens it by name and no argument can stand for it."""
        if not self.config_file or self.config_at is not None:
            return ""
        return os.path.relpath(os.path.join(self.cwd, self.config_file), self.cwd)

    @property
    def patched_files(self) -> list[str]:
        """Those that the winner's patch changes."""
        names = [name for name in self.flags if name != self.seed_flag]
        flags = map(self.flag, [*names, *self.fixed])
        files = {edit["file"] for flag in flags for edit in flag.edits} | {self.config_in_place}
        return sorted(files - {"", self.notebook_file})

    @property
    def patch_root(self) -> str:
        """The working folder, or the one above it that holds every patched file."""
        ups = max((file.split(os.sep).count(os.pardir) for file in self.patched_files), default=0)
        return os.path.join(*[os.pardir] * ups) if ups else os.curdir

    def best_files(self, output_dir: str) -> list[str]:
        """What the output folder has for training the winner again, besides its values."""
        names = [BEST_PATCH] if self.patched_files else []
        names += [f"{BEST_NOTEBOOK}.ipynb"] if self.notebook else []
        names += [BEST_WANDB] if self.sets("wandb") else []
        files = [os.path.join(output_dir, name) for name in names]
        return [*files, self.best_config(output_dir)] if self.config_file else files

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

    def before_retrain(self, output_dir: str) -> list[list[str]]:
        """The commands that put the winner's values into the user's code."""
        commands = []
        patch = os.path.join(output_dir, BEST_PATCH)
        if self.patch_root != os.curdir:
            patch = os.path.join(self.cwd, patch)
            commands.append(["patch", "-p1", "-d", self.patch_root, "-i", patch])
        elif self.patched_files:
            commands.append(["patch", "-p1", "-i", patch])
        if self.notebook:
            script = os.path.join(output_dir, f"{BEST_NOTEBOOK}.py")
            commands.append(["cp", script, self._notebook_script])
        if (config := self._config_to_retrain(output_dir)) != self.best_config(output_dir):
            commands.append(["cp", self.best_config(output_dir), config])
        return commands

    def _config_to_retrain(self, output_dir: str) -> str:
        is_bound = self.config_names_neighbour and not self.config_in_place
        return self.best_config(os.path.dirname(self.config_file or "") if is_bound else output_dir)

    @property
    def _notebook_script(self) -> str:
        return os.path.join(os.path.dirname(self.notebook_file), f"{BEST_NOTEBOOK}.py")

    def retrain(self, params: Params, output_dir: str) -> list[str]:
        """The command that trains a configuration from scratch, outside the output folder."""
        values = self.retrain_values(params, output_dir)
        argv = self.command(values, self._config_to_retrain(output_dir))
        if self.notebook:
            argv[self.start - 1] = self._notebook_script
        variables = self.variables_for(values)
        if self.sets("wandb"):
            variables[WANDB_VARIABLE] = os.path.join(output_dir, BEST_WANDB)
        settings = [f"{name}={text}" for name, text in variables.items()]
        return ["env", *settings, *argv] if settings else argv


def _without(flag: Flag, args: list[str]) -> list[str]:
    dropped = {at for span, _ in flag.found_in(args) for at in span}
    return [word for at, word in enumerate(args) if at not in dropped]


def _with_pairs(args: list[str], option: list[str], pairs: list[str]) -> list[str]:
    """They join the user's own pairs: of an option that is given twice, only the last counts."""
    if not pairs:
        return args
    given = [at for at, word in enumerate(args) if word.partition("=")[0] in option]
    if not given:
        return [*args, *option[:1], *pairs]
    start = end = given[-1] + 1
    while end < len(args) and not re.match(r"--?[A-Za-z]", args[end]):
        end += 1
    own = [*args[start - 1].split("=", 1), *args[start:end]]
    return [*args[: start - 1], *own, *pairs, *args[end:]]


def unknown_flag(name: str, style: str) -> Flag:
    """The plain contract: the name as the user typed it."""
    dashes = "" if style == "k=v" or name.startswith("-") else "--"
    return Flag(name, [dashes + name])
