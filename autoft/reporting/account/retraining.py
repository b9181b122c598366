"""The command that trains the winner's values again."""

import os
import sys
from collections.abc import Callable

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.reporting.masking import MASK, masker

RETRAIN = "retrain.txt"  # the whole command, where other files hide a part of it


def from_working_folder(record: Record, shown: str) -> tuple[str, list[list[str]]]:
    """The output folder's path from where the search started, and any `cd` that leads there."""
    cwd = record.recipe.cwd
    if os.path.isdir(cwd) and not os.path.samefile(cwd, os.curdir):
        return os.path.abspath(shown), [["cd", cwd]]
    return shown, []


def retrain(record: Record, best: Trial, shown: str) -> tuple[str, str]:
    """A heading, and the command under it."""
    heading = "Retrain the winner"
    if best.parent is not None:
        heading = "Train the last trial's values from scratch (this gives another model)"
    command = retrain_command(record, best, shown, masker(record))
    if command != retrain_command(record, best, shown):
        heading += f" ({facts.path(shown, RETRAIN)} has the values for {MASK})"
    return heading, command


def retrain_command(
    record: Record, best: Trial, shown: str, hide: Callable[[str], str] = str
) -> str:
    recipe = record.recipe
    shown, before = from_working_folder(record, shown)
    paths = recipe.retrain_values({}, shown)
    if folders := [paths[name] for name, path in recipe.outputs.items() if path in recipe.make]:
        parents = [] if sys.platform == "win32" else ["-p"]
        before.append(["mkdir", *parents, *folders])
    before += recipe.before_retrain(shown)
    argv = list(map(hide, recipe.retrain(best.params, shown)))
    return " && ".join(map(formatting.command, [*before, argv]))
