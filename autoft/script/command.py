"""Before a trial, its command line and folders; after it, its model."""

import os
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from autoft.core.job import Job
from autoft.core.recipe import MODEL, Recipe
from autoft.core.space import Params
from autoft.script.delivery import deliver
from autoft.script.distributed import port_words
from autoft.script.source import MODEL_FILE
from autoft.script.workdir import WorkDir


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: str
    variables: dict[str, str]


def prepare(recipe: Recipe, job: Job, output_dir: Path, port: str | None = None) -> Launch:
    trial_dir = output_dir / job.folder
    values: Params = {name: os.path.join(trial_dir, path) for name, path in recipe.outputs.items()}
    values |= job.params
    if job.parent_model:
        values[recipe.epochs_flag] = 1
    if job.parent_model and recipe.weights_flag:
        parent = output_dir / job.parent_model
        kept = "best" if recipe.kept_by else recipe.score
        start = _weights_in(parent, kept) if recipe.weights_file else parent
        values[recipe.weights_flag] = str(start)
    if job.seed is not None and recipe.seed_flag:
        values[recipe.seed_flag] = job.seed
    for folder in recipe.make:
        (trial_dir / folder).mkdir(parents=True, exist_ok=True)
    delivery = deliver(recipe, values, trial_dir)
    cwd = recipe.cwd
    if recipe.saves:
        work = WorkDir(recipe, trial_dir)
        work.create(output_dir)
        cwd = str(work.cwd)
    argv, at = delivery.argv, recipe.start - 1
    argv[at:at] = port_words(argv[:at], port) if port else []
    return Launch(argv, cwd, delivery.variables)


def collect(recipe: Recipe, trial_dir: Path) -> Path | None:
    """The trial's model folder; None if it saved nothing."""
    if recipe.saves:
        WorkDir(recipe, trial_dir).gather()
    model = trial_dir / MODEL
    if model.is_file():  # the script took DIR for a file's name
        saved = model.rename(trial_dir / f".{MODEL}")
        model.mkdir()
        saved.rename(model / MODEL)
    for saved in list(trial_dir.glob(f"{MODEL}?*")):  # or for the start of one
        if saved.name != os.path.basename(recipe.config_file or ""):
            model.mkdir(exist_ok=True)
            saved.rename(model / saved.name)
    for folder in (model / "best_model", model):
        for path in folder.rglob("*") if folder.is_dir() else []:
            parts = path.relative_to(folder).parts
            if path.is_file() and not any(fnmatch(p, log) for p in parts for log in recipe.logs):
                return folder
    return None


def _weights_in(folder: Path, score: str | None) -> Path:
    """The file that belongs to the trial's score: by its name, else the latest."""

    def rank(file: Path) -> tuple[bool, bool, bool, float]:
        name = file.name.lower()
        weights = bool(MODEL_FILE.search(name))
        other = any(word in name for word in ("optim", "sched", "rng", "args"))
        return weights, not other, (score or "last") in name, file.stat().st_mtime

    return max(filter(Path.is_file, folder.rglob("*")), key=rank, default=folder)
