"""Messages between ranks, on a thread of their own."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

from mpi4py import MPI

from autoft.backends.mpi.cluster import IDLE_SECONDS, Cluster

BUSY_SECONDS = 0.0005
IN_FLIGHT = 4  # pieces of streams, which bounds a sender's memory

Stream = Iterator[object | None]  # None: nothing to send yet


class Link:
    """`send` goes at once. Streams take turns, and each goes on when its last item was received."""

    def __init__(self, cluster: Cluster, receive: Callable[[int, object], None]) -> None:
        self._cluster, self._receive = cluster, receive
        self._outbox: deque[tuple[int, object]] = deque()
        self._streams: deque[tuple[int, Stream]] = deque()
        self._sending: list[MPI.Request] = []
        self._flying: list[tuple[MPI.Request, int, Stream]] = []
        self._wake = threading.Event()
        self._parting: list[int] | None = None
        self._parted: set[int] = set()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, rank: int, message: object) -> None:
        self._outbox.append((rank, message))
        self._wake.set()

    def stream(self, rank: int, items: Stream) -> None:
        self._streams.append((rank, items))
        self._wake.set()

    def close(self, peers: list[int]) -> None:
        """Drops the streams. Returns once the peers have closed too, with no message under way."""
        self._parting = peers
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            while self._parting is None:
                self._step(streams=True)
            for rank in self._parting:
                self.send(rank, None)
            while self._outbox or self._sending or self._flying or {*self._parting} - self._parted:
                self._step(streams=False)
        except BaseException as error:
            self._cluster.abort(error)

    def _step(self, streams: bool) -> None:
        comm, status = self._cluster.comm, MPI.Status()
        while self._outbox:
            rank, message = self._outbox.popleft()
            self._sending.append(comm.isend(message, rank))
        for _ in range(len(self._streams) * streams):
            if len(self._flying) < IN_FLIGHT:
                self._advance(*self._streams.popleft())
        # A first probe may only make progress, and find nothing.
        arrival = comm.improbe(status=status) or comm.improbe(status=status)
        if arrival:
            if (message := arrival.recv()) is None:
                self._parted.add(status.Get_source())
            self._receive(status.Get_source(), message)
        self._sending = [request for request in self._sending if not request.Test()]
        landed = [flight for flight in self._flying if flight[0].Test()]
        self._flying = [flight for flight in self._flying if flight[0]]
        self._streams.extend(flight[1:] for flight in landed)
        if not (arrival or landed):
            self._wake.wait(BUSY_SECONDS if self._flying or self._sending else IDLE_SECONDS)
            self._wake.clear()

    def _advance(self, rank: int, items: Stream) -> None:
        for item in items:
            if item is None:
                self._streams.append((rank, items))
            else:
                self._flying.append((self._cluster.comm.issend(item, rank), rank, items))
            return
