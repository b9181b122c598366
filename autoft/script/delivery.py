"""How a configuration reaches the script: this builds a trial's command line and config file."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from autoft.core.recipe import Recipe
from autoft.core.space import Params
from autoft.script.config import edited
from autoft.storage.atomic import write_text


@dataclass(frozen=True)
class Delivery:
    argv: list[str]
    variables: dict[str, str] = field(default_factory=dict)  # for the trial's environment
    edits: dict[str, bytes] = field(default_factory=dict)  # new contents of the project's files


def deliver(recipe: Recipe, values: Params, trial_dir: Path) -> Delivery:
    config = trial_dir / os.path.basename(recipe.config_file or "")
    if recipe.config_file:
        config.write_text(_config_text(recipe, values), encoding="utf-8")
    return Delivery(recipe.command(values, str(config)))


def write_best_config(recipe: Recipe, params: Params, output_dir: Path) -> None:
    if recipe.config_file:
        values = recipe.retrain_values(params, str(output_dir))
        write_text(Path(recipe.best_config(str(output_dir))), _config_text(recipe, values))


def _config_text(recipe: Recipe, values: Params) -> str:
    flags = ((recipe.flag(name), value) for name, value in values.items())
    keys = {flag.name: flag.typed(value) for flag, value in flags if flag.parser == "config"}
    return edited(recipe.config_file or "", recipe.config_text, keys)
