"""The real scheduler over a backend that trains nothing, on a simulated clock."""

import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from autoft.core import events
from autoft.core.job import Exited, Job, Message, Read, Reading
from autoft.core.options import Options
from autoft.core.record import Record
from autoft.core.trial import NOT_FINITE, Slot
from autoft.policies import policies_for
from autoft.search.scheduler import Scheduler
from autoft.search.tuner import Tuner
from autoft.storage.paramfile import read_params

# From a job, its slot and how many others run on that GPU: its length in seconds, and its scores
# or the reason why it fails.
Training = Callable[[Job, Slot, int], tuple[float, Sequence[float] | str]]


class SimulatedBackend:
    """With `charge`, the scheduler's own CPU time passes on the clock too."""

    def __init__(self, slots: Sequence[Slot], train: Training, charge: bool = False) -> None:
        self._slots, self._train, self._charge = slots, train, charge
        self._clock, self._cpu = 0.0, time.process_time()
        self._due: list[tuple[float, int, int, Message]] = []
        self._order = itertools.count()
        self._running: dict[int, tuple[Job, float]] = {}
        self.jobs: list[tuple[Job, int, float]] = []  # each with its slot_id and start
        self.spans: list[tuple[float, float]] = []  # when each job held its slot

    def now(self) -> float:
        if self._charge:
            before, self._cpu = self._cpu, time.process_time()
            self._clock += self._cpu - before
        return self._clock

    def start(self, job: Job, slot_id: int) -> None:
        assert slot_id not in self._running
        began = self.now()
        neighbours = sum(
            self._slots[other].gpu == self._slots[slot_id].gpu for other in self._running
        )
        self._running[slot_id] = job, began
        self.jobs.append((job, slot_id, began))
        seconds, curve = self._train(job, self._slots[slot_id], neighbours)
        if isinstance(curve, str):
            self._post(began + seconds, slot_id, Exited(job.folder, seconds, reason=curve))
            return
        for step, score in enumerate(curve, 1):
            after = seconds * (step / len(curve))
            self._post(began + after, slot_id, Read(job.folder, Reading(score), after))
        done = Exited(job.folder, seconds, curve[-1], saved=True, model=f"{job.folder}/model")
        if done.score is None:
            done = Exited(job.folder, seconds, reason=NOT_FINITE)
        self._post(began + seconds, slot_id, done)

    def stop(self, slot_id: int, at_once: bool = True) -> None:
        if slot_id not in self._running:  # the stop has crossed its exit
            return
        job, began = self._running[slot_id]
        now = self.now()
        if any(on == slot_id and at > now for at, _, on, _ in self._due):
            self._due = [item for item in self._due if item[2] != slot_id]
            heapq.heapify(self._due)
            self._post(now, slot_id, Exited(job.folder, now - began, stopped=True))

    def wait(self, timeout: float | None) -> list[Message]:
        now = self.now()
        until = self._due[0][0] if self._due else now
        self._clock = max(now, until if timeout is None else min(until, now + timeout))
        messages = []
        while self._due and self._due[0][0] <= self._clock:
            at, _, slot_id, message = heapq.heappop(self._due)
            if isinstance(message, Exited):
                self.spans.append((self._running.pop(slot_id)[1], at))
            messages.append(message)
        return messages

    def close(self) -> None:
        assert not self._running

    def _post(self, at: float, slot_id: int, message: Message) -> None:
        heapq.heappush(self._due, (at, next(self._order), slot_id, message))


def simulate(
    params: dict, train: Training, gpus: int, charge: bool = False, **given: object
) -> tuple[Record, SimulatedBackend, str]:
    """A whole search: its record, its backend, and why it ended."""
    options = replace(Options(seed=0, mode="max"), **given)
    slots = [Slot(gpu=str(index), visible=str(index)) for index in range(gpus)]
    slots *= options.slots_per_gpu
    space = [asdict(param) for param in read_params(params).space.params]
    record = Record(
        events.Opened(events.FORMAT, "simulated", "", space, {"cwd": "", "program": []}, {}),
        events.Session("", 0.0, asdict(options), [asdict(slot) for slot in slots], 0, ""),
    )
    search = Tuner(record.history, lambda: policies_for(options), options.seed, record.apply)
    backend = SimulatedBackend(slots, train, charge)
    why = Scheduler(record, search, backend, record.apply).run()
    backend.close()
    return record, backend, why
