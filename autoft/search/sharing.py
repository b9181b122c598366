"""`--trials_per_gpu auto`: how many trials a card takes.

A card starts with one, and tries one more at a time. A number that has failed is not tried again.
Only a card with extra slots is looked after here; see `backends/local/gpus.py`.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autoft.core import events
from autoft.core.job import Exited, Load
from autoft.core.record import Record
from autoft.core.trial import EXIT_STATUS, HUNG, OUT_OF_MEMORY, SIGNAL, TIMEOUT, Trial
from autoft.core.vocabulary import may_be_a_time, names_a_time
from autoft.search import budget
from autoft.search.pace import LEAST_RATES, RECENT, Pace, Training

LEAST_GAIN = 1.2  # in steps a second in total, for each further trial
ROOM, FULL = 0.8, 0.9  # of a card's memory: a trial is added below one, and taken off above
MOST_TRIES = 5  # trials that may be added without showing a gain
STRANGER_READINGS = 4  # in a row, since the driver may still list a process that has just ended
_GIB = 1 << 30
# A neighbour may be the cause of these. The system kills a process when main memory runs out.
_CROWDED = (OUT_OF_MEMORY, f"{SIGNAL} SIGKILL", TIMEOUT, HUNG)


@dataclass
class _Run:
    """One job."""

    trial: Trial | None
    training: Training = field(default_factory=Training)
    most_on_card: int = 1
    failed_among: int = 0  # for a job that runs again, alone: how many were on its card then
    seconds: float = 0.0  # the latest that `seconds_alone` gave


@dataclass
class _Card:
    slot_id: int  # its first
    most: int
    limit: int = 1
    runs: dict[str, _Run] = field(default_factory=dict)  # by the job's folder
    pace: Pace = field(default_factory=Pace)
    load: Load | None = None
    peak: float = 0.0  # the most memory that it has held for each job
    has_scored: bool = False  # so the peak includes a validation
    strangers: int = 0
    tries: int = 0


class Sharing:
    def __init__(
        self, record: Record, emit: Callable[[events.Event], None], time_limit: float
    ) -> None:
        self._record, self._emit, self._time_limit = record, emit, time_limit
        devices = [slot.device for slot in record.slots]
        shared = {slot.device for slot in record.slots if slot.extra}
        self._cards = {d: _Card(devices.index(d), devices.count(d)) for d in shared}
        self._again: dict[str, _Run] = {}  # by folder: the jobs that wait to run alone
        self._host_peak = 0.0

    @property
    def workers(self) -> int:
        """How many trainings the slots do in the time of one."""
        extra = sum(card.limit * card.pace.speed(card.limit) - 1 for card in self._cards.values())
        return sum(not slot.extra for slot in self._record.slots) + max(round(extra), 0)

    def usable(self, free_slots: Iterable[int]) -> list[int]:
        """Those that may take a job now, the emptiest card's first."""
        self._again = {
            f: run for f, run in self._again.items() if run.trial and not run.trial.ended
        }
        found = []
        for slot_id in free_slots:
            card, extra = self._card(slot_id), self._record.slots[slot_id].extra
            count = len(card.runs) if card else 0
            if not card or (extra <= count and (not count or self._takes_another(card))):
                found.append((count, slot_id))
        return [slot_id for _, slot_id in sorted(found, key=lambda pair: pair[0])]

    def note_start(self, slot_id: int, folder: str, trial: Trial | None) -> None:
        failed = self._again.pop(folder, None)
        if not (card := self._card(slot_id)):
            return
        card.runs[folder] = _Run(trial, failed_among=failed.most_on_card if failed else 0)
        count = len(card.runs)
        for run in card.runs.values():
            run.most_on_card = max(run.most_on_card, count)
        if count > card.limit:
            why = f"one needs {_memory(card)}"
            if card.limit > 1:
                why = _gain(card, card.limit)
            card.limit, card.tries = count, 0
            self._emit(events.Shared(card.slot_id, count, why))
        card.tries += count == card.limit

    def note_load(self, load: Load) -> None:
        if not (card := self._card(load.slot_id)):
            return
        card.load, card.peak = load, max(card.peak, load.used / len(load.steps))
        self._host_peak = max(self._host_peak, load.host_used)
        card.strangers = card.strangers + 1 if load.processes > len(load.steps) else 0
        card.pace.note(load.at, {r.training: load.steps.get(f, 0) for f, r in card.runs.items()})
        gain = card.pace.gain(card.limit)
        if card.strangers >= STRANGER_READINGS:
            self._cap(card, 1, "another program uses it")
        elif card.limit == 1:
            return
        elif self._may_measure_time():
            self._cap(card, 1, "the search may be measuring a time")
        elif card.limit * card.peak > FULL * load.total:
            self._cap(card, int(FULL * load.total / card.peak), f"one needs {_memory(card)}")
        elif gain is not None and gain < LEAST_GAIN:
            self._cap(card, card.limit - 1, _gain(card, card.limit))
        elif gain is None and card.tries > MOST_TRIES:
            self._cap(card, card.limit - 1, f"no gain from {card.limit} could be measured")

    def note_score(self, slot_id: int) -> None:
        if card := self._card(slot_id):
            card.has_scored = True

    def seconds_alone(self, slot_id: int, folder: str, seconds: float) -> float:
        """The time that a job would have needed so far with the card to itself."""
        if not (card := self._card(slot_id)):
            return seconds
        run = card.runs[folder]
        if not (lost := card.pace.seconds_lost(run.training)):
            run.seconds = seconds
        run.seconds = max(run.seconds, seconds - lost)  # a better estimate never turns it back
        return run.seconds

    def note_exit(self, slot_id: int, result: Exited) -> bool:
        """True: its failure may be a neighbour's doing, so it does not count and runs again."""
        if not (card := self._card(slot_id)):
            return False
        run = card.runs.pop(result.folder)
        card.has_scored |= result.worked
        name = f"trial {run.trial.id}" if run.trial else "a control"
        # Before its first step, it may have found a port or the card itself taken.
        is_early = not run.training.steps and result.reason.startswith((EXIT_STATUS, SIGNAL))
        if run.most_on_card == 1 or not (is_early or result.reason.startswith(_CROWDED)):
            if run.failed_among and not result.reason:
                self._cap(card, run.failed_among - 1, f"{name} works only with more room")
            return False
        why = f"{name} failed beside another ({result.reason.partition(':')[0]})"
        if run.trial:
            self._again[result.folder] = run
            self._emit(events.Shared(card.slot_id, None, f"{why}, and will run again alone"))
        else:
            self._cap(card, min(run.most_on_card, card.limit) - 1, why)
        return True

    def _card(self, slot_id: int) -> _Card | None:
        return self._cards.get(self._record.slots[slot_id].device)

    def _cap(self, card: _Card, most: int, why: str) -> None:
        """The trials that run go on to their end."""
        card.most = max(min(card.most, most), 1)
        if card.limit > card.most:
            card.limit, card.tries = card.most, 0
            self._emit(events.Shared(card.slot_id, card.limit, why))

    def _takes_another(self, card: _Card) -> bool:
        count, load, runs = len(card.runs), card.load, card.runs.values()
        if count >= card.most or not load or not card.has_scored or card.strangers:
            return False
        if self._again or any(run.failed_among for run in runs):
            return False
        # Each card may add a trial before the next reading.
        if load.host_free < (len(self._cards) + 1) * self._host_peak:
            return False
        is_proven = card.limit == 1 or (card.pace.gain(card.limit) or 0.0) >= LEAST_GAIN
        if count >= card.limit and not (is_proven and (count + 1) * card.peak <= ROOM * load.total):
            return False
        is_a_try = count >= card.limit or (count + 1 == card.limit and not is_proven)
        if is_a_try and all(len(run.training.rates[count]) < LEAST_RATES for run in runs):
            return False  # there would be nothing to compare with
        return not self._may_measure_time() and self._has_time(count + 1)

    def _has_time(self, count: int) -> bool:
        """Whether the longest training would end in time even if sharing gained nothing."""
        history = self._record.history
        left = min(budget.seconds_left(history), self._time_limit - history.now)
        left = min(left, self._record.options.timeout or math.inf)
        if left == math.inf:
            return True
        known = filter(None, map(budget.full_seconds, history.trials[-RECENT:]))
        return count * max(known, default=math.inf) < left

    def _may_measure_time(self) -> bool:
        """In a metric, or in an option of the script such as --max_time."""
        record, request = self._record, self._record.opened.request
        command = " ".join([request.get("script", ""), *request.get("args", [])])
        names = [*re.findall(r"--[\w.-]+|[\w.]+=", command), *request.get("fixed", {})]
        metrics = [record.metric, record.options.stop_metric, *record.history.other_names]
        if any(map(names_a_time, [*names, record.metric or record.series])):
            return True
        return any(may_be_a_time(metric) for metric in metrics if metric)


def _memory(card: _Card) -> str:
    assert card.load
    return f"up to {card.peak / _GIB:.1f} of {card.load.total / _GIB:.0f} GiB"


def _gain(card: _Card, count: int) -> str:
    return f"{count} made {card.pace.gain(count):.2f} times the steps a second of {count - 1}"
