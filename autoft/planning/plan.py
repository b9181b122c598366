"""What the user asked for, and the checked plan that is made from it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autoft.core.events import Opened
from autoft.core.job import TrialSettings
from autoft.core.options import Options
from autoft.core.recipe import Recipe
from autoft.storage.paramfile import ParamSource


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    script: str
    args: list[str]
    fixed: dict[str, str]
    params: ParamSource
    options: dict[str, Any]  # converted; they win over the parameter file's


@dataclass(frozen=True)
class ResumeRequest:
    folder: str
    options: dict[str, Any]  # converted; they win over the recorded ones
    param_file: str | None = None  # a changed space
    only_added: bool = False  # train what `autoft add` asks for, and nothing else


@dataclass(frozen=True)
class Plan:
    """A search that is ready to run, in a folder that rank 0 has claimed."""

    shown: str  # the output folder as the user named it
    folder: Path  # absolute
    opened: Opened
    options: Options
    resumed: bool
    notes: list[str] = field(default_factory=list)  # for the user
    within: Path | None = None  # the folder of the search whose winner is trained again
    only_added: bool = False

    @property
    def python_file(self) -> bool:
        """Whether the user named a .py file, and not a command."""
        return bool(self.opened.recipe["program"][1:] == [self.opened.request["script"]])

    @property
    def recipe(self) -> Recipe:
        """For this rank, whose interpreter may lie elsewhere than the first session's."""
        recipe = Recipe.load(self.opened.recipe)
        if not self.python_file:
            return recipe
        python = os.path.expanduser(self.options.python or sys.executable)
        return replace(recipe, program=[python, recipe.program[1]])

    def trial_settings(self, masker: Callable[[list[str]], Callable[[str], str]]) -> TrialSettings:
        # A library that is imported ahead would miss a tuned variable.
        cold_start = self.options.cold_start or self.recipe.sets("env")
        return TrialSettings(
            recipe=self.recipe,
            folder=self.folder,
            search_folder=self.within or self.folder,
            shared=self.options.shared or [],
            starts_from=self.options.starts_from or [],
            search_id=self.opened.id,
            timeout=self.options.timeout,
            cold_start=cold_start,
            merge_streams=self.options.metric is not None,  # else stdout's last line is the score
            masker=masker,
        )
