"""Before a trial: its command line, its folders, and the last touches to its private copy."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.job import Job
from autoft.core.recipe import WORK, Recipe
from autoft.core.space import Params
from autoft.core.trial import TRAIN
from autoft.isolation.workdir import WorkDir
from autoft.processes.environment import HOOK_FOLDER
from autoft.runtime.isolation import programs
from autoft.runtime.isolation.view import RefusedError
from autoft.script.delivery import deliver
from autoft.script.distributed import port_words
from autoft.script.evaluation import command_words
from autoft.script.routes import Delivery
from autoft.script.shell import HOOK_VARIABLE, find_shell, keeping_runtime
from autoft.storage.kinds import is_weights


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    variables: dict[str, str]


def prepare(
    recipe: Recipe, job: Job, output_dir: Path, work: WorkDir, port: str | None = None
) -> Launch:
    trial_dir = output_dir / job.folder
    values: Params = {name: os.path.join(trial_dir, path) for name, path in recipe.outputs.items()}
    values |= job.params
    if job.parent_model and job.command == TRAIN:
        values[recipe.epochs_flag] = 1
        if recipe.weights_flag:
            parent = output_dir / job.parent_model
            start = _weights_in(parent, job.parent_checkpoint) if recipe.weights_file else parent
            values[recipe.weights_flag] = str(start)
    if job.seed is not None and recipe.seed_flag:
        values[recipe.seed_flag] = job.seed
    for folder in recipe.make if job.command == TRAIN else []:
        (trial_dir / folder).mkdir(parents=True, exist_ok=True)
    config_in_copy = bool(recipe.config_file and work.project.is_copied(recipe.config_file))
    delivery = deliver(recipe, values, trial_dir, config_in_copy)
    if work.project.is_private:
        _keep_runtime(recipe, delivery, work)
    work.begin(trial_dir)
    for name, content in delivery.edits.items():
        work.replace_file(name, content)
    if work.project.is_private:
        with suppress(OSError):  # the output folder may not hold links
            (trial_dir / WORK).symlink_to(work.cwd)  # until the trial ends
    argv, at = delivery.argv, recipe.start - 1
    if job.command != TRAIN:  # it keeps the trial's code and variables: it may import the script
        argv, at = command_words(recipe, job, output_dir, work), 0
    argv = list(map(work.redirect, argv))
    argv[at:at] = port_words(argv[:at], port) if port else []
    if work.project.is_private and not work.project.guarded:
        try:
            programs.check(work.view, argv, work.cwd)
        except RefusedError as error:
            raise InputError(error.reason) from None
    return Launch(argv, delivery.variables)


def _keep_runtime(recipe: Recipe, delivery: Delivery, work: WorkDir) -> None:
    """Python finds the runtime through PYTHONPATH, which a wrapper may set anew."""
    for at, word in enumerate(delivery.argv[: recipe.start]):
        if word.startswith("PYTHONPATH="):  # after `env`
            delivery.argv[at] = word.replace("=", f"={HOOK_FOLDER}{os.pathsep}", 1)
    shell = None if recipe.script_file else find_shell(recipe.program, recipe.cwd)
    if shell and shell.file.is_relative_to(recipe.cwd):
        name = os.path.relpath(shell.file, recipe.cwd)
        frozen = Path(work.view.find(os.path.join(work.cwd, name)).place)
        content = delivery.edits.get(name) or (frozen.read_bytes() if frozen.is_file() else b"")
        if (kept := keeping_runtime(content)) != content:
            delivery.edits[name] = kept
            delivery.variables[HOOK_VARIABLE] = HOOK_FOLDER


def _weights_in(folder: Path, checkpoint: str | None) -> Path:
    """The file that was seen to have the trial's score; else the latest."""
    if checkpoint and (folder / checkpoint).is_file():
        return folder / checkpoint

    def rank(file: Path) -> tuple[bool, bool, bool, float]:
        name = file.name.lower()
        weights = is_weights(file)
        other = any(word in name for word in ("optim", "sched", "rng", "args"))
        return weights, not other, "last" in name, file.stat().st_mtime

    return max(filter(Path.is_file, folder.rglob("*")), key=rank, default=folder)
