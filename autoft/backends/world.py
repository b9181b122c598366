"""The processes that run one search: this one alone, or the ranks of an MPI launcher."""

import os
from collections.abc import Callable
from typing import TypeVar

from autoft.core.errors import InputError
from autoft.processes import slurm

T = TypeVar("T")

# An mpiexec inside a Slurm step sets both kinds, and its own are the true ones.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
_MPIEXEC = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")  # srun sets neither


class World:
    """One process. Under MPI every rank makes these calls together, and all share one's error."""

    def __init__(self, rank: int = 0, ranks: int = 0) -> None:
        self.rank = rank
        self.ranks = ranks  # 0 without a launcher
        self.on_same_cores = {rank}  # the ranks that run on this one's cores

    def from_all(self, work: Callable[[], T]) -> list[T]:
        return [work()]

    def from_root(self, work: Callable[[], T]) -> T:
        return work()


class NoMpiError(InputError):
    """Each rank prints this error itself, since the ranks cannot communicate."""


def launched_rank() -> int:
    """This process's rank from the launcher's variables, known without MPI."""
    names = (*_RANKS, "SLURM_PROCID") if "SLURM_STEP_NUM_TASKS" in os.environ else _RANKS
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)


def launched_size() -> int | None:
    """How many ranks the launcher started, if it says so."""
    return next((int(os.environ[name]) for name in _SIZES if name in os.environ), None)


def launched_by_mpi() -> bool:
    """False for a lone task of srun, too, and in srun's interactive shell."""
    if slurm.in_interactive_shell() and not any(name in os.environ for name in _MPIEXEC):
        return False
    if launched_size() == 1:
        return "OMPI_COMM_WORLD_SIZE" in os.environ or "PMI_SIZE" in os.environ
    return launched_size() is not None or any(name in os.environ for name in _RANKS)
