"""One stretch of a search on rank 0, from its `Session` event to its `Closed`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from autoft.commands.stage import Plan, Stage
from autoft.decisions.scheduler import Scheduler
from autoft.decisions.search import Search
from autoft.outside import provenance
from autoft.outside.store import journal
from autoft.outside.store.models import Keeper
from autoft.outside.store.recorder import Recorder
from autoft.values import events
from autoft.values.errors import explain
from autoft.values.job import Halt
from autoft.values.record import Record
from autoft.values.trial import Slot
from autoft.views.masking import masker


def session_event(plan: Plan, slots: list[Slot], ranks: int, now: float) -> events.Session:
    digest = provenance.digest(plan.recipe.script_file)
    places = [asdict(slot) for slot in slots]
    recipe = asdict(plan.recipe)
    return events.Session(
        provenance.utc(), now, asdict(plan.options), places, ranks, digest, recipe
    )


@contextmanager
def recording(stage: Stage) -> Iterator[Recorder]:
    """Opens the journal, or begins it, and notes the session there."""
    plan = stage.plan

    def session() -> events.Session:
        return session_event(plan, stage.slots, stage.ranks, stage.inbox.now())

    if not plan.resumed:
        journal.create(plan.folder, [plan.opened, session()])
    recorder = Recorder(plan.folder, lambda error: stage.inbox.post(Halt(error)))
    try:
        if plan.resumed:
            record = recorder.record
            stage.remarks.extend(script_remarks(plan, record))
            retries = _failures_to_retry(record)
            stage.inbox.advance(record.elapsed)
            for event in [session(), *retries]:
                recorder.emit(event)
        yield recorder
    finally:
        recorder.close()


def script_remarks(plan: Plan, record: Record) -> list[str]:
    if provenance.digest(plan.recipe.script_file) == record.session.script_digest:
        return []
    return [
        f"The script {plan.recipe.script_file} has changed since the search last ran: "
        "new scores may not be comparable with the old ones."
    ]


def drive(stage: Stage, recorder: Recorder, search: Search, publishes: bool) -> Halt | None:
    """Runs trials until the search is over or halted, and brings the models in line."""
    keeper = Keeper(stage.plan.folder, recorder.journal, recorder.emit, publishes)
    keeping = recorder.follow(keeper.update, rest=10)
    scheduler = Scheduler(recorder.record, search, stage.backend, recorder.emit)
    try:
        why, halt = scheduler.run(), scheduler.halt
    except Exception as error:
        why, halt = events.FAULT, Halt(error)
    finally:
        stage.backend.close()
        keeping.close()
    if keeping.error and not (halt and halt.error):
        why, halt = events.FAULT, Halt(keeping.error)
    detail = str(explain(halt.error)) if halt and halt.error else ""
    closed = events.Closed(stage.backend.now(), why, detail)
    try:
        recorder.emit(closed)
    except OSError as error:
        halt = halt or Halt(error)
        recorder.record.apply(events.Closed(closed.at, events.FAULT, detail))
    return halt


def raise_if(halt: Halt | None, record: Record) -> None:
    if halt and halt.error:
        error = explain(halt.error)
        raise type(error)(masker(record)(str(error))) from None  # it may quote the script
    if halt:
        raise KeyboardInterrupt


def _failures_to_retry(record: Record) -> list[events.Event]:
    """Who saw a search end with nothing finished, and resumes it, has mended the cause."""
    if record.closed is None or record.history.best:
        return []
    return [events.Requeued(trial.id) for trial in record.history.results]
