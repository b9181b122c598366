"""What NVIDIA's driver says about this machine's cards."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

BUSY_SHARE = 0.25  # of a card's memory; a desktop takes less, and a container hides processes


@dataclass(frozen=True)
class Card:
    uuid: str
    busy: bool = False  # another program computes on it
    instances: list[str] | None = field(default_factory=list)  # of MIG; None where it is unknown


@dataclass(frozen=True)
class Driver:
    cards: list[Card] | None = None  # in nvidia-smi's order; None without a driver that works
    error: str = ""  # why an installed driver does not work


def ask_driver() -> Driver:
    import pynvml

    try:
        pynvml.nvmlInit()
        return Driver([_card(pynvml, index) for index in range(pynvml.nvmlDeviceGetCount())])
    except pynvml.NVMLError as error:
        is_absent = error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        return Driver(error="" if is_absent else str(error))
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


@contextmanager
def opened() -> Iterator[None]:
    """For `use_of`."""
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
    try:
        yield
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def use_of(uuid: str) -> tuple[int, int, int] | None:
    """The memory in use, all the memory, and the number of other processes that compute.

    None where the driver does not say, or lets only one process use the card.
    """
    import pynvml

    with suppress(pynvml.NVMLError):
        handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        if pynvml.nvmlDeviceGetComputeMode(handle) == pynvml.NVML_COMPUTEMODE_DEFAULT:
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            return memory.used, memory.total, len(_users(pynvml, handle) - {os.getpid()})
    return None


def _card(nvml: Any, index: int) -> Card:
    try:
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        uuid = str(nvml.nvmlDeviceGetUUID(handle))
    except nvml.NVMLError:  # a broken card keeps its number, and is retired in the search
        return Card(f"card {index}")
    return Card(uuid, _is_busy(nvml, handle), _instances(nvml, handle))


def _users(nvml: Any, handle: Any) -> set[int]:
    if sys.platform != "win32":  # there, each window's process is listed too
        with suppress(nvml.NVMLError):
            return {process.pid for process in nvml.nvmlDeviceGetComputeRunningProcesses(handle)}
    return set()


def _is_busy(nvml: Any, handle: Any) -> bool:
    if users := _users(nvml, handle):
        return users != {os.getpid()}  # a notebook that calls autoft.run may use the card
    with suppress(nvml.NVMLError):
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
        return bool(memory.used > BUSY_SHARE * memory.total)
    return False


def _instances(nvml: Any, handle: Any) -> list[str] | None:
    uuids = []
    with suppress(nvml.NVMLError):  # a card without MIG
        for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
            try:
                instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, index)
                uuids.append(str(nvml.nvmlDeviceGetUUID(instance)))
            except nvml.NVMLError as error:
                if error.value == nvml.NVML_ERROR_NO_PERMISSION:
                    return None
    return uuids
