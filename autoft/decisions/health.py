"""Telling a broken GPU from bad parameters.

After a run of early failures a GPU gets a control: a configuration that works on other hardware.
It is retired only if the control fails on it and has finished elsewhere.
"""

from dataclasses import dataclass, field

from autoft.values.history import History
from autoft.values.trial import NO_SCORE, NOT_FINITE, Trial

UNPROVEN_STRIKES = 3  # in a row, before the first control
PROVEN_STRIKES = 5  # once a trial has worked there

Device = tuple[str, str]


@dataclass
class Health:
    """Of one device."""

    device: Device
    strikes: list[Trial] = field(default_factory=list)
    patience: int = UNPROVEN_STRIKES
    control: Trial | None = None  # running here, or failed here
    failure: str | None = None  # why the control failed here

    @property
    def suspect(self) -> bool:
        return len(self.strikes) >= self.patience

    @property
    def broken(self) -> bool:
        return bool(self.failure and self.control and self.control.state == "finished")

    @property
    def on_hold(self) -> bool:
        """Its control is running here, or failed here and is still running elsewhere."""
        return bool(self.control and (self.failure is None or self.control.state == "running"))

    def note(self, trial: Trial) -> None:
        if trial.state == "failed" and not trial.curve:
            if not trial.reason.startswith((NO_SCORE, NOT_FINITE)):
                self.strikes.append(trial)
        else:
            self.strikes.clear()
            self.patience = max(self.patience, PROVEN_STRIKES)

    def choose_control(self, history: History, suspects: set[Device]) -> Trial | None:
        """The shortest trial that finished elsewhere, or else one that is running elsewhere."""
        candidates = [
            trial
            for trial in history.trials
            if trial.parent is None
            and trial.slot
            and trial.slot.device != self.device
            and (
                trial.state == "finished"
                or (trial.state == "running" and trial.slot.device not in suspects)
            )
        ]
        self.failure = None
        self.control = min(candidates, key=lambda t: (not t.ended, t.seconds or 0), default=None)
        return self.control

    def clear(self) -> None:
        """The control works here, so the failures were the parameters'."""
        self.strikes.clear()
        self.patience *= 2
        self.control = None
