"""The processes that run one search: this one alone, or the ranks of an MPI launcher."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from autoft.values.errors import InputError

T = TypeVar("T")

# An mpiexec inside a Slurm step sets both kinds, and its own are the true ones.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")


class World:
    """One process. Under MPI every rank makes these calls together, and all share one's error."""

    def __init__(self, rank: int = 0, ranks: int = 0) -> None:
        self.rank = rank
        self.ranks = ranks  # 0 without a launcher

    def from_all(self, work: Callable[[], T]) -> list[T]:
        return [work()]

    def from_root(self, work: Callable[[], T]) -> T:
        return work()


class NoMpiError(InputError):
    """Every rank tells of it for itself, since they cannot talk."""


def launched_rank() -> int:
    """This process's rank by the launcher's word, known without MPI."""
    names = (*_RANKS, "SLURM_PROCID") if "SLURM_STEP_NUM_TASKS" in os.environ else _RANKS
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)


def join() -> World:
    if "OMPI_COMM_WORLD_SIZE" in os.environ and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):  # Open MPI binds a rank to one core, and trials inherit that
            os.sched_setaffinity(0, range(os.cpu_count() or 1))
    told_by = next((name for name in _SIZES if name in os.environ), None)
    size = int(os.environ[told_by]) if told_by else None
    if size == 1:
        return World(ranks=int(told_by != "SLURM_STEP_NUM_TASKS"))
    if size is None and not any(name in os.environ for name in _RANKS):
        return World()
    host = socket.gethostname()
    try:
        from autoft.outside.mpi.cluster import Cluster
    except (ImportError, RuntimeError) as error:
        raise NoMpiError(
            f"{host}: autoft runs under an MPI launcher, but mpi4py cannot be loaded "
            f"({str(error).splitlines()[0]}); install autoft's [mpi] extra and the launcher's MPI"
        ) from None
    world = Cluster()
    if (world.rank, world.ranks) != (launched_rank(), size or world.ranks):
        raise NoMpiError(
            f"{host}: the launcher started rank {launched_rank()} of {size or 'several'}, but "
            f"mpi4py sees rank {world.rank} of {world.ranks}: it is mismatched with this launcher. "
            "Use the mpiexec of the MPI that mpi4py loads, or srun's --mpi option"
        )
    return world
