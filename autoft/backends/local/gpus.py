"""Which GPUs a rank may use, and the slots that all ranks' GPUs make."""

import itertools
import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autoft.core.errors import InputError
from autoft.core.options import AUTO, Options
from autoft.core.trial import Slot
from autoft.processes import environment
from autoft.processes.nvml import Card, ask_driver

MOST_PER_GPU = 4  # with --trials_per_gpu auto; more would learn too little from each other
CORES_PER_TRIAL = 2  # one drives the card, and one loads data

_CUDA, _HIP, _ROCR = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
_ID = re.compile(r"\d+|(GPU|MIG|MIG-GPU)-[\da-fA-F/-]+")


@dataclass(frozen=True)
class Gpu:
    name: str  # as the user counts it
    entry: str  # for CUDA_VISIBLE_DEVICES
    identity: str  # the same for all ranks of a host, however each counts its GPUs
    busy: bool = False  # another program computes on it


@dataclass(frozen=True)
class Machine:
    """What one rank sees."""

    host: str
    gpus: list[Gpu]
    driver: bool
    driver_error: str = ""


def survey(wanted: Sequence[str] | None) -> Machine:
    driver = ask_driver()
    cards = driver.cards
    busy = {card.uuid for card in cards or [] if card.busy}
    # On AMD's cards the first of these that is set decides. Slurm may set them on NVIDIA's too.
    variables = [_CUDA] if cards is not None or driver.error else [_HIP, _ROCR, _CUDA]
    variable = next((name for name in variables if name in os.environ), None)
    visible = [replace(gpu, busy=gpu.identity in busy) for gpu in _visible(variable, cards)]

    def find(name: str) -> Gpu:
        if variable is None and (identity := _identity(name, cards)):
            return Gpu(name, name, identity, identity in busy)
        for gpu in visible:
            if name == gpu.name or (not name.isdigit() and _identity(name, cards) == gpu.identity):
                return gpu
        within = f"within {variable}={os.environ[variable]}" if variable else "here"
        names = [gpu.name for gpu in visible]
        if variable is None:
            names += [uuid for card in cards or [] for uuid in card.instances or []]
        listing = ", ".join(names) or "none"
        raise InputError(f"--gpu {name}: there is no such GPU; the ids {within} are: {listing}")

    gpus = visible if wanted is None else [find(name) for name in wanted]
    return Machine(socket.gethostname(), gpus, cards is not None, driver.error)


def _visible(variable: str | None, cards: Sequence[Card] | None) -> list[Gpu]:
    if variable is None:
        return [Gpu(str(n), str(n), card.uuid) for n, card in enumerate(cards or [])]
    listed = (entry.strip() for entry in os.environ[variable].split(","))
    entries = itertools.takewhile(lambda entry: _identity(entry, cards), listed)
    gpus = [Gpu(str(n), entry, _identity(entry, cards)) for n, entry in enumerate(entries)]
    if variable == _ROCR:  # it stays as it is, and the trial's variables count within it
        return [replace(gpu, entry=gpu.name) for gpu in gpus]
    return gpus


def make_slots(machines: Sequence[Machine], options: Options, processes: int = 1) -> list[Slot]:
    """The slots of all ranks. `processes`: how many a trial's launcher starts, each for a GPU."""
    most = max(len(machine.gpus) for machine in machines)
    width = options.gpus_per_trial
    if width > max(most, 1):
        raise InputError(f"--gpus_per_trial is {width}, but only {most} GPU(s) can be used")
    if width == 1 and processes <= most:
        width = processes
    idle = [replace(m, gpus=[gpu for gpu in m.gpus if not gpu.busy]) for m in machines]
    groups = _groups(machines if options.gpu else idle, width) or _groups(machines, width)
    cpus = [Slot(rank, machine.host) for rank, machine in enumerate(machines)]
    return groups * options.slots_per_gpu or cpus * options.workers


def extra_slots(machines: Sequence[Machine], slots: Sequence[Slot], options: Options) -> list[Slot]:
    """Those that `--trials_per_gpu auto` may come to use: on whole cards that nobody else has."""
    machine, *others = machines
    if options.trials_per_gpu != AUTO or options.in_rounds or others or not machine.driver:
        return []
    cards = {g.name: g.identity for g in machine.gpus if g.identity[:4] == "GPU-" and not g.busy}
    most = min(MOST_PER_GPU, len(environment.cores()) // (CORES_PER_TRIAL * len(slots)))
    return [
        replace(slot, extra=extra, card=cards[slot.gpu])
        for extra in range(1, most)
        for slot in slots
        if slot.gpu in cards
    ]


def _groups(machines: Sequence[Machine], width: int) -> list[Slot]:
    """Ranks of one host take its GPUs in turn, and never the same one."""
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
    return groups


def slot_notes(
    machines: Sequence[Machine], slots: Sequence[Slot], options: Options, processes: int = 1
) -> list[str]:
    """What the user may not expect of these slots."""
    lines = _driver_notes(machines) + _unused_notes(machines, slots, options)
    if not slots[0].gpu:
        return lines
    width = len(slots[0].gpu.split(","))
    if width > options.gpus_per_trial:
        lines.append(f"Each trial gets {width} GPUs: one for each process that its command starts.")
    if width < processes:
        lines.append(f"The command starts {processes} processes, which must share {width} GPU(s).")
    if options.workers > 1:
        lines.append("--workers counts CPU workers only; --trials_per_gpu shares a GPU.")
    if idle := {machine.host for machine in machines} - {slot.host for slot in slots}:
        lines.append(f"No trial runs on {', '.join(sorted(idle))}, for lack of GPUs.")
    return lines


def _driver_notes(machines: Sequence[Machine]) -> list[str]:
    lines = []
    for machine in machines:
        if machine.driver_error:
            effect = "the GPU ids are used as given" if machine.gpus else "no GPU was found"
            lines.append(
                f"The NVIDIA driver on {machine.host} does not work ({machine.driver_error}), "
                f"so {effect}. See what nvidia-smi says."
            )
        elif machine.gpus and not machine.driver:
            lines.append("No NVIDIA driver was found, so the GPU ids are used as given.")
    return list(dict.fromkeys(lines))


def _unused_notes(
    machines: Sequence[Machine], slots: Sequence[Slot], options: Options
) -> list[str]:
    used = {
        (slot.host, gpu.identity)
        for slot in slots
        for gpu in machines[slot.rank].gpus
        if gpu.name in slot.gpu.split(",")
    }
    gpus = {(machine.host, gpu.identity): gpu for machine in machines for gpu in machine.gpus}
    several_hosts = len({machine.host for machine in machines}) > 1
    shared, left_out, spare = [], [], 0
    for (host, identity), gpu in gpus.items():
        name = f"GPU {gpu.name} of {host}" if several_hosts else f"GPU {gpu.name}"
        if gpu.busy and (host, identity) in used:
            shared.append(name)
        elif gpu.busy and not options.gpu:
            left_out.append(name)
        elif (host, identity) not in used:
            spare += 1
    lines = []
    if left_out:
        lines.append(
            f"Left out, since another program runs there: {', '.join(left_out)}. "
            "--gpu takes a GPU even so."
        )
    if shared:
        lines.append(
            f"Another program runs on {', '.join(shared)}. Trials there may be slow, or run out "
            "of memory, and so may that program."
        )
    if spare:
        lines.append(f"{spare} GPU(s) stay idle: too few are left for one more trial.")
    return lines


def _identity(entry: str, cards: Sequence[Card] | None) -> str:
    """Empty for an entry that names no GPU. Without a driver, only its form can be checked."""
    if not _ID.fullmatch(entry):
        return ""
    if cards is None:
        return entry
    if entry.isdigit():
        return cards[int(entry)].uuid if int(entry) < len(cards) else ""
    if entry.startswith("MIG-GPU-"):  # older drivers name an instance by its card
        return entry if _identity(entry[4:].partition("/")[0], cards) else ""
    if entry.startswith("MIG-") and any(card.instances is None for card in cards):
        return entry
    uuids = [uuid for card in cards for uuid in (card.uuid, *(card.instances or []))]
    matches = [uuid for uuid in uuids if uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else ""
