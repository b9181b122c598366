"""Where threads and signal handlers leave messages for the scheduler."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue

from autoft.core.job import Halt, Message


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
        try:
            first = self._queue.get(timeout=timeout and min(timeout, threading.TIMEOUT_MAX / 2))
        except Empty:
            return []
        messages = [first, *(self._queue.get() for _ in range(self._queue.qsize()))]
        for listener in self.listeners:
            for message in messages:
                listener(message)
        return messages


@contextmanager
def halt_on_signals(post: Callable[[Message], None]) -> Iterator[None]:
    """Turns Ctrl-C, SIGTERM and a hang-up into a `Halt` message."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread may set handlers
    with ExitStack() as stack:
        for number in numbers:
            before = signal.signal(number, lambda *_: post(Halt()))
            stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield
