"""From what the user asked for to a plan. All bad input is found here, before any trial."""

import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from autoft.commands.result import earlier_results
from autoft.commands.stage import Plan
from autoft.outside import provenance, script
from autoft.outside.paramfile import ParamFile, read_params
from autoft.outside.scores import check_metric
from autoft.outside.store import folder as folders
from autoft.outside.store.journal import read_record
from autoft.values import events
from autoft.values.direction import mode_for
from autoft.values.errors import InputError
from autoft.values.options import CHANGEABLE, NO_CAP, Options
from autoft.values.record import Record
from autoft.values.space import Space

_FILE_KEYS = {"init": "init_value", "low": "greater_than", "high": "lower_than", "log": "log scale"}


@dataclass(frozen=True)
class Request:
    script: str
    args: list[str]
    fixed: dict[str, str]
    params: str | Mapping[str, Any]
    options: dict[str, Any]  # converted; they win over the parameter file's


def plan_run(request: Request, stack: ExitStack) -> Plan:
    file = read_params(request.params)
    given = file.options | request.options
    named, resume = given.get("output_dir"), given.get("resume", False)
    if resume and not named:
        raise InputError("--resume needs --output_dir, the folder of the search to go on with")
    shown = os.path.expanduser(named) if named else folders.new_name()
    folder = Path(shown).resolve()
    stack.enter_context(folders.claim(Path(shown), resume=resume, ours=not named))
    if not folders.holds_search(folder):
        return plan_new(request, file, shown, folder)
    record = read_record(folder)
    changes = _space_changes(record.space, file.space) + _request_changes(record, request, given)
    if changes:
        raise InputError(
            f"{shown} holds another search than this one:\n  "
            + "\n  ".join(changes)
            + f"\nUndo that, or begin a new search in another folder with --warm_start {shown}"
        )
    changed = {name: given[name] for name in CHANGEABLE if name in given}
    return Plan(shown, folder, record.opened, replace(record.options, **changed), resumed=True)


def plan_new(request: Request, file: ParamFile, shown: str, folder: Path) -> Plan:
    options = Options(**file.options | request.options)
    if options.metric:
        check_metric(options.metric)
        options = replace(options, mode=options.mode or mode_for(options.metric))
    earlier = [earlier_results(other) for other in options.warm_start or []]
    recipe = script.learn(
        request.script, request.args, request.fixed, file.space, options, file.places
    )
    if recipe.metric and not options.metric:
        options = replace(
            options, metric=recipe.metric, mode=options.mode or mode_for(recipe.metric)
        )
    asked = {"script": request.script, "args": request.args, "fixed": request.fixed}
    if isinstance(request.params, str):
        asked["param_file"] = os.path.abspath(request.params)
    opened = events.Opened(
        events.FORMAT,
        secrets.token_hex(8),
        provenance.utc(),
        [asdict(param) for param in file.space.params],
        asdict(recipe),
        asked,
        earlier,
        provenance.git_state(Path(recipe.script_file).parent if recipe.script_file else Path()),
    )
    seed = secrets.randbits(32) if options.seed is None else options.seed
    options = replace(options, seed=seed, output_dir=shown)
    return Plan(shown, folder, opened, options, resumed=False)


def plan_resume(shown: str, given: Mapping[str, Any], stack: ExitStack) -> Plan:
    record = claim_search(Path(shown), stack)
    param_file = record.opened.request.get("param_file", "")
    present = param_file and os.path.exists(param_file)
    if present and (changes := _space_changes(record.space, read_params(param_file).space)):
        raise InputError(
            f"the search space in {param_file} has changed:\n  "
            + "\n  ".join(changes)
            + "\nUndo that, or move the file away to go on with the recorded space"
        )
    options = replace(record.options, **given)
    if record.closed and record.closed.why == events.BUDGET_SPENT:
        # The limit that ended the search gives way to the one that is raised.
        capped = len(record.history.trials) >= (record.options.trial_cap or float("inf"))
        if "budget" in given and "round" not in given and capped:
            options = replace(options, round=NO_CAP)
        if "round" in given and "budget" not in given and not capped:
            options = replace(options, budget=None)
    return Plan(shown, Path(shown).resolve(), record.opened, options, resumed=True)


def claim_search(folder: Path, stack: ExitStack) -> Record:
    if not folders.holds_search(folder):
        raise InputError(f"{folder} holds no search; `autoft run` begins one")
    stack.enter_context(folders.claim(folder, resume=True))
    return read_record(folder)


def _space_changes(old: Space, new: Space) -> list[str]:
    before, after = ({p.name: asdict(p) for p in space.params} for space in (old, new))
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
    recorded |= {"metric": record.metric, "mode": record.history.mode}
    changes = [
        f"--{name} was {recorded[name] or 'not given'}, and is now {value}"
        for name, value in given.items()
        if name not in (*CHANGEABLE, "output_dir", "resume", "seed", "seed_flag")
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
