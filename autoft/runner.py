"""One search, from top to bottom. `run`, `resume`, `check` and `confirm` all go through `run`."""

import math
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Protocol, TypeVar

from autoft import script
from autoft.backends.local import driver, gpus
from autoft.backends.local.inbox import Inbox, halt_before_time_limit, halt_on_signals
from autoft.backends.setup import find_private_folders, make_backend, serve_as_worker
from autoft.backends.world import World
from autoft.core import events
from autoft.core.errors import explain
from autoft.core.job import Halt, TrialSettings
from autoft.core.record import Record
from autoft.core.trial import Slot
from autoft.isolation import project, whole_copy
from autoft.planning.plan import Plan
from autoft.planning.retry import retries
from autoft.policies import policies_for
from autoft.processes import markers
from autoft.reporting import formatting
from autoft.reporting.masking import masker, masker_of_command
from autoft.search.scheduler import Scheduler
from autoft.search.slots import Backend
from autoft.search.tuner import Tuner
from autoft.storage import checkpoints, code, journal, provenance
from autoft.storage.recorder import Recorder
from autoft.storage.requests import Mailbox

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class OpenSearch:
    """A search whose journal is open, and whose first trial has not started."""

    plan: Plan
    recorder: Recorder
    inbox: Inbox
    notes: list[str]  # for the user, about the machines and the script
    time_limit: float  # when the batch job ends, on the inbox's clock

    def tuner(self, kind: type[Tuner] = Tuner) -> Tuner:
        """The one that the options ask for."""
        options, recorder = self.plan.options, self.recorder
        history, seed = recorder.record.history, options.seed or 0
        return kind(history, lambda: policies_for(options), seed, recorder.emit)


class Command(Protocol[T_co]):
    """The three steps in which the commands differ. They run on rank 0 only."""

    publishes: bool  # whether the winner's model is copied to best_model/

    def plan(self, cleanup: ExitStack) -> Plan | None:
        """Check the input and claim the output folder. None: there is nothing to run."""

    def start(self, search: OpenSearch) -> Tuner:
        """Attach the views, and return the tuner that proposes the trials."""

    def finish(self, search: OpenSearch, halt: Halt | None) -> T_co:
        """Show the result. `halt` says why the search ended early, if it did."""


def run(command: Command[T], world: World) -> T | None:
    """Every MPI rank calls this, and all get the result of `command.finish`."""
    inbox = Inbox()
    with ExitStack() as cleanup:
        plan = world.from_root(lambda: command.plan(cleanup))
        if plan is None:
            return None
        machines = world.from_all(lambda: _prepare_machine(plan))
        slots = gpus.make_slots(machines, plan.options, plan.recipe.ranks)
        slots += gpus.extra_slots(machines, slots, plan.options)
        cleanup.enter_context(halt_on_signals(inbox.post))
        settings = plan.trial_settings(masker_of_command)
        world.from_root(lambda: _create_files(plan, settings, slots, world, inbox))
        private_folders = find_private_folders(world, settings, cleanup)
        if world.rank > 0:
            serve_as_worker(world, settings, slots, private_folders)  # until rank 0 is done

        def lead() -> T:
            notes = gpus.slot_notes(machines, slots, plan.options, plan.recipe.ranks) + plan.notes
            backend = make_backend(world, settings, slots, private_folders, inbox)
            with closing(backend), closing(_open_journal(plan, inbox)) as recorder:
                if plan.resumed:
                    _record_resume(plan, recorder, slots, world, inbox)
                time_limit = cleanup.enter_context(halt_before_time_limit(inbox))
                if time_limit < math.inf:
                    notes.append(_time_limit_note(time_limit - inbox.now()))
                search = OpenSearch(plan, recorder, inbox, notes, time_limit)
                tuner = command.start(search)
                halt = _run_trials(search, tuner, backend, command.publishes)
            project.remove_copies(plan.folder)
            project.remove_compiled(settings.search_folder)
            return command.finish(search, halt)

        return world.from_root(lead)


def raise_if_halted(halt: Halt | None, record: Record) -> None:
    if halt and halt.error:
        error = explain(halt.error)
        raise type(error)(masker(record)(str(error))) from None  # it may quote the script
    if halt:
        raise KeyboardInterrupt


def _prepare_machine(plan: Plan) -> gpus.Machine:
    script.check_present(plan.recipe)
    recipe, shared = plan.recipe, plan.options.shared or []
    project.check_shared(recipe.cwd, shared)
    users = project.Project(recipe.cwd, recipe.script_file, [plan.folder], shared=shared)
    whole_copy.check(users)
    if plan.resumed:  # first, since what a killed search has left may hold a GPU
        markers.sweep_search(plan.opened.id)
    machine = gpus.survey(plan.options.gpu)
    if machine.driver and machine.gpus and users.is_private:
        driver.start_and_check(min(machine.gpus, key=lambda gpu: gpu.busy).entry)
    return machine


def _time_limit_note(seconds: float) -> str:
    return (
        f"The Slurm job leaves {formatting.duration(seconds)} for trials. "
        "If the budget is not spent by then, the search stops, and can be resumed."
    )


def _create_files(
    plan: Plan, settings: TrialSettings, slots: list[Slot], world: World, inbox: Inbox
) -> None:
    """The journal comes first: with it, a folder can be resumed whatever else is missing."""
    if not plan.resumed:
        journal.create(plan.folder, [plan.opened, _session_event(plan, slots, world, inbox)])
    project.remove_copies(plan.folder)  # left by a kill
    recipe, folder = settings.recipe, settings.search_folder
    if not (folder / recipe.code).is_dir():
        code.freeze(code.read_project(recipe.cwd, recipe.script_file, folder), folder / recipe.code)


def _open_journal(plan: Plan, inbox: Inbox) -> Recorder:
    return Recorder(plan.folder, lambda error: inbox.post(Halt(error)))


def _record_resume(
    plan: Plan, recorder: Recorder, slots: list[Slot], world: World, inbox: Inbox
) -> None:
    record = recorder.record
    ended_without_result = record.closed is not None and not record.history.has_scores
    inbox.advance(record.elapsed)
    recorder.emit(_session_event(plan, slots, world, inbox))
    for event in retries(record, plan.folder, everything=ended_without_result):
        recorder.emit(event)


def _session_event(plan: Plan, slots: list[Slot], world: World, inbox: Inbox) -> events.Session:
    return events.Session(
        utc=provenance.utc(),
        at=inbox.now(),
        options=asdict(plan.options),
        slots=[asdict(slot) for slot in slots],
        ranks=world.ranks,
        script_digest=provenance.digest(plan.recipe.script_file),
        recipe=asdict(plan.recipe),
        space=plan.opened.space,
        param_file=plan.opened.request.get("param_file", ""),
    )


def _run_trials(search: OpenSearch, tuner: Tuner, backend: Backend, publishes: bool) -> Halt | None:
    """Runs until the budget is spent or a halt arrives. The models on disk follow the results."""
    recorder = search.recorder
    keeper = checkpoints.ModelKeeper(search.plan.folder, recorder.journal, recorder.emit, publishes)
    keeping = recorder.follow(keeper.update, rest=10)
    scheduler = Scheduler(
        recorder.record, tuner, backend, recorder.emit, search.plan.only_added, search.time_limit
    )
    mailbox = Mailbox(search.plan.folder, recorder.record, search.inbox.post)
    try:
        why = scheduler.run()
        halt = scheduler.halt
    except Exception as error:
        why, halt = events.FAULT, Halt(error)
    finally:
        mailbox.close()
        backend.close()
        keeping.close()
    if keeping.error and not (halt and halt.error):
        why, halt = events.FAULT, Halt(keeping.error)

    detail = str(explain(halt.error)) if halt and halt.error else ""
    closed = events.Closed(backend.now(), why, detail)
    try:
        recorder.emit(closed)
    except OSError as error:
        if halt is None or isinstance(error, journal.FolderGoneError):  # the cause of any other
            halt, detail = Halt(error), str(explain(error))
        recorder.record.apply(events.Closed(closed.at, events.FAULT, detail))
    return halt
