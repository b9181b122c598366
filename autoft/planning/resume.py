"""Plans for going on with a search, and what may not have changed since it began."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, chdir
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from autoft.core import events
from autoft.core.direction import SELECTOR, mode_for
from autoft.core.errors import InputError
from autoft.core.options import CHANGEABLE, MACHINE, NO_CAP, SCORING, Options
from autoft.core.recipe import Recipe
from autoft.core.record import Record
from autoft.core.space import Space
from autoft.metrics import check_metric
from autoft.planning.plan import Plan, Request
from autoft.planning.versions import choose_version
from autoft.script import detect_recipe
from autoft.script.workdir import runs_in_place
from autoft.storage import folder as folders
from autoft.storage.journal import read_record
from autoft.storage.paramfile import read_params

_FILE_KEYS = {"init": "init_value", "low": "min", "high": "max", "log": "log scale"}


def plan_resume(shown: str, given: Mapping[str, Any], stack: ExitStack) -> Plan:
    """For `autoft resume`."""
    record = claim_search(Path(shown), stack)
    param_file = record.opened.request.get("param_file", "")
    changes = []
    if param_file and os.path.exists(param_file):
        changes = _space_changes(record.space, read_params(param_file).space)
    if changes:
        raise InputError(
            f"the search space in {param_file} has changed:\n  "
            + "\n  ".join(changes)
            + "\nUndo that, or move the file away to go on with the recorded space"
        )
    return _plan(shown, record, record.recipe, given)


def plan_repeat(request: Request, space: Space, given: Mapping[str, Any], shown: str) -> Plan:
    """For `autoft run --resume`, in a claimed folder that holds a search."""
    record = read_record(Path(shown))
    if changes := _space_changes(record.space, space) + _request_changes(record, request, given):
        raise InputError(
            f"{shown} holds another search than this one:\n  "
            + "\n  ".join(changes)
            + f"\nUndo that, or begin a new search in another folder with --warm_start {shown}"
        )
    changed = {name: given.get(name, getattr(Options, name)) for name in MACHINE}
    changed |= {name: given[name] for name in CHANGEABLE if name in given}
    if record.history.best is None:
        changed |= {name: given[name] for name in SCORING if name in given}
    moved = request.script == record.opened.request["script"]
    return _plan(shown, record, _from_here(record.recipe) if moved else record.recipe, changed)


def claim_search(folder: Path, stack: ExitStack) -> Record:
    if not folders.holds_search(folder):
        raise InputError(f"{folder} holds no search; `autoft run` begins one")
    stack.enter_context(folders.claim(folder, resume=True))
    record = read_record(folder)
    if not os.path.isdir(record.recipe.cwd):
        raise InputError(
            f"the search ran in {record.recipe.cwd}, which is missing. If it has moved, "
            "repeat the `autoft run` line there with --resume"
        )
    return record


def detect_again(record: Record, cwd: str, options: Options) -> Recipe:
    """From the script as it is now."""
    asked = record.opened.request
    with chdir(cwd):
        return detect_recipe(
            asked["script"], asked["args"], asked["fixed"], record.space, options, {}
        )


def with_current_sources(recipe: Recipe, record: Record, options: Options) -> Recipe:
    """For a new version of the code, since a recipe holds the files into which values go."""
    if not recipe.sources:
        return recipe
    return replace(detect_again(record, recipe.cwd, options), code=recipe.code)


def _with_mode(record: Record, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A new metric brings its own direction. Once there are scores, neither can change."""
    changed = [n for n in SCORING if n in given and given[n] != getattr(record.options, n)]
    if changed and record.history.best:
        raise InputError(
            f"--{changed[0]} cannot change once a trial has finished, since the scores would no "
            "longer be comparable; begin a new search"
        )
    if "metric" not in changed:
        return given
    check_metric(given["metric"])
    same_name = given["metric"].partition(SELECTOR)[0] == record.options.metric
    mode = given.get("mode") or (record.options.mode if same_name else None)
    return {**given, "mode": mode or mode_for(given["metric"])}


def _plan(shown: str, record: Record, recipe: Recipe, given: Mapping[str, Any]) -> Plan:
    old, options = record.options, replace(record.options, **_with_mode(record, given))
    if record.closed and record.closed.why == events.BUDGET_SPENT:
        # If the user changes only the other limit, lift the one that ended the search.
        capped = len(record.history.trials) >= (old.trial_cap or float("inf"))
        if capped and options.budget != old.budget and "round" not in given:
            options = replace(options, round=NO_CAP)
        if not capped and options.round != old.round and "budget" not in given:
            options = replace(options, budget=None)
    nothing_worked = record.history.best is None
    if nothing_worked:  # a script that did not work may not have shown its options
        recipe = replace(detect_again(record, recipe.cwd, options), code=recipe.code)
    take_new = options.new_code or nothing_worked or recipe.cwd != record.recipe.cwd
    take_new = take_new or runs_in_place(recipe.cwd, options.shared or [])
    recipe, notes = choose_version(recipe, shown, record, record.history.results, take_new)
    if recipe.code != record.recipe.code and not nothing_worked:
        recipe = with_current_sources(recipe, record, options)
    options = replace(options, new_code=False)  # it holds for this session alone
    opened = replace(record.opened, recipe=asdict(recipe))
    return Plan(shown, Path(shown).resolve(), opened, options, resumed=True, notes=notes)


def _from_here(recipe: Recipe) -> Recipe:
    """The same line in a moved or copied project means that project's script."""
    if not recipe.script_file:
        return recipe if os.path.isdir(recipe.cwd) else replace(recipe, cwd=os.getcwd())
    absolute = any(map(os.path.isabs, recipe.program[1 : recipe.start]))
    here = os.path.abspath(os.path.relpath(recipe.script_file, recipe.cwd))
    if absolute or not os.path.exists(here):
        return recipe
    return replace(recipe, cwd=os.getcwd(), script_file=here)


def _space_changes(old: Space, new: Space) -> list[str]:
    before, after = ({p.name: asdict(p) for p in space.entries} for space in (old, new))
    changes = [f"{name} was added" for name in after if name not in before]
    for name, fields in before.items():
        if name not in after:
            changes.append(f"{name} was removed")
            continue
        changes += [
            f"{name}: {_FILE_KEYS.get(field, field)} was {value}, and is now {after[name][field]}"
            for field, value in fields.items()
            if value != after[name][field]
        ]
    return changes


def _request_changes(record: Record, request: Request, given: Mapping[str, Any]) -> list[str]:
    """Whatever else would make new scores mean something other than the old ones."""
    recorded = asdict(record.options) | {"popsize": record.options.population}
    if record.history.best:  # until then, a mode that was left out may be what is missing
        recorded |= {"metric": record.metric, "mode": record.history.mode}
    changes = [
        f"--{name} was {recorded[name] or 'not given'}, and is now {value}"
        for name, value in given.items()
        if name not in (*CHANGEABLE, "output_dir", "resume", "seed", "seed_flag")
        and (record.history.best or name not in SCORING)
        and value != recorded[name]
    ]
    old = record.opened.request
    if request.script != old["script"] and os.path.realpath(request.script) != os.path.realpath(
        record.recipe.script_file or ""
    ):
        changes.append("the script or command is another")
    if request.args != old["args"]:
        changes.append("the script's arguments after -- differ")  # they may hold secrets
    names = request.fixed.keys() | old["fixed"].keys()
    differing = [
        name for name in sorted(names) if request.fixed.get(name) != old["fixed"].get(name)
    ]
    return changes + [f"the fixed value of {name} differs" for name in differing]
