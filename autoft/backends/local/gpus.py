"""Which GPUs a rank may use, and the slots that all ranks' GPUs make."""

import itertools
import os
import socket
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.core.trial import Slot


@dataclass(frozen=True)
class Gpu:
    name: str  # as the user counts it
    entry: str  # for CUDA_VISIBLE_DEVICES
    identity: str  # the same for all ranks of a host, however each counts its GPUs


@dataclass(frozen=True)
class Machine:
    """What one rank sees."""

    host: str
    gpus: list[Gpu]
    driver: bool


def survey(wanted: Sequence[str] | None) -> Machine:
    cards = _cards()
    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    if inherited is not None:
        entries = [entry.strip() for entry in inherited.split(",")]
        entries = list(itertools.takewhile(lambda entry: _identity(entry, cards), entries))
    else:
        entries = [str(index) for index in range(len(cards or []))]
    visible = [Gpu(str(n), entry, _identity(entry, cards)) for n, entry in enumerate(entries)]

    def find(name: str) -> Gpu:
        if inherited is None and (identity := _identity(name, cards)):
            return Gpu(name, name, identity)
        for gpu in visible:
            if name == gpu.name or (not name.isdigit() and _identity(name, cards) == gpu.identity):
                return gpu
        within = f"within CUDA_VISIBLE_DEVICES={inherited}" if inherited is not None else "here"
        names = ", ".join(gpu.name for gpu in visible) or "none"
        raise InputError(f"--gpu {name}: there is no such GPU; the ids {within} are: {names}")

    gpus = visible if wanted is None else [find(name) for name in wanted]
    return Machine(socket.gethostname(), gpus, driver=cards is not None)


def make_slots(machines: Sequence[Machine], options: Options) -> list[Slot]:
    """The slots of all ranks. Ranks of one host take its GPUs in turn, and never the same one."""
    width = options.gpus_per_trial
    free = [list({gpu.identity: gpu for gpu in machine.gpus}.values()) for machine in machines]
    groups: list[Slot] = []
    while any(len(gpus) >= width for gpus in free):
        for rank, machine in enumerate(machines):
            group = free[rank][:width]
            if len(group) < width:
                continue
            names = ",".join(gpu.name for gpu in group)
            entries = ",".join(gpu.entry for gpu in group)
            groups.append(Slot(rank, machine.host, names, entries))
            taken = {gpu.identity for gpu in group}
            for other, neighbour in enumerate(machines):
                if neighbour.host == machine.host:
                    free[other] = [gpu for gpu in free[other] if gpu.identity not in taken]
    if width > 1 and not groups:
        most = max(len(machine.gpus) for machine in machines)
        raise InputError(f"--gpus_per_trial is {width}, but only {most} GPU(s) can be used")
    cpus = [Slot(rank, machine.host) for rank, machine in enumerate(machines)]
    return groups * options.trials_per_gpu or cpus * options.workers


def slot_notes(machines: Sequence[Machine], slots: Sequence[Slot], options: Options) -> list[str]:
    """What the user may not expect of these slots."""
    lines = []
    if any(machine.gpus and not machine.driver for machine in machines):
        lines.append("No NVIDIA driver was found, so the GPU ids are used as given.")
    if options.workers > 1 and all(slot.gpu for slot in slots):
        lines.append("--workers counts CPU workers only; --trials_per_gpu shares a GPU.")
    idle = {machine.host for machine in machines} - {slot.host for slot in slots}
    if slots[0].gpu and idle:
        lines.append(f"No trial runs on {', '.join(sorted(idle))}, for lack of GPUs.")
    seen = Counter(host for host, _ in {(m.host, gpu.identity) for m in machines for gpu in m.gpus})
    if spare := sum(count % options.gpus_per_trial for count in seen.values()):
        lines.append(f"{spare} GPU(s) stay idle: too few are left for one more trial.")
    return lines


def _identity(entry: str, cards: Sequence[str] | None) -> str:
    """Empty for an entry that names no GPU. Without a driver, only its form can be checked."""
    if entry.startswith("MIG-"):
        return entry
    if cards is None:
        return entry if entry.isdigit() or entry.startswith("GPU-") else ""
    if entry.isdigit():
        return cards[int(entry)] if int(entry) < len(cards) else ""
    matches = [uuid for uuid in cards if entry and uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else ""


def _cards() -> list[str] | None:
    """The UUIDs in nvidia-smi's order; None without a driver."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None

    def uuid(index: int) -> str:
        try:
            return str(pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByIndex(index)))
        except pynvml.NVMLError:  # a broken card keeps its number, and is retired in the search
            return f"card {index}"

    try:
        return [uuid(index) for index in range(pynvml.nvmlDeviceGetCount())]
    finally:
        pynvml.nvmlShutdown()
