"""Plans for going on with a search, and what may not have changed since it began."""

import os
import shlex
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
from autoft.core.trial import EVALUATION
from autoft.isolation.project import runs_in_place
from autoft.metrics import check_metric
from autoft.planning.checks import check_grid
from autoft.planning.new_space import joined_recipe, more_budget, what_is_kept, with_dropped
from autoft.planning.plan import Plan, Request, ResumeRequest
from autoft.planning.versions import choose_version
from autoft.script import detect_recipe
from autoft.script.evaluation import read_commands
from autoft.storage import folder as folders
from autoft.storage import provenance
from autoft.storage.journal import read_record
from autoft.storage.paramfile import read_params

_FILE_KEYS = {"init": "init_value", "low": "min", "high": "max", "log": "log scale"}


def plan_resume(request: ResumeRequest, stack: ExitStack) -> Plan:
    """For `autoft resume`."""
    shown = request.folder
    record = claim_search(Path(shown), stack)
    if request.param_file:
        return _plan_new_space(shown, record, request.param_file, request.options)
    param_file = record.opened.request.get("param_file", "")
    is_ours = Path(param_file).parent == Path(shown).absolute()  # autoft rewrites its advice
    changes = []
    if os.path.exists(param_file) and not (request.only_added or is_ours):
        changes = _space_changes(
            record.declared, with_dropped(record, read_params(param_file).space)
        )
    if changes:
        raise InputError(
            f"the search space in {param_file} has changed:\n  "
            + "\n  ".join(changes)
            + f"\nTo go on with the new space, add --param_file {shlex.quote(param_file)}. "
            "To keep the recorded one, undo that or move the file away"
        )
    plan = _plan(shown, record, record.recipe, request.options)
    return replace(plan, only_added=request.only_added)


def _plan_new_space(shown: str, record: Record, param_file: str, given: Mapping[str, Any]) -> Plan:
    file = read_params(param_file)
    if not given.get("new_code"):
        file = replace(file, space=with_dropped(record, file.space))
    changes = _space_changes(record.declared, file.space)
    check_grid(file.space, record.options)
    given = {name: file.options[name] for name in SCORING if name in file.options} | dict(given)
    is_spent = record.closed is not None and record.closed.why in events.DONE
    if changes and is_spent and not given.keys() & {"budget", "round", "n_trials"}:
        given |= more_budget(record)

    recipe, asked = record.recipe, record.opened.request
    if changes:
        with chdir(recipe.cwd):
            words = asked["script"], asked["args"], asked["fixed"]
            new = detect_recipe(*words, file.space, record.options, file.places)
        takes_new_code = bool(given.get("new_code")) or not record.history.has_scores
        recipe = joined_recipe(recipe, new, takes_new_code)
        changes += what_is_kept(record, file.space, recipe.own_values)
    plan = _plan(shown, record, recipe, given, detects=not changes)
    entries = [asdict(param) for param in file.space.entries]
    opened = replace(plan.opened, space=entries, request=asked | {"param_file": file.path})
    return replace(plan, opened=opened, notes=[*changes, *plan.notes])


def plan_repeat(request: Request, space: Space, given: Mapping[str, Any], shown: str) -> Plan:
    """For `autoft run --resume`, in a claimed folder that holds a search."""
    record = read_record(Path(shown))
    if changes := _space_changes(record.declared, space) + _request_changes(record, request, given):
        raise InputError(
            f"{shown} holds another search than this one:\n  "
            + "\n  ".join(changes)
            + f"\nUndo that, or begin a new search in another folder with --warm_start {shown}. "
            "A changed space goes on with `autoft resume --param_file`"
        )
    changed = {name: given.get(name, getattr(Options, name)) for name in MACHINE}
    if record.opened.format < 3:  # the default of its release
        changed["trials_per_gpu"] = given.get("trials_per_gpu", 1)
    changed |= {name: given[name] for name in CHANGEABLE if name in given}
    if not record.history.has_scores:
        changed |= {name: given[name] for name in SCORING if name in given}
    changed |= {"eval": given["eval"]} if "eval" in given else {}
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


def detect_again(
    record: Record, cwd: str, options: Options, fixed: Mapping[str, str] | None = None
) -> Recipe:
    """From the script as it is now."""
    asked = record.opened.request
    with chdir(cwd):
        values = {**asked["fixed"], **(fixed or {})}
        return detect_recipe(asked["script"], asked["args"], values, record.declared, options, {})


def detect_more(
    record: Record, recipe: Recipe, options: Options, fixed: Mapping[str, str] | None = None
) -> Recipe:
    """For further values that must reach the code of `recipe`."""
    now = detect_again(record, recipe.cwd, options, fixed)
    if not recipe.has_sources_of(now):
        raise InputError("the script has changed since the search; undo that first")
    return now


def with_current_sources(recipe: Recipe, record: Record, options: Options) -> Recipe:
    """For a new version of the code, since a recipe holds the files into which values go."""
    if not recipe.sources:
        return recipe
    return replace(detect_again(record, recipe.cwd, options), code=recipe.code)


def _with_mode(record: Record, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A new metric brings its own direction. Once there are scores, neither can change."""
    changed = [n for n in SCORING if n in given and given[n] != getattr(record.options, n)]
    changed += [
        n
        for n in ("metric", "mode")
        if given.get(f"more_{n}s", []) not in ([], getattr(record.options, f"more_{n}s"))
    ]
    fixed = [n for n in changed if n != "constraint" or record.history.best]
    if any(trial.reason.startswith(EVALUATION) for trial in record.history.results):
        fixed = [name for name in fixed if name != "eval"]  # the user is mending the command
    given = {name: value for name, value in given.items() if value != []}
    if fixed and record.history.has_scores:
        raise InputError(
            f"--{fixed[0]} cannot change once a trial has finished, since the scores would no "
            "longer be comparable; begin a new search"
        )
    if "metric" not in changed:
        return given
    check_metric(given["metric"])
    same_name = given["metric"].partition(SELECTOR)[0] == record.options.metric
    mode = given.get("mode") or (record.options.mode if same_name else None)
    return {**given, "mode": mode or mode_for(given["metric"])}


def _plan(
    shown: str, record: Record, recipe: Recipe, given: Mapping[str, Any], detects: bool = True
) -> Plan:
    old, options = record.options, replace(record.options, **_with_mode(record, given))
    if "round" in given and "n_trials" not in given:
        options = replace(options, n_trials=None)
    if record.closed and record.closed.why == events.BUDGET_SPENT:
        # If the user changes only the other limit, lift the one that ended the search.
        capped = len(record.history.trials) >= (old.trial_cap or float("inf"))
        if capped and options.budget != old.budget and not given.keys() & {"round", "n_trials"}:
            options = replace(options, round=NO_CAP, n_trials=None)
        if not capped and options.trial_cap != old.trial_cap and "budget" not in given:
            options = replace(options, budget=None)
    nothing_worked = not record.history.has_scores
    if nothing_worked and detects and not _only_picks_a_series(record, options):
        # A script that did not work may not have shown its options.
        recipe = replace(detect_again(record, recipe.cwd, options), code=recipe.code)
    elif (options.eval, options.test) != (old.eval, old.test):
        with chdir(recipe.cwd):
            names = [*(entry.name for entry in record.declared.entries), *options.repeats[0]]
            recipe = replace(recipe, commands=read_commands(options, names))
    take_new = options.new_code or nothing_worked or recipe.cwd != record.recipe.cwd
    take_new |= _needs_new_code(record, recipe) or runs_in_place(recipe.cwd, options.shared or [])
    recipe, notes = choose_version(recipe, shown, record, record.history.results, take_new)
    if recipe.code != record.recipe.code and not nothing_worked:
        recipe = with_current_sources(recipe, record, options)
    options = replace(options, new_code=False)  # it holds for this session alone
    opened = replace(record.opened, recipe=asdict(recipe))
    return Plan(shown, Path(shown).resolve(), opened, options, resumed=True, notes=notes)


def _needs_new_code(record: Record, recipe: Recipe) -> bool:
    """A command that was added or has failed needs its script as the user has it now."""
    history = record.history
    has_failed = any(trial.reason.startswith(EVALUATION) for trial in history.results)
    has_failed |= any(ran.reason for trial in history.results for ran in trial.parts.values())
    return has_failed or recipe.commands != record.recipe.commands


def _only_picks_a_series(record: Record, options: Options) -> bool:
    """Whether the script ran well, and the user has just answered which series is the score."""
    asked = any(seen.question for seen in record.observed.values())
    same_name = (options.metric or "").partition(SELECTOR)[0] == record.options.metric
    script = record.recipe.script_file
    unchanged = (
        os.path.exists(script or ".") and provenance.digest(script) == record.session.script_digest
    )
    return asked and same_name and unchanged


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
    if record.history.has_scores:  # until then, a mode that was left out may be what is missing
        recorded |= {"metric": record.metric, "mode": record.history.mode}
    changes = [
        f"--{name} was {recorded[name] or 'not given'}, and is now {value}"
        for name, value in given.items()
        if name not in (*CHANGEABLE, "output_dir", "resume", "seed", "seed_flag", "eval")
        and (record.history.has_scores or name not in SCORING)
        and value != recorded[name]
    ]
    old = record.opened.request
    same_file = os.path.realpath(request.script) == os.path.realpath(
        record.recipe.script_file or ""
    )
    if request.script != old["script"] and not same_file:
        changes.append("the script or command is another")
    if request.args != old["args"]:
        changes.append("the script's arguments after -- differ")  # they may hold secrets
    names = request.fixed.keys() | old["fixed"].keys()
    differing = [
        name for name in sorted(names) if request.fixed.get(name) != old["fixed"].get(name)
    ]
    return changes + [f"the fixed value of {name} differs" for name in differing]
