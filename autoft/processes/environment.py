"""The variables that a trial gets."""

import os
import socket
import sys
from collections.abc import Collection, Mapping, Sequence

from autoft.core.trial import Slot
from autoft.processes import slurm
from autoft.processes.nvml import ask_driver
from autoft.runtime import hook
from autoft.runtime.stdlib.os import OWN_GPUS

HOOK_FOLDER = os.path.dirname(hook.__file__)

# With these, a script's MPI or its framework would take itself for one of autoft's ranks.
_MPI_PREFIXES = ("PMI_", "PMIX_", "OMPI_", "PRTE_", "HYDI_", "MPI_LOCAL")
_NEVER_INHERITED = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "AUTOFT_PARENT_MODEL", OWN_GPUS)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


def inherited() -> dict[str, str]:
    dropped: tuple[str, ...] = ()
    if any(name in os.environ for name in ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE")):
        dropped = _MPI_PREFIXES
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and name not in _NEVER_INHERITED
    }
    if sys.platform == "win32":  # a pipe there has a code page that lacks most characters
        env["PYTHONIOENCODING"] = "utf-8"
    return env | slurm.single_task_job()


def for_slot(slot: Slot, sharers: int) -> dict[str, str]:
    """What is the same for all of a slot's trials. `sharers` counts the slots on its cores."""
    env = inherited() | {"PYTHONUNBUFFERED": "1"}
    env.setdefault("FLAGS_eager_delete_tensor_gb", "0.0")
    if slot.visible is not None:
        if "CUDA_VISIBLE_DEVICES" not in env:
            env.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # count as nvidia-smi does
        env["CUDA_VISIBLE_DEVICES"] = env[OWN_GPUS] = slot.visible
        if "HIP_VISIBLE_DEVICES" in env or "ROCR_VISIBLE_DEVICES" in env:
            env["HIP_VISIBLE_DEVICES"] = slot.visible  # ROCm then ignores CUDA's variable
    if sharers > 1 and not any(name in env for name in _THREAD_VARIABLES):
        processes = sharers * len(slot.gpu.split(","))
        env["OMP_NUM_THREADS"] = str(max(len(cores()) // processes, 1))
    return env


def with_runtime(env: Mapping[str, str]) -> dict[str, str]:
    """With this variable, every Python process of a trial starts autoft's runtime."""
    path = os.pathsep.join(filter(None, [HOOK_FOLDER, env.get("PYTHONPATH")]))
    return {**env, "PYTHONPATH": path}


def with_free_gpu(env: Mapping[str, str], wanted: Sequence[str] | None = None) -> dict[str, str]:
    """For a short run before the search, whose imports may need a GPU. It sees one or none."""
    cards = ask_driver().cards
    listed = env.get("CUDA_VISIBLE_DEVICES", env.get("HIP_VISIBLE_DEVICES"))
    entries = [str(n) for n in range(len(cards or []))] if listed is None else listed.split(",")
    if wanted is not None:  # a number counts within the variable
        numbered = {str(n): entry for n, entry in enumerate(entries)}
        entries = [numbered.get(name, name if listed is None else "") for name in wanted]
    entries = [entry.strip() for entry in entries]
    if cards is not None:
        entries = [
            card.uuid if entry.isdigit() else entry
            for entry in filter(None, entries)
            for n, card in enumerate(cards)
            if not card.busy
            if entry in (str(n), *(card.instances or [])) or card.uuid.startswith(entry)
        ]
    gpu = next(iter(entries), "")
    names = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", OWN_GPUS)
    return {**env, **dict.fromkeys(names, gpu)}


def free_port(taken: Collection[int]) -> int:
    """A port that is free now and is not reserved for a trial that has yet to open it."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in taken:
            return port


def cores() -> set[int]:
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))
