"""How much trainings on one card slow each other down.

Two settings may differ widely in their steps a second, as with two batch sizes. So a training is
only ever compared with itself, at another number of trainings on its card.
"""

import statistics
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

LEAST_STEPS = 10  # of each training, for one rate
LEAST_RATES = 8  # for a comparison; their median leaves out a warm-up or a validation
RECENT = 50  # rates of a training, and trainings of a card


@dataclass(eq=False)
class Training:
    """`rates` and `seconds` are by the number of trainings on the card, itself included."""

    steps: int = 0
    rates: dict[int, deque[float]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=RECENT))
    )
    seconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))


class Pace:
    """Of one card."""

    def __init__(self) -> None:
        self._at = self._since = 0.0  # the latest reading, and the start of the next rate
        self._steps_then: dict[Training, int] = {}
        # For each number: the share of its rate that a training kept, against one training fewer.
        self._kept: dict[int, dict[Training, list[float]]] = defaultdict(dict)

    def note(self, at: float, steps: Mapping[Training, int]) -> None:
        begun = {training: count for training, count in steps.items() if count}
        for training, count in steps.items():
            if training.steps:
                training.seconds[len(begun)] += at - self._at
            training.steps = count
        self._at, then = at, self._steps_then
        if begun.keys() == then.keys() and all(begun[t] >= then[t] for t in begun):
            if any(begun[t] - then[t] < LEAST_STEPS for t in begun) or at <= self._since:
                return
            for training, count in begun.items():
                training.rates[len(begun)].append((count - then[training]) / (at - self._since))
                self._compare(training, len(begun))
                self._compare(training, len(begun) + 1)
        self._since, self._steps_then = at, begun

    def _compare(self, training: Training, count: int) -> None:
        before, after = training.rates[count - 1], training.rates[count]
        if before and after:
            kept, share = self._kept[count], statistics.median(after) / statistics.median(before)
            # No neighbour makes a training faster: that was a warm-up, or noise.
            kept[training] = [min(share, 1.0)] * min(len(before), len(after))
            if len(kept) > RECENT:
                del kept[next(iter(kept))]

    def _shares(self, count: int) -> list[float]:
        return [share for shares in self._kept[count].values() for share in shares]

    def gain(self, count: int) -> float | None:
        """The steps a second of `count` trainings in total, over those of one training fewer."""
        shares = self._shares(count)
        if len(shares) < LEAST_RATES:
            return None
        return statistics.fmean(shares) * count / (count - 1)

    def speed(self, count: int) -> float:
        """Of each of `count` trainings, where 1 is its speed alone."""
        if count <= 1:
            return 1.0
        return self.speed(count - 1) * statistics.fmean(self._shares(count) or [1.0])

    def seconds_lost(self, training: Training) -> float:
        return sum(seconds * (1 - self.speed(n)) for n, seconds in training.seconds.items())
