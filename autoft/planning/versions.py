"""Which version of the frozen code a session runs, and what to tell the user about it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from autoft.core import events
from autoft.core.recipe import Recipe
from autoft.core.record import Record
from autoft.core.trial import EXIT_STATUS, Trial
from autoft.storage import code, journal, provenance

FIRST = f"{code.FOLDER}/1"
_RECENT_RESULTS, _NAMES_SHOWN = 10, 8


def choose_version(
    recipe: Recipe, shown: str, record: Record, results: Sequence[Trial], take_new: bool
) -> tuple[Recipe, list[str]]:
    """The recipe with its `code`, and notes. The runner freezes a version that is new.

    Changed files are taken if `take_new`, or if one of the latest `results` crashed in one.
    """
    folder = Path(shown).resolve()
    if not (recipe.code and (folder / recipe.code).is_dir()):
        return replace(recipe, code=_next_version(folder)), _script_change_notes(recipe, record)
    current = code.read_project(recipe.cwd, recipe.script_file, folder)
    changed = code.changed_files(code.read_frozen(folder / recipe.code), current, recipe.cwd)
    if not changed:
        return recipe, []

    more = len(changed) - _NAMES_SHOWN
    names = ", ".join(changed[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
    what = f"The code has changed since it was frozen: {names}."
    if not (take_new or _crashed_in(changed, results)):
        frozen = os.path.join(shown, recipe.code)
        return recipe, [f"{what} Trials run the old version, {frozen}; --new_code takes the new."]
    recipe = replace(recipe, code=_next_version(folder))
    note = f"{what} Trials run the new version, {os.path.join(shown, recipe.code)}"
    doubt = ": new scores may not be comparable with the old ones" if record.history.best else ""
    return recipe, [f"{note}{doubt}."]


def recipe_of(trial: Trial, folder: Path, record: Record) -> Recipe:
    """The recipe of the session in which a trial ran, for the project as it lies now."""
    found = journal.read_events(folder)
    starts = [
        n for n, e in enumerate(found) if isinstance(e, events.Started) and e.trial == trial.id
    ]
    then, now = journal.replay(folder, found[: starts[-1]]).recipe, record.recipe
    then = replace(then, cwd=now.cwd, script_file=now.script_file, program=now.program)
    then = replace(then, flags=now.flags | then.flags, sources=now.sources | then.sources)
    return replace(then, fixed=then.fixed | record.space.with_pinned({}), commands=now.commands)


def _crashed_in(changed: list[str], results: Sequence[Trial]) -> bool:
    crashed = [t for t in results[-_RECENT_RESULTS:] if t.reason.startswith(EXIT_STATUS)]
    return any(os.path.basename(name) in trial.output for name in changed for trial in crashed)


def _next_version(folder: Path) -> str:
    numbers = [int(path.name) for path in folder.glob(f"{code.FOLDER}/*") if path.name.isdigit()]
    return f"{code.FOLDER}/{max(numbers, default=0) + 1}"


def _script_change_notes(recipe: Recipe, record: Record) -> list[str]:
    """For a search without frozen code, as an earlier autoft left it."""
    if not Path(recipe.script_file or ".").exists():
        return []  # the runner refuses it
    if provenance.digest(recipe.script_file) == record.session.script_digest:
        return []
    return [
        f"The script {recipe.script_file} has changed since the search last ran: "
        "new scores may not be comparable with the old ones."
    ]
