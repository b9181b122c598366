"""What a rank other than 0 does: it runs the jobs that it is given."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from autoft.backends.local.attempt import LOG
from autoft.backends.local.backend import SlotPool
from autoft.backends.mpi.cluster import Cluster
from autoft.backends.mpi.link import Link
from autoft.backends.mpi.messages import Assign, Go, Piece, Stop, file_pieces, folder_pieces
from autoft.core.job import Exited, Halt, Job, Message, Quiet, Read, Released
from autoft.core.recipe import MODEL, WORK
from autoft.storage import checkpoints

LOG_SECONDS = 1.0  # how often a running trial's log goes to rank 0


class Worker:
    def __init__(self, cluster: Cluster, private: Path | None) -> None:
        """`private` stands in for the output folder where this rank cannot see it."""
        self._cluster, self._private = cluster, private
        self._queue: SimpleQueue[object] = SimpleQueue()
        self.post: Callable[[Message], None] = self._queue.put
        self._assigned: dict[int, Job] = {}
        self._withdrawn: set[str] = set()  # assigned jobs that must not start
        self._results: dict[str, Exited] = {}

    def serve(self, pool: SlotPool) -> None:
        """Returns when rank 0 has closed its link and no process is left."""
        self._link = Link(self._cluster, self._receive)
        try:
            while (message := self._queue.get()) is not None:
                self._handle(message, pool)
            pool.close()
            self._link.close([0])
        except BaseException as error:
            self._cluster.abort(error)

    def _receive(self, _rank: int, message: object) -> None:
        if not (isinstance(message, Piece) and self._private):
            self._queue.put(message)
            return
        try:
            message.write(self._private)
        except OSError as error:
            self._withdrawn.add(message.job)
            self.post(Halt(error))

    def _handle(self, message: object, pool: SlotPool) -> None:
        match message:
            case Assign(job, slot_id):
                self._assigned[slot_id] = job
            case Stop(slot_id) if slot_id in self._assigned:
                self._withdrawn.add(self._assigned[slot_id].folder)
            case Stop(slot_id, at_once):
                pool.stop(slot_id, at_once)
            case Go(slot_id, complete):
                job = self._assigned.pop(slot_id)
                if not complete or job.folder in self._withdrawn:
                    self._withdrawn.discard(job.folder)
                    self._link.send(0, Exited(job.folder, 0.0, stopped=True))
                    return
                pool.start(job, slot_id)
                if self._private:
                    self._link.stream(0, self._deliver(job, self._private))
            case Exited() if self._private:
                if message.score is not None:
                    self._link.send(0, Released(message.folder))
                self._results[message.folder] = message
            case Halt(error):
                self._link.send(0, Halt(error and self._cluster.locate(error)))
            case Read() | Quiet() | Exited():
                self._link.send(0, message)

    def _deliver(self, job: Job, root: Path) -> Iterator[Piece | Message | None]:
        """The log as it grows, then the other files, and last the result."""
        try:
            result = yield from self._files(job, root)
            for path in filter(None, (job.folder, job.parent_model)):
                checkpoints.remove(root / path, root)
        except OSError as error:
            yield Halt(self._cluster.locate(error))
            while job.folder not in self._results:
                yield None
            result = Exited(job.folder, 0.0, stopped=True)
        del self._results[job.folder]
        yield None  # the job's other messages are in the outbox, and must leave first
        yield result

    def _files(self, job: Job, root: Path) -> Generator[Piece | None, None, Exited]:
        folder, sent, result = root / job.folder, 0, None
        while result is None:
            due = time.monotonic() + LOG_SECONDS
            while (result := self._results.get(job.folder)) is None and time.monotonic() < due:
                yield None
            if (folder / LOG).exists():
                for piece in file_pieces(job.folder, folder / LOG, f"{job.folder}/{LOG}", sent):
                    sent += len(piece.data or b"")
                    yield piece
        kept = result.model is not None and job.keeps(result.score)
        for path in folder.glob("*"):
            there = f"{job.folder}/{path.name}"
            if path.is_file() and path.name != LOG:
                yield from file_pieces(job.folder, path, there)
            elif path.is_dir() and (kept or path.name not in (MODEL, WORK)):
                yield from folder_pieces(job.folder, path, there)
        return result if kept else replace(result, model=None)
