"""`autoft check`: a search of one trial, which shows what autoft makes of the script."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoft import runner
from autoft.backends.world import World, launched_rank
from autoft.core.errors import AutoftError
from autoft.core.job import Halt, Launched, Message, Read
from autoft.planning.new import plan_new
from autoft.planning.plan import Plan, Request
from autoft.reporting import formatting
from autoft.reporting.masking import masked_params
from autoft.reporting.terminal.checkup import Checkup
from autoft.search.tuner import Tuner
from autoft.storage import checkpoints, selection
from autoft.storage.paramfile import read_params


def check(request: Request) -> dict[str, Any]:
    if launched_rank():  # one trial needs one rank
        return {}
    return runner.run(CheckCommand(request), World()) or {}


class CheckCommand:
    publishes = False

    def __init__(self, request: Request) -> None:
        self._request = request

    def plan(self, cleanup: ExitStack) -> Plan:
        file = read_params(self._request.params)
        folder = Path(tempfile.mkdtemp(prefix="autoft_check_", dir=".")).resolve()
        cleanup.callback(checkpoints.remove, folder, folder.parent)
        plan = plan_new(self._request, file, folder.name, folder)
        return replace(plan, options=replace(plan.options, n_trials=1, budget=None, test=None))

    def start(self, search: runner.OpenSearch) -> Tuner:
        self._view = Checkup(search.recorder.record, search.notes)
        search.inbox.listeners.append(self._show)
        return search.tuner()

    def finish(self, search: runner.OpenSearch, halt: Halt | None) -> dict[str, Any]:
        record = search.recorder.record
        runner.raise_if_halted(halt, record)
        trial = record.history.trials[0]
        folder = search.plan.folder
        saved = sorted((folder / trial.model).iterdir()) if trial.model else []
        left_out = (
            selection.left_out(folder / trial.model, folder / trial.folder) if trial.model else {}
        )
        self._view.end(trial, [path.name for path in saved], left_out)
        if trial.score is None:
            raise AutoftError(f"the first trial failed: {formatting.safe(record, trial.reason)}")
        return {
            "metric": record.metric,
            "mode": record.history.mode,
            "params": masked_params(record, trial.params),
            "score": trial.score,
            "seconds": trial.seconds,
            "saved": [path.name for path in saved],
        }

    def _show(self, message: Message) -> None:
        match message:
            case Launched():
                self._view.command(message.argv)
            case Read():
                self._view.reading(message)
