"""Gets every rank ready for a search, and hands rank 0 a backend."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from autoft.decisions.scheduler import Backend
from autoft.outside import script
from autoft.outside.mpi.world import World, join
from autoft.outside.processes import gpus, markers
from autoft.outside.processes.attempt import Workplace
from autoft.outside.processes.local import Inbox, LocalBackend, Runner
from autoft.values.events import Opened
from autoft.values.job import Halt, Message
from autoft.values.options import Options
from autoft.values.recipe import Recipe
from autoft.values.trial import Slot
from autoft.views.masking import mask

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    script: str
    args: list[str]
    fixed: dict[str, str]
    params: str | Mapping[str, Any]
    options: dict[str, Any]  # converted; they win over the parameter file's


@dataclass(frozen=True)
class Plan:
    """A search that is ready to run, in a folder that rank 0 has claimed."""

    shown: str  # the output folder as the user named it
    folder: Path  # absolute
    opened: Opened
    options: Options
    resumed: bool

    @property
    def python_file(self) -> bool:
        """Whether the user named a .py file, and not a command."""
        return bool(self.opened.recipe["program"][1:] == [self.opened.request["script"]])

    @property
    def recipe(self) -> Recipe:
        """For this rank, whose interpreter may lie elsewhere than the first session's."""
        recipe = Recipe(**self.opened.recipe)
        if not self.python_file:
            return recipe
        python = os.path.expanduser(self.options.python or sys.executable)
        return replace(recipe, program=[python, recipe.program[1]])


@dataclass(frozen=True)
class Stage:
    plan: Plan
    slots: list[Slot]
    ranks: int
    remarks: list[str]
    inbox: Inbox
    backend: Backend


def conduct(make_plan: Callable[[ExitStack], Plan], lead: Callable[[Stage], T]) -> T:
    """Rank 0 makes the plan and leads, while other ranks serve. All get what `lead` returns."""
    inbox, world = Inbox(), join()
    with ExitStack() as stack:
        plan = world.from_root(lambda: make_plan(stack))
        machines = world.from_all(lambda: _survey(plan))
        slots = gpus.share_out(machines, plan.options)
        make_backend = _enlist(world, plan, slots, inbox, stack)

        def lead_and_close() -> T:
            backend = make_backend()
            try:
                remarks = gpus.remarks(machines, slots, plan.options)
                return lead(Stage(plan, slots, world.ranks, remarks, inbox, backend))
            finally:
                backend.close()

        return world.from_root(lead_and_close)


def runner_for(plan: Plan, slots: list[Slot], rank: int, post: Callable[[Message], None]) -> Runner:
    place = Workplace(plan.recipe, plan.folder, plan.options.timeout, mask, post)
    cold = plan.options.cold_start or not plan.python_file
    return Runner(place, slots, rank, plan.opened.id, cold)


@contextmanager
def signals_halt(post: Callable[[Message], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else []:
            before = signal.signal(number, lambda *_: post(Halt()))
            stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield


def _survey(plan: Plan) -> gpus.Machine:
    script.check_present(plan.recipe)
    machine = gpus.survey(plan.options.gpu)
    if plan.resumed:
        markers.sweep_search(plan.opened.id)
    return machine


def _enlist(
    world: World, plan: Plan, slots: list[Slot], inbox: Inbox, stack: ExitStack
) -> Callable[[], Backend]:
    """Returns what makes rank 0's backend. The other ranks serve here until it is closed."""
    stack.enter_context(signals_halt(inbox.post))
    if world.ranks <= 1:
        return lambda: LocalBackend(inbox, runner_for(plan, slots, 0, inbox.post))

    from autoft.outside.mpi import disks
    from autoft.outside.mpi.backend import MpiBackend
    from autoft.outside.mpi.cluster import Cluster
    from autoft.outside.mpi.worker import Worker

    assert isinstance(world, Cluster)
    token = world.from_root(lambda: disks.leave_token(plan.folder))

    def find_disk() -> Path | None:
        if disks.sees_token(plan.folder, token):
            return None
        return stack.enter_context(disks.private_folder(plan.folder, plan.opened.id, token))

    privates = world.from_all(find_disk)
    if world.rank:
        worker = Worker(world, privates[world.rank])
        here = replace(plan, folder=privates[world.rank] or plan.folder)
        with signals_halt(worker.post):
            worker.serve(runner_for(here, slots, world.rank, worker.post))
    shared = [private is None for private in privates]
    return lambda: MpiBackend(
        world, inbox, runner_for(plan, slots, 0, inbox.post), slots, plan.folder, shared
    )
