"""Joins the other ranks, if an MPI launcher started this process."""

import os
import socket
from contextlib import suppress

from autoft.backends.world import NoMpiError, World, launched_by_mpi, launched_rank, launched_size


def join() -> World:
    if "OMPI_COMM_WORLD_SIZE" in os.environ and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):  # Open MPI binds a rank to one core, and trials inherit that
            os.sched_setaffinity(0, range(os.cpu_count() or 1))
    if not launched_by_mpi():
        return World()
    size = launched_size()
    if size == 1:
        return World(ranks=1)
    host = socket.gethostname()
    try:
        from autoft.backends.mpi.cluster import Cluster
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
