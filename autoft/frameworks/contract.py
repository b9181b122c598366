"""All that a framework may say about itself. Each default means "nothing special"."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from autoft.core.space import Params

if TYPE_CHECKING:
    from autoft.script.builder import RecipeBuilder
    from autoft.script.script import Script
    from autoft.script.source import SourceCode

_NOTHING = re.compile("(?!)")


@dataclass(frozen=True)
class TrainingLog:
    """A training so far, from a file that the framework writes whole."""

    rows: list[dict[str, float]]
    steps: int  # done
    epochs: float  # planned
    best: tuple[str, float] | None  # the best checkpoint's folder and epoch


class Framework:
    name: str  # of its main package, and of its file here and in runtime/frameworks/
    title: str  # in messages

    # Its packages
    packages: tuple[str, ...]  # none of them reads the command line by itself
    training_packages: tuple[str, ...] = ()  # whose `fit` or `train` shows that a script trains
    library_folders: tuple[str, ...] = ()  # in a project, these are not the user's own code
    imports_early = False  # its import takes no GPU memory, so it may be done ahead of a trial
    slurm_variables: Mapping[str, str] = {}  # for a trial inside a Slurm job

    # Its options
    own_options: tuple[str, ...] = ()  # a script with all of these takes every setting as an option
    output_option = ""  # the only one of those options that says where the model goes
    parser_calls = _NOTHING  # these read the command line
    parser_classes: tuple[str, ...] = ()  # of argparse; no other parser runs after them
    training_methods: tuple[tuple[str, str], ...] = ()  # class and method; they end the probe
    steps_or_ratio: tuple[str, ...] = ()  # settings that take a value below 1 for a ratio
    lora_switches: tuple[str, ...] = ()
    usual_rate: float | None = None  # for a script that has no default

    # Its settings in a script's code. The patterns are for dotted names.
    config_classes = _NOTHING  # the script's interpreter is asked for their defaults
    training_configs = _NOTHING  # those of them that take `seed`
    optimizers = _NOTHING  # their first argument is `learning_rate`
    synonyms: Mapping[tuple[str, str], str] = {}  # the usual name of a class's argument

    # Its models
    model_file = ""  # the name to save to, if it refuses others
    loads_only_files = False
    resumes_optimizer = False  # with the old settings
    checkpoint_folders = _NOTHING  # earlier states, beside the saved model

    # Its logs
    history_file = ""  # for `read_history`
    logs_from_zero = _NOTHING  # folders whose tables count epochs from 0, whatever their first row
    epoch_tags: tuple[str, ...] = ()  # TensorBoard's tags for a fractional epoch
    fractional_lines: tuple[str, ...] = ()  # parts of a line whose epoch is fractional
    finished_bar = _NOTHING  # a progress bar that holds an epoch's final values
    metric_suffixes: tuple[str, ...] = ()  # that it adds to a metric's name

    @property
    def tested(self) -> str:
        """The release that both of its files have run with."""
        return str(import_module(f"autoft.runtime.frameworks.{self.name}").TESTED)

    def likely_metrics(self, script: Script, source: SourceCode) -> Iterable[object]:
        """Names that the validation score may have, likeliest first."""
        return ()

    def complete(self, builder: RecipeBuilder, metric: str | None) -> None:
        """Adds the settings without which a script would not train, or not validate."""

    def optimizer_defaults(self, name: str) -> Params:
        """Of a class that `optimizers` matches."""
        return {}

    def named_optimizer(
        self, source: SourceCode, call: ast.Call, argument: str, value: ast.expr
    ) -> str | None:
        """The class, as the script can write it, that an argument names by a string."""
        return None

    def read_history(self, data: bytes) -> TrainingLog:
        """May raise on a file that is half written, or is something else by the same name."""
        raise NotImplementedError

    def saved_model_is(self, checkpoint: str, history_file: Path) -> bool:
        """Whether the model that was saved at the end equals this checkpoint."""
        return False
