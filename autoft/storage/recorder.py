"""Puts each event in the journal, applies it, and hands it to those who follow the search."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue

from autoft.core.events import Event
from autoft.core.record import Record
from autoft.storage import journal

Update = Callable[[Record, list[Event]], None]
MAX_REST_SECONDS = 5.0


class Follower:
    """Calls `update` on a thread and a record of its own, so that no slot waits for it.

    It is called at the start, after each batch of events, and at least every `tick` seconds.
    After each call it rests `rest` times the CPU time that the call took.
    """

    def __init__(
        self,
        past: Sequence[Event],
        update: Update,
        fail: Callable[[Exception], None],
        tick: float | None,
        rest: float,
    ) -> None:
        self._update, self._fail, self._tick, self._rest = update, fail, tick, rest
        self.queue: SimpleQueue[Event | None] = SimpleQueue()
        self.error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, args=(past,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Returns once every event so far has been dealt with."""
        self._closing.set()
        self.queue.put(None)
        self._thread.join()

    def _follow(self, past: Sequence[Event]) -> None:
        record = Record.replay(past)
        batch: list[Event | None] = []
        while True:
            events = [event for event in batch if event]
            for event in events:
                record.apply(event)
            began = time.thread_time()
            try:
                self._update(record, events)
            except Exception as error:
                self.error = error
                self._fail(error)
            if len(events) < len(batch):
                return
            self._closing.wait(min(self._rest * (time.thread_time() - began), MAX_REST_SECONDS))
            try:
                batch = [self.queue.get(timeout=self._tick)]
                batch += [self.queue.get() for _ in range(self.queue.qsize())]
            except Empty:
                batch = []


class Recorder:
    def __init__(self, folder: Path, fail: Callable[[Exception], None]) -> None:
        self._past = journal.read_events(folder)
        self.record = journal.replay(folder, self._past)
        self.journal = journal.Journal(folder)
        self._fail = fail
        self._lock = threading.Lock()
        self._followers: list[Follower] = []

    def follow(self, update: Update, tick: float | None = None, rest: float = 0.0) -> Follower:
        with self._lock:
            self._followers.append(Follower(list(self._past), update, self._fail, tick, rest))
            return self._followers[-1]

    def emit(self, event: Event) -> None:
        with self._lock:
            self.journal.append(event)
            self.record.apply(event)
            self._past.append(event)
            for follower in self._followers:
                follower.queue.put(event)

    def close(self) -> None:
        for follower in self._followers:
            follower.close()
        self.journal.sync()
        self.journal.close()
