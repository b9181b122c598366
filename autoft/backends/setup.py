"""Builds the backend that fits the world: local processes, or MPI ranks.

The MPI modules are imported late, because importing them starts MPI.
"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from autoft.backends.local.backend import LocalBackend, SlotPool
from autoft.backends.local.inbox import Inbox, halt_on_signals
from autoft.backends.mpi import disks
from autoft.backends.world import World
from autoft.core.job import TrialSettings
from autoft.core.trial import Slot
from autoft.search.slots import Backend
from autoft.storage import code


def find_private_folders(
    world: World, settings: TrialSettings, cleanup: ExitStack
) -> list[Path | None]:
    """For each rank, its stand-in for the output folder; None if it sees the real one."""
    if world.ranks <= 1:
        return [None]
    token = world.from_root(lambda: disks.leave_token(settings.folder))

    def find() -> Path | None:
        if disks.sees_token(settings.folder, token):
            return None
        private = disks.private_folder(settings.folder, settings.search_id, token)
        return cleanup.enter_context(private)

    folders = world.from_all(find)
    if any(folders):
        version = settings.recipe.code
        frozen = world.from_root(lambda: code.read_frozen(settings.search_folder / version))
        own = folders[world.rank]
        world.from_all(lambda: code.freeze(frozen, own / version) if own else None)
    return folders


def make_backend(
    world: World,
    settings: TrialSettings,
    slots: list[Slot],
    private_folders: list[Path | None],
    inbox: Inbox,
) -> Backend:
    """The backend of rank 0."""
    pool = SlotPool(settings, slots, world, inbox.post)
    if world.ranks <= 1:
        return LocalBackend(inbox, pool)

    from autoft.backends.mpi.backend import MpiBackend
    from autoft.backends.mpi.cluster import Cluster

    assert isinstance(world, Cluster)
    shares_disk = [folder is None for folder in private_folders]
    return MpiBackend(world, inbox, pool, slots, settings.folder, shares_disk)


def serve_as_worker(
    world: World, settings: TrialSettings, slots: list[Slot], private_folders: list[Path | None]
) -> None:
    """Runs the jobs that rank 0 sends, until rank 0 closes its backend."""
    from autoft.backends.mpi.cluster import Cluster
    from autoft.backends.mpi.worker import Worker

    assert isinstance(world, Cluster)
    private = private_folders[world.rank]
    worker = Worker(world, private)
    if private:
        settings = replace(settings, folder=private, search_folder=private)
    with halt_on_signals(worker.post):
        worker.serve(SlotPool(settings, slots, world, worker.post))
