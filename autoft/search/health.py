"""Telling a broken GPU, or a broken script, from bad parameters.

After a run of early failures a device gets a control: a configuration that is known to work.
It is retired only if the control fails on it, and has finished before.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from autoft.core.job import Exited
from autoft.core.record import Record
from autoft.core.trial import NO_SCORE, NOT_FINITE, Trial

# Failures in a row before the first control.
UNPROVEN = 3
PROVEN = 5  # a trial has worked on the device
ALONE = 12  # there is no other device, so a control can only end the search

Device = tuple[str, str]


@dataclass
class Health:
    """Of one device."""

    recent_failures: list[Trial] = field(default_factory=list)
    patience: int = UNPROVEN
    control: Trial | None = None  # running here, or failed here
    failure: Exited | None = None  # how the control failed here
    retired: bool = False


class Hardware:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._devices = {slot.device: Health() for slot in record.slots}

    def note(self, slot_id: int, trial: Trial) -> None:
        health = self._of(slot_id)
        if trial.state != "failed" or trial.curve or trial.parts:
            health.recent_failures.clear()
            health.patience = max(health.patience, PROVEN)
        elif not trial.reason.startswith((NO_SCORE, NOT_FINITE)):
            health.recent_failures.append(trial)

    def note_control(self, slot_id: int, result: Exited) -> None:
        health = self._of(slot_id)
        if result.stopped or result.worked:  # so the failures were the parameters'
            health.patience, health.control = 2 * len(health.recent_failures), None
            health.recent_failures.clear()
        else:
            health.failure = result

    def on_hold(self, slot_id: int) -> bool:
        """A control needs its device to itself, and may have to be waited for elsewhere."""
        health, device = self._of(slot_id), self._record.slots[slot_id].device
        if health.control:
            return health.failure is None or health.control.state == "running"
        running = (t.slot for t in self._record.history.open.values() if t.slot)
        return self._suspect(health) and any(slot.device == device for slot in running)

    def control_for(self, slot_id: int) -> Trial | None:
        """For a suspect device: the shortest finished trial, or else one running elsewhere."""
        health = self._of(slot_id)
        if not self._suspect(health):
            return None

        def serves(trial: Trial) -> bool:
            there = self._devices.get(trial.slot.device) if trial.slot else None
            if trial.state == "finished":
                return there is not health or self._alone
            return trial.state == "running" and not (there and self._suspect(there))

        candidates = [t for t in self._record.history.trials if t.parent is None and serves(t)]
        health.control = min(candidates, key=lambda t: (not t.ended, t.seconds or 0), default=None)
        health.failure = None
        return health.control

    def retire_broken(self) -> Iterator[tuple[Device, Trial, Exited, list[Trial]]]:
        """Each newly retired device, its control, how that failed, and the trials to run again."""
        for device, health in self._devices.items():
            control, failure = health.control, health.failure
            if control and failure and control.state == "finished" and not health.retired:
                health.retired = True
                yield device, control, failure, health.recent_failures

    def _of(self, slot_id: int) -> Health:
        return self._devices[self._record.slots[slot_id].device]

    @property
    def _alone(self) -> bool:
        return sum(not health.retired for health in self._devices.values()) == 1

    def _suspect(self, health: Health) -> bool:
        recent_failures = len(health.recent_failures)
        return recent_failures >= health.patience and (recent_failures >= ALONE or not self._alone)
