"""The user's script: what its options are, and how a trial calls it."""

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from autoft.values.errors import InputError
from autoft.values.job import Job
from autoft.values.options import Options
from autoft.values.recipe import Recipe
from autoft.values.space import Params, Space

__all__ = ["Launch", "check_present", "collect", "learn", "prepare", "write_best_config"]


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: str


def learn(
    script: str,
    args: list[str],
    fixed: dict[str, str],
    space: Space,
    options: Options,
    places: dict[str, str],
) -> Recipe:
    words = shlex.split(script)
    is_file = Path(script).is_file() or (len(words) == 1 and script.endswith(".py"))
    recipe = Recipe(
        cwd=str(Path.cwd()),
        program=[options.python or sys.executable, script] if is_file else words,
        script_file=str(Path(script).absolute()) if is_file else None,
        score=options.score,
        seed_flag=options.seed_flag,
        args=args,
        fixed=fixed,
        switches=[param.name for param in space.params if param.type == "flag"],
        folder_flag=None if options.saves else options.checkpoint_flag or "checkpoint_dir",
    )
    check_present(recipe)
    for name in fixed.keys() & space.names:
        raise InputError(f"{places[name]}: {name} is tuned, but also given a fixed value")
    return recipe


def check_present(recipe: Recipe) -> None:
    if recipe.script_file and not Path(recipe.script_file).is_file():
        raise InputError(f"{recipe.script_file}: no such script")
    if not shutil.which(recipe.program[0]):
        raise InputError(f"{recipe.program[0]}: no such program")


def prepare(recipe: Recipe, job: Job, output_dir: Path) -> Launch:
    values = dict(job.params)
    if job.parent_model:
        values |= {recipe.epochs_flag: 1, recipe.weights_flag: str(output_dir / job.parent_model)}
    if job.seed is not None and recipe.seed_flag:
        values[recipe.seed_flag] = job.seed
    return Launch(recipe.command(values, str(output_dir / job.folder / "model")), recipe.cwd)


def collect(recipe: Recipe, trial_dir: Path) -> Path | None:
    for folder in (trial_dir / "model" / "best_model", trial_dir / "model"):
        if folder.is_dir() and any(folder.iterdir()):
            return folder
    return None


def write_best_config(recipe: Recipe, params: Params, output_dir: Path) -> None:
    pass
