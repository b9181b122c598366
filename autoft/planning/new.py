"""The plan of a new search."""

import os
import secrets
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from autoft import script
from autoft.core import events
from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.metrics import check_metric
from autoft.planning import versions
from autoft.planning.checks import check_new_search
from autoft.planning.earlier import earlier_results
from autoft.planning.plan import Plan, Request
from autoft.planning.resume import plan_repeat
from autoft.storage import folder as folders
from autoft.storage import provenance
from autoft.storage.paramfile import ParamFile, read_params


def plan_run(request: Request, stack: ExitStack) -> Plan:
    file = read_params(request.params)
    given = file.options | request.options
    named, resume = given.get("output_dir"), given.get("resume", False)
    if resume and not named:
        raise InputError("--resume needs --output_dir, the folder of the search to go on with")
    shown = os.path.expanduser(named) if named else folders.new_name()
    folder = Path(shown).resolve()
    stack.enter_context(folders.claim(Path(shown), resume=resume, ours=not named))
    if folders.holds_search(folder):
        request = replace(request, args=[*file.args, *request.args])
        return plan_repeat(request, file.space, given, shown)
    return plan_new(request, file, shown, folder)


def plan_new(request: Request, file: ParamFile, shown: str, folder: Path) -> Plan:
    options = Options(**file.options | request.options)
    check_new_search(file.space, options)
    if options.repeat and options.continues_models:
        raise InputError("--repeat trains from scratch each time; choose another --evaluator")
    if options.stop_metric and not options.eval:
        raise InputError("--stop_metric applies only with --eval; the score's name is --metric")
    for name in options.objectives:
        check_metric(name)
    if options.metric:
        check_metric(options.metric)
        options = replace(options, mode=options.mode or mode_for(options.metric))
    earlier = [earlier_results(other) for other in options.warm_start or []]
    args = [*file.args, *request.args]
    recipe = script.detect_recipe(
        request.script, args, request.fixed, file.space, options, file.places
    )
    recipe = replace(recipe, notes=[*recipe.notes, *file.notes], code=versions.FIRST)
    if recipe.metric and not options.metric:
        options = replace(
            options, metric=recipe.metric, mode=options.mode or mode_for(recipe.metric)
        )
    asked = {"script": request.script, "args": args, "fixed": request.fixed}
    if file.path:
        asked["param_file"] = file.path
    opened = events.Opened(
        events.FORMAT,
        secrets.token_hex(8),
        provenance.utc(),
        [asdict(param) for param in file.space.entries],
        asdict(recipe),
        asked,
        earlier,
        provenance.git_state(Path(recipe.script_file).parent if recipe.script_file else Path()),
    )
    seed = secrets.randbits(32) if options.seed is None else options.seed
    options = replace(options, seed=seed, output_dir=shown, new_code=False)
    return Plan(shown, folder, opened, options, resumed=False)
