"""Where threads and signal handlers leave messages for the scheduler."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue

from autoft.core.job import Halt, Message
from autoft.processes import slurm

# Batch systems give warning with these, and Windows sends the last for Ctrl-Break.
_WARNINGS = ("SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")
# On Windows a signal does not end a wait, and its handler runs only afterwards.
_LONGEST_WAIT = 0.25 if sys.platform == "win32" else threading.TIMEOUT_MAX / 2
CLOSING_SECONDS = 60.0  # before a job's time limit; a tenth of the time where that is less


class Inbox:
    """A queue of messages, and the search's clock."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Message] = SimpleQueue()
        self._origin = time.monotonic()
        self.post = self._queue.put
        self.listeners: list[Callable[[Message], None]] = []  # they see each message as it is taken

    def advance(self, seconds: float) -> None:
        self._origin -= seconds

    def now(self) -> float:
        return time.monotonic() - self._origin

    def wait(self, timeout: float | None) -> list[Message]:
        seconds = _LONGEST_WAIT if timeout is None else min(timeout, _LONGEST_WAIT)
        try:
            first = self._queue.get(timeout=seconds)
        except Empty:
            return []
        messages = [first, *(self._queue.get() for _ in range(self._queue.qsize()))]
        for listener in self.listeners:
            for message in messages:
                listener(message)
        return messages


@contextmanager
def halt_on_signals(post: Callable[[Message], None]) -> Iterator[None]:
    """Turns Ctrl-C, SIGTERM, a hang-up and a batch system's warning into a `Halt` message."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    warnings = [getattr(signal, name) for name in _WARNINGS if hasattr(signal, name)]
    numbers += [number for number in warnings if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread may set handlers
    with ExitStack() as stack:
        for number in numbers:
            before = signal.signal(number, lambda *_: post(Halt()))
            stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield


@contextmanager
def halt_before_time_limit(inbox: Inbox) -> Iterator[float]:
    """Posts a `Halt` shortly before the Slurm job ends, and yields that time on the clock."""
    left = slurm.seconds_left()
    if left is None:
        yield math.inf
        return
    left -= min(CLOSING_SECONDS, left / 10)
    timer = threading.Timer(left, inbox.post, [Halt()])
    timer.start()
    try:
        yield inbox.now() + left
    finally:
        timer.cancel()
