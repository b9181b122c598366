"""`autoft run` and `autoft resume`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from autoft.commands.planning import plan_run
from autoft.commands.policies import policies_for
from autoft.commands.result import Result
from autoft.commands.resuming import plan_resume
from autoft.commands.session import drive, raise_if, recording
from autoft.commands.stage import Request, Stage, conduct
from autoft.decisions.search import Search
from autoft.values.errors import AutoftError, InputError
from autoft.values.job import Halt
from autoft.values.options import convert_options
from autoft.views.files import Files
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
    files = Files(plan.folder, plan.shown, terminal.note)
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
        from autoft.views.page import write_page  # not before the first trial

        try:
            write_page(record, plan.folder, plan.shown)
        except OSError as error:
            halt = halt or Halt(error)
        terminal.end(record)
    finally:
        terminal.close()
    raise_if(halt or (Halt(writing.error) if writing.error else None), record)
    if record.history.best is None:
        raise AutoftError("no trial succeeded")
    return Result.of(record, plan.folder)
