"""Rank 0's backend: its own slots, and those of the other ranks.

A trial on a rank with a private disk counts as ended only once its files have arrived. So rank 0
holds every model that the search needs, and a lost host takes only unfinished work with it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from autoft.backends.local.backend import SlotPool
from autoft.backends.local.inbox import Inbox
from autoft.backends.mpi.cluster import Cluster
from autoft.backends.mpi.link import Link
from autoft.backends.mpi.messages import Assign, Go, Piece, Stop, folder_pieces
from autoft.core.job import Exited, Halt, Job, Message
from autoft.core.trial import Slot
from autoft.storage import checkpoints


class MpiBackend:
    def __init__(
        self,
        cluster: Cluster,
        inbox: Inbox,
        pool: SlotPool,
        slots: Sequence[Slot],
        folder: Path,
        shares_disk: Sequence[bool],
    ) -> None:
        self.now, self.wait, self._post = inbox.now, inbox.wait, inbox.post
        self._pool, self._slots, self._folder = pool, slots, folder
        self._shares_disk = shares_disk
        self._stopped: set[int] = set()
        self._incomplete: set[str] = set()  # jobs whose files could not be written
        self._link = Link(cluster, self._receive)

    def start(self, job: Job, slot_id: int) -> None:
        rank = self._slots[slot_id].rank
        if rank == 0:
            self._pool.start(job, slot_id)
        elif self._shares_disk[rank]:
            self._link.send(rank, Assign(job, slot_id))
            self._link.send(rank, Go(slot_id))
        else:
            checkpoints.remove(self._folder / job.folder, self._folder)
            self._stopped.discard(slot_id)
            remote_job = replace(job, parent_model=job.parent_model and f"{job.folder}.parent")
            self._link.send(rank, Assign(remote_job, slot_id))
            self._link.stream(rank, self._parent_then_go(job, remote_job, slot_id))

    def stop(self, slot_id: int, at_once: bool = True) -> None:
        if rank := self._slots[slot_id].rank:
            self._stopped.add(slot_id)
            self._link.send(rank, Stop(slot_id, at_once))
        else:
            self._pool.stop(slot_id, at_once)

    def close(self) -> None:
        try:
            self._pool.close()
        finally:
            self._link.close(list(range(1, len(self._shares_disk))))

    def _parent_then_go(self, job: Job, remote_job: Job, slot_id: int) -> Iterator[Piece | Go]:
        complete = True
        if job.parent_model and remote_job.parent_model:
            source = self._folder / job.parent_model
            try:
                for piece in folder_pieces(job.folder, source, remote_job.parent_model):
                    if slot_id in self._stopped:
                        complete = False
                        break
                    yield piece
            except OSError as error:
                self._post(Halt(error))
                complete = False
        yield Go(slot_id, complete)

    def _receive(self, _rank: int, message: object) -> None:
        if isinstance(message, Piece):
            try:
                message.write(self._folder)
            except OSError as error:
                self._incomplete.add(message.job)
                self._post(Halt(error))
        elif isinstance(message, Exited) and message.folder in self._incomplete:
            self._post(Exited(message.folder, message.seconds, stopped=True))
        elif isinstance(message, Message):
            self._post(message)
