"""`autoft confirm`: a small search of its own, in a folder inside the one that it confirms."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from autoft.commands.resuming import claim_search, learn_again
from autoft.commands.session import drive, raise_if, recording, script_remarks
from autoft.commands.stage import Plan, Stage, conduct
from autoft.decisions.confirmation import Reruns, fresh_seeds
from autoft.outside.store import folder as folders
from autoft.outside.store.journal import Journal, read_record
from autoft.outside.store.models import remove
from autoft.values.errors import AutoftError, InputError
from autoft.values.events import DONE
from autoft.values.recipe import MODEL
from autoft.views.page import write_page
from autoft.views.reruns import RerunLines


def confirm(shown: str, seeds: int, given: Mapping[str, Any]) -> None:
    conduct(
        lambda stack: _plan(shown, seeds, given, stack), lambda stage: _lead(stage, shown, seeds)
    )


def _plan(shown: str, seeds: int, given: Mapping[str, Any], stack: ExitStack) -> Plan:
    record = claim_search(Path(shown), stack)
    best = record.history.best
    if best is None:
        raise AutoftError(f"no trial has finished in {shown}, so there is no winner to confirm")
    options = replace(record.options, **given, metric=record.metric, mode=record.history.mode)
    recipe = record.recipe
    if "seed_flag" in given or not recipe.seed_flag:
        now = learn_again(record, recipe.cwd, options)
        recipe = replace(recipe, seed_flag=now.seed_flag, flags=now.flags | recipe.flags)
    if not recipe.seed_flag:
        raise InputError("the script's seed flag was not found, or is tuned; give --seed_flag")
    word = "".join(filter(str.isalnum, recipe.seed_flag))  # another flag begins another folder
    inside = os.path.join(shown, "confirm", f"{best.id:04d}_{word}")
    folder = Path(inside).resolve()
    done = read_record(folder) if folders.holds_search(folder) else None
    ignored = record.confirmed and record.confirmed.verdict == "seed ignored"
    if ignored and done and done.closed and done.closed.why in DONE:
        remove(folder, folder.parent)  # those runs tell nothing of a script that has been mended
        done = None
    stack.enter_context(folders.claim(folder, resume=True))
    # Runs on other seeds than today's must not use up the cap.
    cap = seeds * (1 + len(record.history.chain(best))) + (len(done.history.trials) if done else 0)
    options = replace(options, popsize=1, round=cap, budget=None, max_to_keep=1)
    opened = replace(record.opened, recipe=asdict(recipe), earlier=[])
    return Plan(inside, folder, opened, options, resumed=bool(done))


def _lead(stage: Stage, shown: str, count: int) -> None:
    searched, view = read_record(Path(shown)), RerunLines(plain=stage.ranks > 0)
    baseline, best = searched.history.trials[0], searched.history.best
    assert best
    if best is baseline:
        view.nothing_to_confirm()
        return
    with recording(stage) as recorder:
        seeds = fresh_seeds(searched.options.seed or 0, count)
        chain = [link.params for link in searched.history.chain(best)]
        remarks = stage.remarks + script_remarks(stage.plan, searched)
        view.begin(best.id, len(chain), count, [*dict.fromkeys(remarks)])
        recorder.follow(view.update)
        reruns = Reruns(recorder.record.history, baseline.params, chain, seeds, recorder.emit)
        reruns.retry_failures()
        halt = drive(stage, recorder, reruns, publishes=False)
    if halt:
        view.cut_short()
    raise_if(halt, searched)
    for_retries = reruns.evaluator.needed(reruns.history)
    for trial in (trial for trial in reruns.trials if trial.id not in for_retries):
        remove(stage.plan.folder / trial.folder / MODEL, stage.plan.folder)
    verdict = reruns.verdict(best.id)
    searched.apply(verdict)
    view.end(searched, recorder.record, stage.plan.shown)
    if verdict.verdict == "too few":  # an earlier verdict stands
        raise AutoftError("too few reruns succeeded")
    with closing(Journal(Path(shown))) as journal:
        journal.append(verdict)
        journal.sync()
    write_page(searched, Path(shown), shown)
