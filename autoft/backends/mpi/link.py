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
        self._in_flight: list[tuple[MPI.Request, int, Stream]] = []
        self._wake = threading.Event()
        self._closing_with: list[int] | None = None
        self._closed_peers: set[int] = set()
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
        self._closing_with = peers
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            while self._closing_with is None:
                self._step(streams=True)
            for rank in self._closing_with:
                self.send(rank, None)
            while self._has_unsent() or not self._closed_peers.issuperset(self._closing_with):
                self._step(streams=False)
        except BaseException as error:
            self._cluster.abort(error)

    def _has_unsent(self) -> bool:
        return bool(self._outbox or self._sending or self._in_flight)

    def _step(self, streams: bool) -> None:
        comm, status = self._cluster.comm, MPI.Status()
        while self._outbox:
            rank, message = self._outbox.popleft()
            self._sending.append(comm.isend(message, rank))
        for _ in range(len(self._streams) if streams else 0):
            if len(self._in_flight) < IN_FLIGHT:
                self._advance(*self._streams.popleft())
        # A first probe may only make progress, and find nothing.
        arrival = comm.improbe(status=status) or comm.improbe(status=status)
        if arrival:
            if (message := arrival.recv()) is None:
                self._closed_peers.add(status.Get_source())
            self._receive(status.Get_source(), message)
        self._sending = [request for request in self._sending if not request.Test()]
        received = [piece for piece in self._in_flight if piece[0].Test()]
        self._in_flight = [piece for piece in self._in_flight if piece[0]]
        self._streams.extend(piece[1:] for piece in received)
        if not (arrival or received):
            self._wake.wait(BUSY_SECONDS if self._in_flight or self._sending else IDLE_SECONDS)
            self._wake.clear()

    def _advance(self, rank: int, items: Stream) -> None:
        for item in items:
            if item is None:
                self._streams.append((rank, items))
            else:
                self._in_flight.append((self._cluster.comm.issend(item, rank), rank, items))
            return
