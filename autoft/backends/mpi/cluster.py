"""The ranks of an MPI launcher. Importing this starts MPI."""

import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar, cast

from mpi4py import MPI

from autoft.backends.world import World
from autoft.core.errors import AutoftError, explain
from autoft.processes.environment import cores

T = TypeVar("T")
IDLE_SECONDS = 0.01  # MPI's own waiting spins a core


class Cluster(World):
    def __init__(self) -> None:
        self.comm = MPI.COMM_WORLD.Dup()
        super().__init__(self.comm.Get_rank(), self.comm.Get_size())
        places = self.from_all(lambda: (socket.gethostname(), cores()))
        host, own = places[self.rank]
        self.on_same_cores = {
            rank for rank, (there, theirs) in enumerate(places) if there == host and theirs & own
        }

    def from_all(self, work: Callable[[], T]) -> list[T]:
        return self._share(work, located=True)

    def from_root(self, work: Callable[[], T]) -> T:
        return cast(T, self._share(lambda: None if self.rank else work(), located=False)[0])

    def locate(self, error: BaseException) -> AutoftError:
        known = explain(error)
        return type(known)(f"on {socket.gethostname()} (rank {self.rank}): {known}")

    def abort(self, error: BaseException) -> NoReturn:
        """For an error that cannot be shared: any other way out would hang the other ranks."""
        with suppress(OSError):
            print(f"autoft: {self.locate(error)}", file=sys.stderr, flush=True)
        self.comm.Abort(1)

    def _share(self, work: Callable[[], T], located: bool) -> list[T]:
        outcome: T | BaseException
        try:
            outcome = work()
        except KeyboardInterrupt as interrupt:
            outcome = interrupt
        except Exception as error:
            outcome = self.locate(error) if located else explain(error)
        try:
            arrived = self.comm.Ibarrier()
            while not arrived.Test():
                time.sleep(IDLE_SECONDS)
            outcomes = self.comm.allgather(outcome)
        except KeyboardInterrupt:
            self.comm.Abort(130)
        for other in outcomes:
            if isinstance(other, BaseException):
                raise other
        return outcomes
