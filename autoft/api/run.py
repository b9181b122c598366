"""`autoft.run`, and the command behind `autoft run` and `autoft resume`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Unpack

from autoft import runner
from autoft.api.keywords import PathLike, RunKeywords
from autoft.api.result import Result
from autoft.backends.mpi.join import join
from autoft.core.errors import AutoftError, InputError
from autoft.core.job import Halt
from autoft.core.options import convert_options
from autoft.planning.new import plan_run
from autoft.planning.plan import Plan, Request, ResumeRequest
from autoft.planning.resume import plan_resume
from autoft.reporting.files.current import SummaryFiles
from autoft.reporting.terminal.live import Terminal
from autoft.search.tuner import Tuner
from autoft.storage.forecast import DiskForecast
from autoft.storage.paramfile import ParamSource, read_params

LIVE_SECONDS = 0.25


def run(
    script: PathLike | Callable[..., Any],
    param_file: PathLike | Mapping[str, Any] = "params.yaml",
    *,
    params: Mapping[str, Any] | None = None,
    args: Sequence[str] = (),
    fixed: Mapping[str, object] | None = None,
    **options: Unpack[RunKeywords],
) -> Result:
    """Search, as `autoft run` does. Under MPI every rank calls it and gets the same result.

    Args:
        script: A training script, a command such as "torchrun train.py", or a function.
        param_file: The path of a parameter file.
        params: Such a file's content as a dict, in its place.
        args: Words that reach the script untouched.
        fixed: Values that every trial gets: a script as --KEY=VALUE, a function as they are.
        **options: The command's options, such as `metric="val_loss"` or `gpu="0,1"`.

    Raises:
        AutoftError: Where the command would exit with status 1 or 2.
    """
    if isinstance(args, str):
        raise InputError("args must be a list of words, not one string")
    if params is not None and param_file != "params.yaml":
        raise InputError("give params or param_file, not both")
    source: ParamSource = param_file if params is None else params
    given, fixed = convert_options(options, repr), fixed or {}
    if callable(script):
        from autoft.api.function import mode_of, script_for

        source = read_params(source)
        given |= mode_of(script, source, given)
        script, fixed = script_for(script, source, given, args, fixed), {}
    texts = {name: str(value) for name, value in fixed.items()}
    return run_search(Request(os.fspath(script), list(map(str, args)), texts, source, given))


def run_search(request: Request | ResumeRequest) -> Result:
    result = runner.run(SearchCommand(request), join())
    assert result is not None
    return result


class SearchCommand:
    publishes = True

    def __init__(self, request: Request | ResumeRequest) -> None:
        self._request = request

    def plan(self, cleanup: ExitStack) -> Plan:
        self._cleanup = cleanup
        if isinstance(self._request, ResumeRequest):
            return plan_resume(self._request, cleanup)
        return plan_run(self._request, cleanup)

    def start(self, search: runner.OpenSearch) -> Tuner:
        plan, recorder = search.plan, search.recorder
        terminal = self._terminal = Terminal(plan.shown, plain=recorder.record.session.ranks > 0)
        self._cleanup.callback(terminal.close)
        terminal.begin(recorder.record)
        for note in search.notes:
            terminal.note(note)
        files = SummaryFiles(plan.folder, plan.shown, terminal.note)
        self._file_writer = recorder.follow(files.update, rest=20)
        recorder.follow(DiskForecast(plan.folder, terminal.note).update)
        recorder.follow(
            lambda record, news: terminal.update(record, news, search.inbox.now()),
            tick=LIVE_SECONDS if terminal.live else None,
            rest=10,
        )
        return search.tuner()

    def finish(self, search: runner.OpenSearch, halt: Halt | None) -> Result:
        from autoft.reporting.account.whole import account_of  # slow, so not before the trials
        from autoft.reporting.page.document import write_page

        plan, record = search.plan, search.recorder.record
        account = account_of(record)
        try:
            write_page(record, plan.folder, plan.shown, account=account)
        except OSError as error:
            halt = halt or Halt(error)
        self._terminal.end(record, account)
        if halt is None and self._file_writer.error:
            halt = Halt(self._file_writer.error)
        runner.raise_if_halted(halt, record)
        if not record.history.has_scores:
            raise AutoftError("no trial succeeded")
        if record.history.best is None:
            raise AutoftError("no trial met the constraints")
        return Result.of(record, plan.folder)
