"""`autoft run` and `autoft resume`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from autoft.commands.planning import plan_run
from autoft.commands.policies import policies_for
from autoft.commands.result import Result
from autoft.commands.resuming import plan_resume
from autoft.commands.session import drive, raise_if, recording
from autoft.commands.stage import Plan, Request, Stage, conduct
from autoft.decisions.search import Search
from autoft.outside import provenance
from autoft.outside.script import write_best_config
from autoft.outside.store.atomic import write_text
from autoft.outside.store.folder import CONFIG
from autoft.values import events
from autoft.values.errors import AutoftError, InputError
from autoft.values.job import Halt
from autoft.values.options import convert_options
from autoft.values.record import Record
from autoft.views.masking import mask, masker
from autoft.views.summary import write_summary
from autoft.views.tensorboard import Board
from autoft.views.terminal import Terminal

LIVE_SECONDS = 0.25


def run(
    script: str | os.PathLike[str],
    param_file: str | os.PathLike[str] | Mapping[str, Any] = "params.yaml",
    *,
    args: Sequence[str] = (),
    fixed: Mapping[str, object] | None = None,
    **options: Any,
) -> Result:
    """Search, as `autoft run` does. Under MPI every rank calls it and gets the same result.

    `args` reach the script untouched, `fixed` holds KEY VALUE pairs, and keywords are options.
    Raises AutoftError where the command would exit with 1 or 2.
    """
    if isinstance(args, str):
        raise InputError("args must be a list of words, not one string")
    request = Request(
        os.fspath(script),
        list(map(str, args)),
        {name: str(value) for name, value in (fixed or {}).items()},
        param_file if isinstance(param_file, Mapping) else os.fspath(param_file),
        convert_options(options, repr),
    )
    return run_request(request)


def run_request(request: Request) -> Result:
    return conduct(lambda stack: plan_run(request, stack), _lead)


def resume(folder: str, options: Mapping[str, Any]) -> Result:
    return conduct(lambda stack: plan_resume(folder, options, stack), _lead)


def _lead(stage: Stage) -> Result:
    plan, terminal = stage.plan, Terminal(stage.plan.shown, plain=stage.ranks > 0)
    files = _Files(plan)
    try:
        with recording(stage) as recorder:
            record, seed = recorder.record, plan.options.seed or 0
            terminal.begin(record)
            for remark in stage.remarks:
                terminal.note(remark)
            writing = recorder.follow(files.update, rest=20)
            recorder.follow(
                lambda seen, news: terminal.update(seen, news, stage.backend.now()),
                tick=LIVE_SECONDS if terminal.live else None,
                rest=10,
            )
            search = Search(record.history, lambda: policies_for(plan.options), seed, recorder.emit)
            halt = drive(stage, recorder, search, publishes=True)
        try:
            files.finish(record)
        except OSError as error:
            halt = halt or Halt(error)
        terminal.end(record)
    finally:
        terminal.close()
    raise_if(halt or (Halt(writing.error) if writing.error else None), record)
    if record.history.best is None:
        raise AutoftError("no trial succeeded")
    return Result.of(record, plan.folder)


class _Files:
    """Keeps the files that users read current."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._board = Board(plan.folder)
        self._begun = False

    def update(self, record: Record, news: list[events.Event]) -> None:
        plan, first, self._begun = self._plan, not self._begun, True
        if first:
            (plan.folder / "report.html").unlink(missing_ok=True)  # it tells of an earlier end
        if first or any(isinstance(event, events.Named) for event in news):
            self._write_config(record)
        if first or any(
            isinstance(e, events.Ended | events.Discarded | events.Requeued) for e in news
        ):
            write_summary(record, plan.folder, plan.shown)
            if record.history.best:
                write_best_config(plan.recipe, record.history.best.params, plan.folder)
            self._board.update(record)

    def finish(self, record: Record) -> None:
        from autoft.views.page import write_page

        self._board.close()
        write_page(record, self._plan.folder, self._plan.shown)

    def _write_config(self, record: Record) -> None:
        plan, path = self._plan, self._plan.folder / CONFIG
        options, recipe, request = record.options, plan.recipe, record.opened.request
        fixed = [f"--{name}={value}" for name, value in request["fixed"].items()]
        config = {
            "command": mask([*recipe.program, *request["args"], *fixed]),
            "working_folder": recipe.cwd,
            "options": asdict(options)
            | {"metric": record.metric, "mode": record.history.mode, "score": recipe.score}
            | {"popsize": options.population, "trial_cap": options.trial_cap}
            | {"budget": options.budget or options.trainings}
            | {"flag_style": recipe.style, "seed_flag": recipe.seed_flag},
            "script": list(map(masker(record), recipe.notes)),
            "versions": provenance.versions(),
            "started_utc": record.opened.utc,
            **record.opened.git,
        }
        write_text(path, json.dumps(config, indent=2) + "\n")
