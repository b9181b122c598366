"""How a configuration reaches the script: its command line, variables, config file and code."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from autoft.core.recipe import BEST_NOTEBOOK, BEST_PATCH, BEST_WANDB, WANDB_VARIABLE, Recipe
from autoft.core.space import Params
from autoft.script import notebook
from autoft.script.config import edited
from autoft.script.editing import as_patch, edited_files
from autoft.storage.atomic import OWNER_ONLY, write_text


@dataclass(frozen=True)
class Delivery:
    argv: list[str]
    variables: dict[str, str] = field(default_factory=dict)  # for the trial's environment
    # New contents for the trial's copies of the user's files, by their paths from recipe.cwd.
    edits: dict[str, bytes] = field(default_factory=dict)


def deliver(recipe: Recipe, values: Params, trial_dir: Path) -> Delivery:
    config = trial_dir / os.path.basename(recipe.config_file or "")
    if recipe.config_at is not None:
        config.touch(OWNER_ONLY)
        config.write_text(_config_text(recipe, values), encoding="utf-8")
    variables = recipe.variables_for(values)
    if text := _wandb_text(recipe, values):
        file = trial_dir / "wandb_config.yaml"
        file.write_text(text, encoding="utf-8")
        variables[WANDB_VARIABLE] = str(file)
    return Delivery(recipe.command(values, str(config)), variables, _edits(recipe, values))


def write_best_config(recipe: Recipe, params: Params, output_dir: Path) -> None:
    """Writes `recipe.best_files`, from which the winner can be trained again."""
    values = recipe.retrain_values(params, str(output_dir))

    def write(name: str, text: str, encoding: str = "utf-8") -> None:
        write_text(output_dir / name, text, encoding, private=True)  # code may hold a token

    if recipe.config_file:
        write(recipe.best_config(""), _config_text(recipe, values))
    if recipe.sets("wandb"):
        write(BEST_WANDB, _wandb_text(recipe, values) or "{}\n")
    edits = _edits(recipe, values, tidy=True)
    if recipe.notebook:
        script = edits.pop(recipe.notebook_file).decode()
        old = recipe.source(recipe.notebook_file).decode()
        write(f"{BEST_NOTEBOOK}.py", script)
        write(f"{BEST_NOTEBOOK}.ipynb", notebook.with_edits(recipe.notebook, old, script))
    if recipe.patched_files:
        write(BEST_PATCH, as_patch(recipe, edits).decode("latin-1"), "latin-1")


def _edits(recipe: Recipe, values: Params, tidy: bool = False) -> dict[str, bytes]:
    edits = edited_files(recipe, values, tidy)
    if recipe.config_in_place:
        edits[recipe.config_in_place] = _config_text(recipe, values).encode()
    return edits


def _config_text(recipe: Recipe, values: Params) -> str:
    keys = {flag.name: flag.typed(value) for flag, value in recipe.sent_by("config", values)}
    return edited(recipe.config_file or "", recipe.config_text, keys)


def _wandb_text(recipe: Recipe, values: Params) -> str:
    """The file in which a W&B agent hands a run its `wandb.config`."""
    tree: dict[str, Any] = {}
    for flag, value in recipe.sent_by("wandb", values):
        *parents, leaf = flag.name.split(".")
        section = tree
        for parent in parents:
            section = section.setdefault(parent, {})
        section[leaf] = value
    return yaml.safe_dump({key: {"value": value} for key, value in tree.items()}) if tree else ""
