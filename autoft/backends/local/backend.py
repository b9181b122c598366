"""The backend for this machine's slots."""

from collections.abc import Callable, Sequence

from autoft.backends.local.attempt import Attempt
from autoft.backends.local.inbox import Inbox
from autoft.backends.local.launcher import Launcher
from autoft.backends.local.meter import Meter
from autoft.backends.world import World
from autoft.core.job import Job, Message, TrialSettings
from autoft.core.trial import Slot
from autoft.isolation.project import Project
from autoft.processes import environment
from autoft.runtime import trackers


class SlotPool:
    """Runs jobs on the slots of one rank."""

    def __init__(
        self,
        settings: TrialSettings,
        slots: Sequence[Slot],
        world: World,
        post: Callable[[Message], None],
    ) -> None:
        self._settings, self._post = settings, post
        project = Project.of(settings)
        sharers = sum(slot.rank in world.on_same_cores for slot in slots if not slot.extra)
        group = {trackers.GROUP: f"autoft-{settings.search_id[:8]}"}
        self._launchers = {
            slot_id: Launcher(
                settings, environment.for_slot(slot, sharers) | group, project, slot_id
            )
            for slot_id, slot in enumerate(slots)
            if slot.rank == world.rank
        }
        self._attempts: dict[int, Attempt] = {}
        self._ports: dict[int, int] = {}
        self._meter = Meter(slots, self._attempts, post)

    def start(self, job: Job, slot_id: int) -> None:
        port = self._ports[slot_id] = environment.free_port(self._ports.values())
        variables = {
            "AUTOFT_TRIAL": str(job.trial),
            "AUTOFT_TRIAL_DIR": str(self._settings.folder / job.folder),
            "MASTER_PORT": str(port),
            "PET_MASTER_PORT": str(port),  # torchrun's own
            trackers.NAME: _run_name(job),
        }
        if job.parent_model:
            variables["AUTOFT_PARENT_MODEL"] = str(self._settings.folder / job.parent_model)
        self._attempts[slot_id] = Attempt(
            job, self._settings, self._launchers[slot_id], variables, self._post
        )

    def stop(self, slot_id: int, at_once: bool = True) -> None:
        if slot_id in self._attempts:  # a stop may cross a job that was withdrawn
            self._attempts[slot_id].stop(at_once)

    def close(self) -> None:
        """Returns when no process is left."""
        self._meter.close()
        for attempt in self._attempts.values():
            attempt.stop()
        for attempt in self._attempts.values():
            attempt.thread.join()
        for launcher in self._launchers.values():
            launcher.close()


def _run_name(job: Job) -> str:
    if not job.folder.startswith("trials/"):
        return job.folder.replace("s/", "-", 1)  # as control-0
    name = f"trial-{job.trial}" if job.seed is None else f"confirm-{job.trial}"
    return "-".join([name, *job.folder.split("/")[2:]])


class LocalBackend:
    def __init__(self, inbox: Inbox, pool: SlotPool) -> None:
        self.now, self.wait = inbox.now, inbox.wait
        self.start, self.stop, self.close = pool.start, pool.stop, pool.close
