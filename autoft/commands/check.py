"""`autoft check`: the first trial alone, and what autoft makes of it."""

import tempfile
from pathlib import Path

from autoft.commands.planning import plan_new
from autoft.commands.session import raise_if, session_event
from autoft.commands.stage import Plan, Request, runner_for, signals_halt
from autoft.outside import script
from autoft.outside.mpi.world import launched_rank
from autoft.outside.paramfile import read_params
from autoft.outside.processes import gpus
from autoft.outside.processes.local import Inbox
from autoft.outside.store import models
from autoft.values.errors import AutoftError
from autoft.values.events import Named
from autoft.values.job import Exited, Halt, Job, Read
from autoft.values.record import Record
from autoft.views import words
from autoft.views.checkup import Checkup


def check(request: Request) -> None:
    if launched_rank():  # one trial needs one rank
        return
    file = read_params(request.params)
    folder = Path(tempfile.mkdtemp(prefix="autoft_check_", dir=".")).resolve()
    try:
        _try_baseline(plan_new(request, file, folder.name, folder))
    finally:
        models.remove(folder, folder.parent)


def _try_baseline(plan: Plan) -> None:
    options, inbox = plan.options, Inbox()
    machines = [gpus.survey(options.gpu)]
    slots = gpus.share_out(machines, options)
    record = Record(plan.opened, session_event(plan, slots, 0, 0.0))
    view = Checkup(record, gpus.remarks(machines, slots, options))
    job = Job(0, "trial", record.space.initial, metric=options.metric, mode=options.mode)
    (plan.folder / job.folder).mkdir()
    view.command(script.prepare(plan.recipe, job, plan.folder).argv)
    runner = runner_for(plan, slots, 0, inbox.post)
    with signals_halt(inbox.post):
        try:
            runner.start(job, 0)
            result = _follow(inbox, record, view)
        finally:
            runner.close()
    saved = sorted((plan.folder / result.model).iterdir()) if result.model else []
    view.end(result, [path.name for path in saved])
    if result.score is None:
        raise AutoftError(f"the first trial failed: {words.safe(record, result.reason)}")


def _follow(inbox: Inbox, record: Record, view: Checkup) -> Exited:
    while True:
        for message in inbox.wait(None):
            match message:
                case Read():
                    if message.reading.named:
                        record.apply(Named(*message.reading.named))
                    view.reading(message)
                case Halt():
                    raise_if(message, record)
                case Exited():
                    return message
